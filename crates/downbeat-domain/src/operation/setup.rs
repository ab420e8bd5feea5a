//! Running a project's set-up command in a new worktree, before its first prompt is sent.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Rank, Rules};
use super::{Completion, Ending, Operation, OperationResult, Task};
use crate::{Failure, Reader, Result, SessionKey, Tx};

/// The task of making a new worktree ready to work in. A crash may run the command again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProjectSetup {
    /// The command, for `sh`.
    pub command: String,
    /// Whether the user has trusted it. If not, it is only mentioned.
    pub trusted: bool,
}

impl ProjectSetup {
    /// The task of running `command`, if it is `trusted`.
    pub fn new(command: String, trusted: bool) -> Self {
        Self { command, trusted }
    }
}

/// The [`Completion`] of a [`ProjectSetup`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupOutcome {
    /// The command succeeded.
    Succeeded,
    /// It was not run, or was stopped.
    Skipped,
}

impl Rules for ProjectSetup {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    fn rank() -> Rank {
        Rank::SetsUpFolder
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        tx.fail_unsent_turn(operation.session(), error)?;
        tx.end_as_failed(operation, error)
    }
}

impl Completion for SetupOutcome {}

impl Complete for SetupOutcome {
    fn apply(&self, _: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        operation.task_as::<ProjectSetup>()?;
        Ok(match self {
            Self::Succeeded => OperationResult::Applied.into(),
            Self::Skipped => OperationResult::Superseded.into(),
        })
    }
}

/// # Setting worktrees up
impl Reader<'_> {
    /// Whether a session's set-up should run, or go on running. It should not once the session has
    /// been closed or its first turn canceled, or if it has no worktree after all.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn wants_setup(&self, key: &SessionKey) -> Result<bool> {
        let session = self.session(key)?;
        if session.closed || self.worktree_failure(&session)?.is_some() {
            return Ok(false);
        }
        let Some(last) = &session.last_turn else { return Ok(true) };
        let turn = self.turn(&key.turn(last))?;
        Ok(turn.is_open() && turn.cancels.is_empty())
    }
}
