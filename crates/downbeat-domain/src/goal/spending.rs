//! Counting what a goal's tree uses, and stopping it at its budget.
//!
//! # Invariant: no prompt becomes a turn once its goal has reached a limit
//!
//! A root's prompts start only as a step of its goal, and a child's pass
//! [`Reader::budget_forbidding_child`]. Both count in the transaction that starts the turn.

use super::{Budget, Goal, GoalStatus, Spent, Stop};
use crate::operation::TimerPurpose;
use crate::{
    CancelReason, Failure, FailureCode, Reader, Result, Session, SessionKey, Timestamp, Turn,
    TurnKey, Tx, Usage,
};

/// # Budgets
impl Reader<'_> {
    /// What counts at `now` against the budget of `goal`, which is that of `session`.
    pub fn spent(&self, session: &Session, goal: &Goal, now: Timestamp) -> Result<Spent> {
        self.with_rivals(session, goal.own_spending(now))
    }

    /// Why a turn must fail before it is sent: its goal begins with a limit on cost, and its agent
    /// has turned out to report none.
    pub fn unmeasured_cost(&self, key: &TurnKey) -> Result<Option<Failure>> {
        let session = self.session(&key.session)?;
        let begins_a_cap = |goal: &Goal| goal.id == key.id && goal.spec.budget.max_cost.is_some();
        let is_unmeasured = session.active_goal().is_some_and(begins_a_cap)
            && session.info.as_ref().is_some_and(|info| info.reports_no_cost);
        let refusal = || Budget::cost_refusal(&session.agent).message;
        Ok(is_unmeasured.then(|| FailureCode::InvalidSetting.because(refusal())))
    }

    /// The limit that keeps the hosted child `session` from starting a turn, if one does.
    ///
    /// Time is left out: when that is used up, the turn above is canceled.
    pub(crate) fn budget_forbidding_child(&self, session: &Session) -> Result<Option<Stop>> {
        let Some(parent) = session.parent_key() else { return Ok(None) };
        let Some(root) = self.session_with_goal_of(&self.turn(&parent)?)? else { return Ok(None) };
        let Some(goal) = root.goal.as_deref().filter(|it| it.status.is_open()) else {
            return Ok(None);
        };
        let spent = self.spent(&root, goal, goal.active_since)?;
        Ok(goal.stop.clone().or_else(|| goal.spec.budget.forbids_a_turn(&spent)))
    }

    /// The root session whose latest goal covers `turn`, if one does.
    pub(crate) fn session_with_goal_of(&self, turn: &Turn) -> Result<Option<Session>> {
        let Some(id) = &turn.goal else { return Ok(None) };
        let mut session = self.session(&turn.key().session)?;
        if session.lineage.is_some() {
            session = self.session(&SessionKey::new(&turn.workspace, session.root()))?;
        }
        Ok(session.goal.as_ref().is_some_and(|goal| &goal.id == id).then_some(session))
    }
}

