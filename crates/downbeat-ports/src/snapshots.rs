//! The port through which the host learns what changed in a folder, and takes changes back.

use async_trait::async_trait;
use downbeat_domain::{
    Changeset, Result, Selection, SkippedPath, SnapshotId, SnapshotSettings, Span, Timestamp,
};

/// Takes snapshots of folders, compares them, and edits a folder from one to another.
///
/// Paths are relative to the folder. A method that is added later comes with a default.
///
/// # Errors
///
/// Every method fails with `not_found` if it needs a snapshot that has been pruned.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Snapshots: Send + Sync {
    /// Stores the present content of `folder`, durably, and changes nothing in it.
    ///
    /// It fails rather than give a snapshot that is not the folder's present content. The host may
    /// stop waiting for it, and the work may then go on so that the next capture is quick.
    async fn capture(&self, folder: &str, settings: &SnapshotSettings) -> Result<Capture>;

    /// Whether both snapshots of `span` are still kept.
    async fn holds(&self, span: &Span) -> Result<bool>;

    /// What `spans`, oldest first, changed together in `paths`, or with none in all.
    ///
    /// What changed between one span and the next is left out. Each file has its hunks if
    /// `with_hunks` is set.
    async fn compare(
        &self,
        spans: &[Span],
        paths: &[String],
        with_hunks: bool,
    ) -> Result<Changeset>;

    /// What [`Snapshots::compare`] finds, as a patch that `git apply` takes.
    async fn patch(&self, spans: &[Span], paths: &[String]) -> Result<Vec<u8>>;

    /// Works out what `folder` would hold with `selections` taken back, one after the other, and
    /// every other edit kept. It changes nothing in the folder.
    async fn plan_revert(
        &self,
        folder: &str,
        selections: &[Selection],
        settings: &SnapshotSettings,
    ) -> Result<RevertPlan>;

    /// Makes the changes of `span` in `folder`, durably. A repeat, also after a crash, finishes it.
    ///
    /// An edit that was made since `span.before` is kept. Where that clashes with the change, the
    /// file is left as it is, and returned.
    ///
    /// # Errors
    ///
    /// After a [refusal](downbeat_domain::Error::is_refusal) the folder is as it was before the
    /// first call. After any other error it may be half changed, and the call is to be repeated.
    async fn apply(
        &self,
        folder: &str,
        span: &Span,
        settings: &SnapshotSettings,
    ) -> Result<Vec<SkippedPath>>;
}

/// A snapshot that has just been taken.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Capture {
    /// Its id.
    pub id: SnapshotId,
    /// When anything in it was last changed, if that is known.
    pub last_edit: Option<Timestamp>,
}

impl Capture {
    /// The snapshot `id`.
    pub fn new(id: SnapshotId) -> Self {
        Self { id, last_edit: None }
    }
}

/// What it takes to revert some changes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RevertPlan {
    /// From a snapshot of the folder as it is, to one of how it is to be. Both are stored durably.
    pub span: Span,
    /// The files whose later edits clash with the revert. `span` leaves them as they are.
    pub conflicts: Vec<SkippedPath>,
    /// How many changed files the selections cover.
    pub selected: usize,
    /// How many are neither covered nor excepted, and so are left for another revert.
    pub remaining: usize,
    /// The other names of renamed files that were selected by only one. They are reverted too.
    pub implied: Vec<String>,
    /// Paths that no snapshot holds, which went in a span that also added files. Those files may
    /// be all that is left of them, and the plan deletes them.
    pub vanished: Vec<String>,
}

impl RevertPlan {
    /// A plan to make the changes of `span`, with nothing counted yet.
    pub fn new(span: Span) -> Self {
        Self {
            span,
            conflicts: Vec::new(),
            selected: 0,
            remaining: 0,
            implied: Vec::new(),
            vanished: Vec::new(),
        }
    }
}
