//! Timers: operations that are due later, and whose whole effect is a rule.
//!
//! A timer that is no longer needed is made due at once. So each rule first looks whether the
//! record still names its timer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{
    Completion, Ending, Operation, OperationResult, OperationState, Subject, Task, Timing,
};
use crate::goal::Stop;
use crate::{
    CancelReason, Failure, OperationId, Prompt, RequestId, Result, SessionKey, Timestamp, TurnId,
    TurnKey, Tx,
};

/// The task of applying a rule at a set time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timer {
    /// When.
    pub due: Timestamp,
    /// Which rule.
    pub purpose: TimerPurpose,
}

/// What a [`Timer`] is for. No two timers of a session have the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimerPurpose {
    /// To cancel this turn, with the goal that it begins, or to remove its waiting prompt.
    Timeout(TurnId),
    /// To stop a goal whose time is used up. The name tells it from the goal's other timers.
    GoalTime(String),
    /// To let a goal go on once a usage limit has reset. It is named like `GoalTime`.
    LimitReset(String),
    /// To let the held prompt of this turn start.
    Release(TurnId),
    /// To keep on record that a held prompt waits for a session. It is never due by itself.
    Follow {
        /// The turn that the prompt is to become.
        turn: TurnId,
        /// The session that it waits for.
        after: crate::SessionId,
    },
}

/// The [`Completion`] of a [`Timer`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rang;

impl Rules for Timer {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(match &self.purpose {
            TimerPurpose::Timeout(turn) => RequestId::derived(["timeout", turn.as_str()]),
            TimerPurpose::GoalTime(name) => RequestId::derived(["goal time", name.as_str()]),
            TimerPurpose::LimitReset(name) => RequestId::derived(["limit reset", name.as_str()]),
            TimerPurpose::Release(turn) => RequestId::derived(["release", turn.as_str()]),
            TimerPurpose::Follow { turn, .. } => RequestId::derived(["follow", turn.as_str()]),
        })
    }

    fn due(&self) -> Option<Timestamp> {
        Some(self.due)
    }

    /// A limit that was given up would be no limit.
    fn retry_at(
        &self,
        timing: &Timing,
        operation: &Operation,
        _: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        Some(now + timing.backoff(operation.attempt))
    }

    fn counted_attempts(&self, _: &Operation) -> u32 {
        0
    }

    fn spans_trees(&self) -> bool {
        matches!(self.purpose, TimerPurpose::LimitReset(_))
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn runs_in_order() -> bool {
        false
    }

    /// A held prompt ends, and a goal's time runs out, even if the row of its timer is damaged.
    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        tx.break_hold(operation.session(), &operation.id, error)?;
        tx.end_goal_time(operation.session(), &operation.id)?;
        tx.end_as_failed(operation, error)
    }
}

impl Completion for Rang {}

impl Complete for Rang {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let key = operation.session();
        let was_needed = match &operation.task_as::<Timer>()?.purpose {
            TimerPurpose::Timeout(turn) => tx.time_out(&key.turn(turn), &operation.id)?,
            TimerPurpose::GoalTime(_) => tx.end_goal_time(key, &operation.id)?,
            TimerPurpose::LimitReset(_) => tx.end_limit_wait(key, &operation.id)?,
            TimerPurpose::Release(turn) => tx.release_prompt(&key.turn(turn), &operation.id)?,
            TimerPurpose::Follow { .. } => false,
        };
        Ok(if was_needed { OperationResult::Applied } else { OperationResult::Superseded }.into())
    }
}

/// # Timeouts
impl Tx<'_> {
    /// Has `turn` canceled after `timeout`, or its prompt removed if that is still waiting then.
    ///
    /// If the turn begins a goal with rounds, the timeout covers all its rounds. It changes
    /// nothing if the turn has had a timeout before, or is over.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn set_timeout(&mut self, turn: &TurnKey, timeout: Duration) -> Result<()> {
        let timer =
            Timer { due: self.now + timeout, purpose: TimerPurpose::Timeout(turn.id.clone()) };
        let subject = Subject {
            request: timer.request(),
            ..Subject::of(&Subject::whole_session(&turn.session), Timer::KIND)
        };
        let is_open = self.rows.turn(turn)?.is_some_and(|turn| turn.is_open());
        let waiting = self.rows.prompt(turn)?.filter(Prompt::is_waiting);
        if !(is_open || waiting.is_some()) || !self.rows.operations_on(&subject)?.is_empty() {
            return Ok(());
        }
        let id = self.set_timer(&turn.session, timer.due, timer.purpose)?;
        match waiting {
            Some(prompt) => self.rows.put_prompt(&Prompt { timeout: Some(id), ..prompt }),
            None => self.attach_timeout(turn, id),
        }
    }

    /// Makes `timer` the timeout of the open `turn`, or of the goal that it begins.
    pub(crate) fn attach_timeout(&mut self, turn: &TurnKey, timer: OperationId) -> Result<()> {
        let goal = self.read().session(&turn.session)?.goal;
        if goal.is_some_and(|goal| goal.id == turn.id && goal.has_rounds()) {
            return self.edit_goal(&turn.session, |goal| goal.timeout = Some(timer));
        }
        self.edit_turn(turn, |turn| turn.timeout = Some(timer)).map(drop)
    }

    pub(crate) fn set_timer(
        &mut self,
        session: &SessionKey,
        due: Timestamp,
        purpose: TimerPurpose,
    ) -> Result<OperationId> {
        Ok(self.prepare_for_session(session, None, Timer { due, purpose })?.operation.id)
    }

    /// Has `timer` ring at once, so that it does not stay open. It must find nothing to do.
    pub(crate) fn dismiss_timer(
        &mut self,
        session: &SessionKey,
        timer: Option<OperationId>,
    ) -> Result<()> {
        if let Some(id) = timer
            && let Some(operation) = self.rows.operation(&session.workspace, &id)?
            && matches!(operation.state, OperationState::Prepared { due } if due > self.now)
        {
            let state = OperationState::Prepared { due: self.now };
            self.save_operation(&Operation { state, ..operation })?;
        }
        Ok(())
    }

    /// Returns whether there was anything left to stop.
    fn time_out(&mut self, turn: &TurnKey, timer: &OperationId) -> Result<bool> {
        let goal = self.read().session(&turn.session)?.goal;
        if goal.is_some_and(|goal| goal.timeout.as_ref() == Some(timer)) {
            return self.cancel_goal(&turn.session, Stop::timed_out(), false).map(|_| true);
        }
        match self.rows.turn(turn)? {
            Some(_) => Ok(self.cancel(turn, CancelReason::TimedOut, false)?.is_some()),
            None => self.remove_prompt(turn),
        }
    }

    /// Returns whether `timer` is still the goal's.
    fn end_goal_time(&mut self, key: &SessionKey, timer: &OperationId) -> Result<bool> {
        if self.read().session(key)?.goal.is_none_or(|goal| goal.clock.as_ref() != Some(timer)) {
            return Ok(false);
        }
        // If the clock has gone back since the timer was claimed, some time is left.
        self.wind_clock(key)?;
        self.enforce_budget(key).map(|()| true)
    }
}