/// # Budgets
impl Tx<'_> {
    /// Stops the turn or the check of a session's goal, if its budget no longer allows that.
    ///
    /// The goal pauses once the stop has been seen. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn enforce_budget(&mut self, key: &SessionKey) -> Result<()> {
        let session = self.read().session(key)?;
        let Some(goal) = session.active_goal() else { return Ok(()) };
        let spent = self.read().spent(&session, goal, self.now)?;
        if goal.spec.budget.stops_all_work(&spent).is_some() {
            self.withdraw_check(key)?;
        }
        if goal.spec.budget.stops_a_turn(&spent).is_some() {
            self.withdraw_limit_wait(key)?;
        }
        match (session.active_turn_key(), goal.spec.budget.stops_a_turn(&spent)) {
            (Some(turn), Some(stop)) => self.stop_for_budget(&turn, &stop),
            _ => Ok(()),
        }
    }

    /// Counts a turn that has just been given a prompt, or that its agent has begun.
    pub(crate) fn count_turn(&mut self, turn: &Turn, has_prompt: bool) -> Result<()> {
        let Some(root) = self.read().session_with_goal_of(turn)? else { return Ok(()) };
        let is_round = has_prompt && turn.parent.is_none();
        self.edit_goal(&root.key(), |goal| {
            goal.turns = goal.turns.saturating_add(1);
            goal.rounds = goal.rounds.saturating_add(is_round.into());
        })?;
        if is_round { self.announce_goal(&root.key()) } else { Ok(()) }
    }

    /// Counts a turn that its agent began by itself, and stops it if the budget has no room.
    pub(crate) fn admit_agent_turn(&mut self, key: &TurnKey) -> Result<()> {
        let turn = self.read().turn(key)?;
        let root = self.read().session_with_goal_of(&turn)?;
        // Nested work is part of the turn above it.
        let Some(root) = root.filter(|root| root.id == turn.session) else { return Ok(()) };
        let Some(goal) = root.goal.as_deref() else { return Ok(()) };
        if goal.canceling.is_some() {
            return self.cancel(key, CancelReason::ParentEnded, false).map(drop);
        }
        let spent = self.read().spent(&root, goal, self.now)?;
        match goal.stop.clone().or_else(|| goal.spec.budget.forbids_a_turn(&spent)) {
            Some(stop) => self.stop_for_budget(key, &stop),
            None => self.count_turn(&turn, false),
        }
    }

    /// Has a budget with no check cover the work that its agent begins after the last turn.
    pub(crate) fn reopen_budget(&mut self, session: &Session) -> Result<()> {
        let is_latest_work = |goal: &Goal| {
            goal.status == GoalStatus::Completed
                && session.last_turn.as_ref() == Some(&goal.last_turn)
        };
        match session.goal.as_deref().is_some_and(is_latest_work) {
            true => self.activate_goal(&session.key()),
            false => Ok(()),
        }
    }

    /// Adds to its goal what `turn` has used since it had used `before`.
    pub(crate) fn charge_goal(&mut self, turn: &Turn, before: &Usage) -> Result<()> {
        let Some(root) = self.read().session_with_goal_of(turn)? else { return Ok(()) };
        self.edit_goal(&root.key(), |goal| {
            let Usage { input_tokens, output_tokens, cost, currency, .. } =
                goal.usage.with_turn(before, &turn.usage);
            goal.usage = Usage { input_tokens, output_tokens, cost, currency, ..Usage::default() };
        })?;
        if root.race.is_some() {
            self.charge_race(&root.key())?;
        }
        self.enforce_budget(&root.key())
    }

    /// Says in a turn that has completed which of its goal's limits could not count it.
    pub(crate) fn mention_uncounted(&mut self, turn: &Turn) -> Result<()> {
        let root = self.read().session_with_goal_of(turn)?;
        let Some(Budget { max_cost, max_tokens, .. }) =
            root.and_then(|root| root.goal).map(|goal| goal.spec.budget)
        else {
            return Ok(());
        };
        let has_tokens = turn.usage.input_tokens.or(turn.usage.output_tokens).is_some();
        let uncounted = [
            ("cost", max_cost.is_some() && turn.usage.cost.is_none()),
            ("tokens", max_tokens.is_some() && !has_tokens),
        ];
        for (what, _) in uncounted.into_iter().filter(|&(_, is_so)| is_so && turn.dispatched) {
            let text = format!(
                "The agent reported no {what} for this turn, so --max-{what} has not counted it. \
                 --max-turns and --max-time hold for every agent."
            );
            self.notice(&turn.key(), what, &text)?;
        }
        Ok(())
    }

    /// Sets the timer for the end of an active goal's time, in place of any earlier one.
    pub(crate) fn wind_clock(&mut self, key: &SessionKey) -> Result<()> {
        let session = self.read().session(key)?;
        let Some(mut goal) = session.goal.clone() else { return Ok(()) };
        self.dismiss_timer(key, goal.clock.take())?;
        let used = self.read().spent(&session, &goal, self.now)?.time;
        if let Some(limit) = goal.spec.budget.max_time().filter(|&it| goal.is_active() && it > used)
        {
            let purpose = TimerPurpose::GoalTime(goal.next_operation_name());
            goal.clock = Some(self.set_timer(key, self.now + (limit - used), purpose)?);
        }
        self.edit_goal(key, |stored| *stored = *goal)
    }

    fn stop_for_budget(&mut self, key: &TurnKey, stop: &Stop) -> Result<()> {
        if self.read().open_cancel(&self.read().turn(key)?)?.is_none() {
            self.notice(key, "budget", &format!("The budget stops this work: {}.", stop.message))?;
            self.cancel(key, CancelReason::BudgetSpent, false)?;
        }
        Ok(())
    }
}
