//! Taking the snapshot that closes a turn.
//!
//! # Invariant: a turn's closing snapshot comes before its session's next prompt is sent
//!
//! It is stored by the transaction that settles the turn, and [`Schedule`](super::Schedule) runs
//! it ahead of any delivery. It does not reserve the queue: the next prompt becomes a turn at once,
//! so there is no moment between the two at which a cancel would find nothing to stop.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Rank, Rules};
use super::{Completion, Ending, Operation, OperationResult, Task};
use crate::{
    Changes, Failure, FailureCode, NodeStatus, Reader, Result, SessionKey, SnapshotId, Timestamp,
    Turn, Tx,
};

/// The task of capturing the folder of a turn that has settled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClosingSnapshot {}

/// The [`Completion`] of a [`ClosingSnapshot`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Captured {
    /// The snapshot.
    pub snapshot: SnapshotId,
    /// How much it differs from the turn's opening one.
    pub changes: Changes,
    /// When anything in it was last changed, if that is known.
    pub last_edit: Option<Timestamp>,
    /// The commit that the folder had checked out, if any.
    pub commit: Option<String>,
    /// How much it differs from the [baseline](Reader::goal_baseline) of the turn's goal.
    pub goal_changes: Option<Changes>,
}

impl Captured {
    /// The folder is now `snapshot`, after `changes`.
    pub fn new(snapshot: SnapshotId, changes: Changes) -> Self {
        Self { snapshot, changes, last_edit: None, commit: None, goal_changes: None }
    }
}

impl Rules for ClosingSnapshot {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    fn rank() -> Rank {
        Rank::AboutFiles
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        let turn = &operation.subject.turn;
        tx.change_files(turn, |files| files.error = Some(error.message.clone()))?;
        tx.end_as_failed(operation, error)
    }

    fn abandon(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        Self::fail(tx, operation, error)
    }
}

impl Completion for Captured {}

impl Complete for Captured {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        operation.task_as::<ClosingSnapshot>()?;
        let turn = tx.read().turn(&operation.subject.turn)?;
        // Such a turn was settled when the host found out, which may be long after it ended.
        let unseen = [FailureCode::AgentLost, FailureCode::ExecutionStatusUnknown];
        let has_ended_unseen =
            turn.result().is_some_and(|result| unseen.into_iter().any(|it| result.has_code(it)));
        tx.change_files(&turn.key(), |files| {
            files.after = Some(self.snapshot.clone());
            files.commit.clone_from(&self.commit);
            files.changes = Some(self.changes);
            files.is_late = has_ended_unseen || self.last_edit > turn.settled_at;
        })?;
        if self.goal_changes.is_some() && tx.read().goal_baseline(&turn)?.is_some() {
            tx.edit_goal(operation.session(), |goal| goal.changes = self.goal_changes)?;
        }
        Ok(OperationResult::Applied.into())
    }
}

impl Reader<'_> {
    /// The folder as it was when the goal of `turn` began, if that is a turn of the goal's own
    /// session and the snapshot is known.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn goal_baseline(&self, turn: &Turn) -> Result<Option<SnapshotId>> {
        let own = self.session_with_goal_of(turn)?.filter(|root| root.id == turn.session);
        Ok(own.and_then(|session| session.goal?.baseline().cloned()))
    }
}

impl Tx<'_> {
    /// Has the closing snapshot of a session's last turn taken again, if it failed.
    ///
    /// The turn's changes then hold every edit since, so only a forced undo asks for this.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn retake_closing_snapshot(&mut self, key: &SessionKey) -> Result<()> {
        let Some(last) = self.read().session(key)?.last_turn else { return Ok(()) };
        let turn = self.read().turn(&key.turn(&last))?;
        if turn.is_over() && turn.files.before.is_some() && turn.files.after.is_none() {
            let turn = self.edit_turn(&turn.key(), |turn| turn.files.error = None)?;
            self.close_files(&turn)?;
        }
        Ok(())
    }

    /// Stores the closing snapshot of a turn that is settling, if it has an opening one.
    pub(crate) fn close_files(&mut self, turn: &Turn) -> Result<()> {
        if !turn.files.is_open() {
            return Ok(());
        }
        let key = turn.key();
        if self.read().node_status(&self.read().session(&key.session)?)? == NodeStatus::Lost {
            let error = "its node was declared lost".to_owned();
            return self.change_files(&key, |files| files.error = Some(error));
        }
        self.prepare(&key, None, ClosingSnapshot {}).map(drop)
    }
}
