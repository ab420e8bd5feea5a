//! Snapshots of folders, in a bare git repository of Downbeat's own.
//!
//! # Invariant: the user's repository is only ever read
//!
//! A folder is walked here, not by git, and its bytes go to `git fast-import` as they are. So no
//! hook, filter or index plays a part, a nested repository is a folder like any other, and the
//! store borrows no object that the user's `git gc` could remove.

mod apply;
mod capture;
mod changes;
mod compare;
mod hunks;
mod ignore;
mod import;
mod merge;
mod process;
mod revert;
mod scan;
mod store;
mod tree;
mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{
    Changeset, ErrorCode, Result, Selection, SkippedPath, SnapshotSettings, Span,
};
use downbeat_ports::{Capture, RevertPlan, Snapshots};
use tokio::sync::oneshot;

use self::store::Store;
use crate::error::failed;
use crate::lock::Queues;

/// [`Snapshots`] that are kept as git objects. It needs git 2.32 or later on `PATH`.
///
/// It holds nothing in memory between calls, and has no timer: a capture that finds the store
/// too large, or due for pruning, tidies it afterwards.
#[derive(Debug)]
pub struct GitSnapshots {
    store: Arc<Store>,
    folders: Queues,
}

impl GitSnapshots {
    /// Keeps snapshots in `home/snapshots`, which one process at a time may use.
    ///
    /// Nothing is made until the first capture. `home` itself is left out of every snapshot.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { store: Arc::new(Store::new(home.into())), folders: Queues::default() }
    }

    /// Removes the snapshots that are too old, then the oldest until the rest fit, and packs those.
    ///
    /// # Errors
    ///
    /// If git or the disk fails. No snapshot that is still kept is harmed by that.
    pub async fn prune(&self, settings: &SnapshotSettings) -> Result<()> {
        let settings = *settings;
        self.on_thread(move |store| upkeep::run_now(store, &settings)).await
    }

    /// Runs `work` when earlier work on `folder` has ended, and then tidies the store if it is due.
    async fn in_folder<T: Send + 'static>(
        &self,
        folder: &str,
        settings: &SnapshotSettings,
        work: impl FnOnce(&Store, &Path, &SnapshotSettings) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = PathBuf::from(folder);
        let settings = *settings;
        let first_in_queue = self.folders.enter(&folder).await;
        let work = move |store: &Store| {
            let _first_in_queue = first_in_queue;
            let folder = capture::admit(store, &folder)?;
            let _in_use = store.share()?;
            work(store, &folder, &settings)
        };
        self.on_thread_then(work, move |store| upkeep::run_if_due(store, &settings)).await
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_thread(|store| store.share().and_then(|_in_use| work(store))).await
    }

    async fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_thread_then(work, |_| Ok(())).await
    }

    /// Runs `work` on a thread of its own, and if it succeeds, `afterwards` with nobody waiting.
    ///
    /// Tokio's blocking pool would not do: a runtime that shuts down waits for it, and a first
    /// capture can take minutes.
    async fn on_thread_then<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
        afterwards: impl FnOnce(&Store) -> Result<()> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        let (reply, replied) = oneshot::channel();
        let thread = std::thread::Builder::new().name("snapshots".into()).spawn(move || {
            let result = work(&store);
            let has_succeeded = result.is_ok();
            if let Err(Err(error)) = reply.send(result) {
                tracing::warn!(%error, "work on snapshots failed after its caller had left");
            }
            if has_succeeded && let Err(error) = afterwards(&store) {
                tracing::warn!(%error, "the snapshots were not tidied");
            }
        });
        thread.map_err(|error| failed(format!("cannot start a thread: {error}")))?;
        replied.await.map_err(|_| failed("the work on snapshots broke off"))?
    }
}

#[async_trait]
impl Snapshots for GitSnapshots {
    async fn capture(&self, folder: &str, settings: &SnapshotSettings) -> Result<Capture> {
        self.in_folder(folder, settings, capture::capture).await
    }

    async fn holds(&self, span: &Span) -> Result<bool> {
        let span = span.clone();
        self.on_thread(move |store| Ok(store.holds(&span.before)? && store.holds(&span.after)?))
            .await
    }

    async fn compare(
        &self,
        spans: &[Span],
        paths: &[String],
        with_hunks: bool,
    ) -> Result<Changeset> {
        let spans = spans.to_vec();
        let paths = paths.to_vec();
        self.read(move |store| compare::changeset(store, &spans, &paths, with_hunks)).await
    }

    async fn patch(&self, spans: &[Span], paths: &[String]) -> Result<Vec<u8>> {
        let spans = spans.to_vec();
        let paths = paths.to_vec();
        self.read(move |store| compare::patch(store, &spans, &paths)).await
    }

    async fn plan_revert(
        &self,
        folder: &str,
        selections: &[Selection],
        settings: &SnapshotSettings,
    ) -> Result<RevertPlan> {
        let selections = selections.to_vec();
        let plan = move |store: &Store, folder: &Path, settings: &SnapshotSettings| {
            revert::plan(store, folder, &selections, settings)
        };
        self.in_folder(folder, settings, plan).await
    }

    async fn apply(
        &self,
        folder: &str,
        span: &Span,
        settings: &SnapshotSettings,
    ) -> Result<Vec<SkippedPath>> {
        let span = span.clone();
        let apply = move |store: &Store, folder: &Path, settings: &SnapshotSettings| {
            apply::apply(store, folder, &span, settings)
        };
        let applied = self.in_folder(folder, settings, apply).await;
        applied.map_err(|error| ErrorCode::Io.because(error.message))?
    }
}
