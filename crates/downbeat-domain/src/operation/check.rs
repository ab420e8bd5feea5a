//! Running a goal's check.
//!
//! # Invariant: a result counts only if nothing has happened to the goal since the check was stored
//!
//! The goal names the one check that it waits for. A turn, a cancel or the end of its time takes
//! that name away, and the check then stops and changes nothing. It keeps the queue reserved until
//! it has stopped.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Rules};
use super::{Completion, Ending, Operation, OperationResult, Task, TimerPurpose};
use crate::goal::{CheckResult, Goal, RoundEnd, excerpt};
use crate::{
    Failure, NodeId, OperationId, Reader, RequestId, Result, Session, SessionKey, TurnKey, Tx,
    limits,
};

/// The task of running the check of a session's goal. A crash may run the command again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoalCheck {
    /// What tells it from the goal's other checks.
    pub name: String,
    /// Whether the goal is in a race, and so shares its budget with other sessions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_racing: bool,
}

/// The [`Completion`] of a [`GoalCheck`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Checked {
    /// It has found this.
    Found(CheckResult),
    /// It was not run, or was stopped, because it is [no longer wanted](Reader::goal_awaiting).
    Withdrawn,
}

impl Rules for GoalCheck {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::derived([self.name.as_str()]))
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        tx.reserve_queue(&turn.session, id)?;
        Ok(self.intent())
    }

    fn spans_trees(&self) -> bool {
        self.is_racing
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        if tx.read().goal_awaiting(operation.session(), &operation.id)?.is_some() {
            let message = format!("the check could not be run: {error}");
            tx.edit_goal(operation.session(), |goal| {
                goal.checking = None;
                goal.is_checked = true;
                goal.last_end = RoundEnd::Fatal(error.code.because(message));
            })?;
        }
        tx.end_as_failed(operation, error)
    }

    fn abandon(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        Self::fail(tx, operation, error)
    }
}

impl Completion for Checked {}

impl Complete for Checked {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        operation.task_as::<GoalCheck>()?;
        let key = operation.session();
        match (self, tx.read().goal_awaiting(key, &operation.id)?) {
            (Self::Found(found), Some(goal)) => {
                tx.record_check(key, &goal, found)?;
                Ok(OperationResult::Applied.into())
            }
            _ => Ok(OperationResult::Superseded.into()),
        }
    }
}

/// # Checks of goals
impl Reader<'_> {
    /// The goal that waits for the result of `check`. With none, that check is to stop.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn goal_awaiting(&self, key: &SessionKey, check: &OperationId) -> Result<Option<Goal>> {
        let goal = self.session(key)?.goal.map(|goal| *goal);
        Ok(goal.filter(|goal| goal.checking.as_ref() == Some(check)))
    }

    /// The sessions of `node` whose goal runs a check, waits for a usage limit or is being handed
    /// off. With no node, those of all.
    #[doc(hidden)]
    pub fn sessions_between_rounds(&self, node: Option<&NodeId>) -> Result<Vec<SessionKey>> {
        let open = self.open_operations_of(node)?.into_iter();
        let steps = open.filter(|operation| match &operation.task {
            Task::Timer(timer) => matches!(timer.purpose, TimerPurpose::LimitReset(_)),
            task => matches!(task, Task::CheckGoal(_) | Task::SwitchAgent(_)),
        });
        Ok(steps.map(|operation| operation.session().clone()).collect())
    }
}

impl Tx<'_> {
    /// Stores the check of a session's goal. It runs after the closing snapshot of the last turn.
    pub(crate) fn prepare_check(&mut self, session: &Session) -> Result<()> {
        let key = session.key();
        let name = self.name_goal_operation(&key)?;
        let is_racing = session.racing_goal().is_some();
        let check = self.prepare_for_session(&key, None, GoalCheck { name, is_racing })?.operation;
        self.edit_goal(&key, |goal| goal.checking = Some(check.id))?;
        self.announce_goal(&key)
    }

    /// Has the check of a session's goal stop, if one is under way.
    pub(crate) fn withdraw_check(&mut self, key: &SessionKey) -> Result<()> {
        if self.read().session(key)?.goal.is_none_or(|goal| goal.checking.is_none()) {
            return Ok(());
        }
        self.edit_goal(key, |goal| goal.checking = None)?;
        self.announce_goal(key)
    }

    fn record_check(&mut self, key: &SessionKey, goal: &Goal, found: &CheckResult) -> Result<()> {
        let mut found =
            CheckResult { output: excerpt(&found.output), at: self.now, ..found.clone() };
        found.violations.truncate(limits::NAMED_VIOLATIONS);
        // The turn's own snapshots tell, so that what a check writes is not taken for progress.
        let span = self.read().turn(&key.turn(&goal.last_turn))?.files.span();
        let is_unchanged = span.is_some_and(|span| span.is_empty());
        self.edit_goal(key, |goal| {
            goal.checking = None;
            goal.is_checked = true;
            goal.checked = Some(found);
            let ran_its_course =
                matches!(goal.last_end, RoundEnd::Finished | RoundEnd::Faltered(_));
            if !is_unchanged {
                goal.idle_rounds = 0;
            } else if ran_its_course && goal.judged_round < goal.rounds {
                goal.idle_rounds += 1;
            }
            goal.judged_round = goal.rounds;
        })?;
        self.announce_goal(key)
    }
}
