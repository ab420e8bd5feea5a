//! What each kind of operation decides for itself. The life that all kinds share is in `lifecycle`.

use std::fmt::Debug;

use super::{Ending, Operation, OperationKind, Task, Timing};
use crate::{EventBody, Failure, OperationId, Reader, RequestId, Result, Timestamp, TurnKey, Tx};

/// Which of a session's operations go first, whatever their age.
///
/// Age alone would let a prompt pass what it depends on, once the clock has gone back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// It makes the session's folder.
    MakesFolder,
    /// It makes that folder ready to work in.
    SetsUpFolder,
    /// It reads or changes the folder between two turns.
    AboutFiles,
    Rest,
}

/// The rules of one kind of operation, implemented by its task. Only `intent` has no default.
pub(crate) trait Rules {
    /// This task without its progress. A repeated request must have the same intent.
    fn intent(&self) -> Task;

    /// What tells this operation from others of its kind on the same turn, if there can be several.
    fn request(&self) -> Option<RequestId> {
        None
    }

    /// When it is first due, if that is not at once.
    fn due(&self) -> Option<Timestamp> {
        None
    }

    /// An open operation that already does what this one would, so that none is stored.
    fn covered_by(&self, _store: Reader<'_>, _turn: &TurnKey) -> Result<Option<Operation>> {
        Ok(None)
    }

    /// Checks a new operation and makes the changes that go with it. Returns the task to store.
    fn begin(&self, _tx: &mut Tx<'_>, _turn: &TurnKey, _id: &OperationId) -> Result<Task> {
        Ok(self.intent())
    }

    /// Whether a checkpoint may replace this task with `next`, which has the same intent.
    fn may_become(&self, _next: &Task) -> bool {
        false
    }

    /// Whether the next attempt would complete at once, so that a backoff would only waste time.
    fn is_ready_to_complete(&self, _store: Reader<'_>, _turn: &TurnKey) -> Result<bool> {
        Ok(false)
    }

    /// See [`Timing::retry_at`].
    fn retry_at(
        &self,
        timing: &Timing,
        operation: &Operation,
        _started: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        timing.retry_within_limits(operation, now)
    }

    /// How many of the operation's attempts count towards [`Timing::attempt_cap`].
    fn counted_attempts(&self, operation: &Operation) -> u32 {
        operation.attempt
    }

    /// See [`Operation::spans_trees`].
    fn spans_trees(&self) -> bool {
        false
    }

    // The rules below take no task, because they also apply when it cannot be decoded.

    /// Whether it is about one turn. If not, it is stored with [`Tx::prepare_for_session`].
    fn is_about_a_turn() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// Whether it waits for the earlier operations of its session, and the later ones for it.
    fn runs_in_order() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// Whether, as it waits in line, later operations of other kinds wait for it too.
    fn holds_up_other_kinds() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// Where it stands in its session's line.
    fn rank() -> Rank
    where
        Self: Sized,
    {
        Rank::Rest
    }

    /// Ends the operation as failed, with what follows from that.
    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation>
    where
        Self: Sized,
    {
        tx.end_as_failed(operation, error)
    }

    /// Ends the operation as failed, because its node was lost. That node's turns are ended apart.
    fn abandon(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation>
    where
        Self: Sized,
    {
        tx.end_as_failed(operation, error)
    }

    /// The event that announces its completion.
    fn completed_event(operation: OperationId, kind: OperationKind, ending: Ending) -> EventBody
    where
        Self: Sized,
    {
        EventBody::OperationCompleted { operation, kind, result: ending.result }
    }
}

/// Links a task's type to its row in the table of kinds, which implements this.
pub(crate) trait Kind: Rules {
    const KIND: OperationKind;

    /// `task`, if it is of this kind.
    fn from_task(task: &Task) -> Option<&Self>;
}

/// What a successful attempt has achieved, to be given to [`Tx::complete`].
///
/// Each kind of operation has its own type for this. Only this crate implements the trait.
#[expect(private_bounds, reason = "a completion must be applied only under a lease")]
pub trait Completion: Complete + Debug + Send + Sync {}

/// The rule behind a [`Completion`].
pub(crate) trait Complete {
    /// Makes the changes that follow from this completion of `operation`.
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending>;
}
