//! The files in the folders of simulated sessions. An agent adds one for each prompt that it takes.
//!
//! A snapshot's id is the list of the folder's files, so that comparing two needs no store.

use std::collections::BTreeSet;

use async_trait::async_trait;
use downbeat_domain::{
    Changeset, FileChange, FileStatus, Result, Selection, SkippedPath, SnapshotId,
    SnapshotSettings, Span, TurnKey,
};
use downbeat_ports::{Capture, RevertPlan, Snapshots};

use crate::ports::{PortCall, SimulatedPorts};

#[derive(Default)]
pub struct Files {
    files: BTreeSet<String>,
}

impl Files {
    pub fn write_file_of(&mut self, turn: &TurnKey) {
        self.files.insert(file_of(turn));
    }

    pub fn snapshot(&self) -> SnapshotId {
        SnapshotId::new(self.files.iter().map(|file| format!("{file} ")).collect::<String>())
    }

    /// Makes the first `most` changes of `span`.
    pub fn apply(&mut self, span: &Span, most: usize) {
        for change in changes(span).into_iter().take(most) {
            match change.status {
                FileStatus::Added => self.files.insert(change.path),
                _ => self.files.remove(&change.path),
            };
        }
    }

    fn at(snapshot: &SnapshotId) -> Self {
        Self { files: snapshot.as_str().split_whitespace().map(str::to_owned).collect() }
    }
}

pub fn file_of(turn: &TurnKey) -> String {
    format!("{}.{}.{}", turn.session.workspace, turn.session.id, turn.id)
}

pub fn changes(span: &Span) -> Vec<FileChange> {
    let before = Files::at(&span.before).files;
    let after = Files::at(&span.after).files;
    let added = after.difference(&before).map(|file| FileChange::new(file, FileStatus::Added));
    let deleted = before.difference(&after).map(|file| FileChange::new(file, FileStatus::Deleted));
    added.chain(deleted).collect()
}

#[async_trait]
impl Snapshots for SimulatedPorts {
    async fn capture(&self, folder: &str, _: &SnapshotSettings) -> Result<Capture> {
        self.ask::<Result<SnapshotId>>(PortCall::Capture(folder.to_owned())).await.map(Capture::new)
    }

    async fn holds(&self, _: &Span) -> Result<bool> {
        Ok(true)
    }

    async fn compare(&self, spans: &[Span], _: &[String], _: bool) -> Result<Changeset> {
        let mut changeset = Changeset::default();
        changeset.files = spans.iter().flat_map(changes).collect();
        Ok(changeset)
    }

    async fn patch(&self, spans: &[Span], _: &[String]) -> Result<Vec<u8>> {
        Ok(spans.iter().flat_map(changes).flat_map(|change| change.path.into_bytes()).collect())
    }

    async fn plan_revert(
        &self,
        folder: &str,
        selections: &[Selection],
        settings: &SnapshotSettings,
    ) -> Result<RevertPlan> {
        let present = self.capture(folder, settings).await?.id;
        let mut reverted = Files::at(&present);
        selections.iter().for_each(|it| reverted.apply(&it.span.reversed(), usize::MAX));
        Ok(RevertPlan::new(Span::new(present, reverted.snapshot())))
    }

    async fn apply(
        &self,
        folder: &str,
        span: &Span,
        _: &SnapshotSettings,
    ) -> Result<Vec<SkippedPath>> {
        self.ask::<()>(PortCall::Apply(folder.to_owned(), span.clone())).await;
        Ok(Vec::new())
    }
}
