//! Making a new session's git worktree.
//!
//! # Invariant: no worktree is made that the record does not know about
//!
//! The session is stored with the worktree's folder and branch, and with this operation, before git
//! runs. The operation is the first in its session's line, so no agent starts in the folder until
//! it has ended.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rank, Rules};
use super::{Completion, Ending, Operation, OperationResult, Subject, Task};
use crate::error::refuse;
use crate::{
    Failure, FailureCode, NewSession, OperationId, Outcome, Reader, Result, Session, SessionKey,
    TurnKey, Tx,
};

/// The task of making the [worktree](Session::worktree) that a new session names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorktreeCreation {
    /// The turn whose files it is to start with, in place of those that are committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files_of: Option<TurnKey>,
}

/// The [`Completion`] of a [`WorktreeCreation`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WorktreeCreated;

impl Rules for WorktreeCreation {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    // An attempt starts from an empty folder, so the session must not have worked there.
    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, _: &OperationId) -> Result<Task> {
        let Session { name, worktree, last_turn, runtime, .. } =
            tx.read().session(&turn.session)?;
        if worktree.is_none() {
            refuse!(InvalidArgument, "{name} names no worktree to make");
        }
        if last_turn.is_some() || runtime.is_some() {
            refuse!(SubjectState, "{name} has begun to work, so its worktree cannot be made anew");
        }
        Ok(self.intent())
    }

    fn rank() -> Rank {
        Rank::MakesFolder
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        tx.fail_unsent_turn(operation.session(), error)?;
        tx.end_as_failed(operation, error)
    }
}

impl Completion for WorktreeCreated {}

impl Complete for WorktreeCreated {
    fn apply(&self, _: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        operation.task_as::<WorktreeCreation>()?;
        Ok(OperationResult::Applied.into())
    }
}

/// # Worktrees
impl Reader<'_> {
    /// The operation that makes a session's worktree, if it has one.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn worktree_creation(&self, session: &SessionKey) -> Result<Option<Operation>> {
        let subject = Subject::of(&Subject::whole_session(session), WorktreeCreation::KIND);
        Ok(self.rows.operations_on(&subject)?.pop())
    }

    /// Why the worktree of `session` could not be made. No agent ever starts in such a session.
    pub(crate) fn worktree_failure(&self, session: &Session) -> Result<Option<Failure>> {
        Ok(self.creation_of(session)?.and_then(|creation| creation.failure().cloned()))
    }

    /// Refuses while the worktree of `session` is being made.
    pub(crate) fn check_no_worktree_pending(&self, session: &Session) -> Result<()> {
        if self.creation_of(session)?.is_some_and(|creation| creation.is_open()) {
            let name = &session.name;
            refuse!(SubjectState, "the worktree of {name} is still being made; try again soon");
        }
        Ok(())
    }

    /// Refuses if `session` has a worktree that no other session can work in yet, or ever.
    pub(crate) fn check_worktree_made(&self, session: &Session) -> Result<()> {
        if let Some(failure) = self.worktree_failure(session)? {
            refuse!(SubjectState, "the worktree of {} could not be made: {failure}", session.name);
        }
        self.check_no_worktree_pending(session)
    }

    fn creation_of(&self, session: &Session) -> Result<Option<Operation>> {
        if session.worktree.is_some() { self.worktree_creation(&session.key()) } else { Ok(None) }
    }
}

/// # Worktrees
impl Tx<'_> {
    /// Deletes a session whose worktree could not be made, so that its name is free again.
    ///
    /// `own` is the caller's turn, if it sent a prompt. Returns `false`, and changes nothing, if
    /// anybody else has sent one, or if part of the worktree may be left for a removal to find.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn abandon_session(&mut self, key: &SessionKey, own: Option<&TurnKey>) -> Result<bool> {
        let creation = self.read().worktree_creation(key)?;
        let failure = creation.as_ref().and_then(Operation::failure);
        let left_nothing = [FailureCode::WorktreeFailed, FailureCode::WorktreeRefused];
        if failure.is_none_or(|failure| !left_nothing.contains(&failure.code)) {
            return Ok(false);
        }
        let session = self.read().session(key)?;
        let is_unused = session.last_turn.as_ref() == own.map(|turn| &turn.id)
            && self.read().turn_count(&session)? <= 1
            && session.active_turn.is_none()
            && session.runtime.is_none()
            && self.rows.queue(key)?.is_empty();
        if is_unused {
            self.remove_session(key)?;
        }
        Ok(is_unused)
    }

    /// Ends the open turn of a session whose folder could not be made ready for its prompt.
    pub(super) fn fail_unsent_turn(&mut self, session: &SessionKey, error: &Failure) -> Result<()> {
        let Some(key) = self.read().session(session)?.active_turn_key() else { return Ok(()) };
        let is_canceled = self.read().open_cancel(&self.read().turn(&key)?)?.is_some();
        let result = if is_canceled { Outcome::Canceled.into() } else { error.clone().into() };
        self.end_turn(&key, result).map(drop)
    }

    /// Stores the intent to make the worktree of a session that was just inserted, if it asks for it.
    pub(crate) fn prepare_worktree(
        &mut self,
        new: &NewSession,
        files_of: Option<TurnKey>,
    ) -> Result<()> {
        if new.make_worktree {
            self.prepare_for_session(&new.key, None, WorktreeCreation { files_of })?;
            if let Some(setup) = &new.setup {
                self.prepare_for_session(&new.key, None, setup.clone())?;
            }
        }
        Ok(())
    }
}
