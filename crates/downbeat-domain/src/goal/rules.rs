//! Beginning a goal, taking its steps, and pausing, resuming or canceling it.

use super::step::Step;
use super::{Baseline, Budget, Goal, GoalStatus, RoundEnd, Stop};
use crate::error::refuse;
use crate::spelling::millis;
use crate::{
    CancelReason, ClientRequestId, EventBody, FailureCode, Operation, Prompt, PromptContent,
    Result, Session, SessionKey, Submission, Turn, TurnKey, TurnOrigin, Tx, limits,
};

/// # Goals
impl Tx<'_> {
    /// Has a session's goal go on, under the limits that `budget` sets and those that it had.
    ///
    /// The limits are totals, not additions. An active goal only gets them. Any other runs its
    /// check first, and its paused prompts are let go. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// - `not_found` if the session has no goal.
    /// - `invalid_argument` if a limit is not valid, or leaves no room for another turn.
    /// - `subject_state` if the goal has succeeded, or its session is being landed or is on a
    ///   lost node.
    pub fn resume_goal(
        &mut self,
        key: &SessionKey,
        budget: &Budget,
        request: &ClientRequestId,
    ) -> Result<()> {
        budget.check()?;
        let session = self.read().session(key)?;
        let Some(goal) = session.goal.as_deref() else {
            return self.read().goal_view(key).map(drop);
        };
        if goal.resumed_by.contains(request) {
            return Ok(());
        }
        let budget = goal.spec.budget.updated(budget);
        if !goal.is_active() {
            self.check_resumable(&session, goal, &budget)?;
        }
        self.edit_goal(key, |goal| {
            goal.spec.budget = budget;
            goal.resumed_by.insert(0, request.clone());
            goal.resumed_by.truncate(limits::REMEMBERED_RESUMES);
        })?;
        if goal.is_active() {
            self.wind_clock(key)?;
            self.announce_goal(key)?;
            return self.enforce_budget(key);
        }

        self.edit_session(key, |session| session.closed = false)?;
        let waits_again = goal.resumes_into_a_wait(self.now);
        self.edit_goal(key, |goal| {
            goal.limit_waits = 0;
            goal.last_turn = session.last_turn.clone().unwrap_or_else(|| goal.id.clone());
            goal.is_checked = false;
            goal.idle_rounds = 0;
            goal.judged_round = goal.rounds;
            if goal.last_end != RoundEnd::Finished && !waits_again {
                goal.last_end = RoundEnd::Resumed;
            }
        })?;
        self.activate_goal(key)?;
        self.resume_queue(key).map(drop)
    }

    /// Ends a session's goal as `canceled`, once its turn or its check has been seen to stop.
    ///
    /// Returns the cancel of that turn, if one is open. `force` ends its grace period. It changes
    /// nothing unless the goal is active or paused.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn cancel_goal(
        &mut self,
        key: &SessionKey,
        stop: Stop,
        force: bool,
    ) -> Result<Option<Operation>> {
        let session = self.read().session(key)?;
        let reason = match stop == Stop::timed_out() {
            true => CancelReason::TimedOut,
            false => CancelReason::UserRequested,
        };
        self.request_goal_cancel(key, stop)?;
        match session.active_turn_key().filter(|_| session.active_goal().is_some()) {
            Some(turn) => self.cancel(&turn, reason, force),
            None => Ok(None),
        }
    }

    /// Has the goal of `turn` end too, if that is what a cancel for `reason` means.
    pub(crate) fn cancel_goal_with(&mut self, turn: &TurnKey, reason: CancelReason) -> Result<()> {
        let stop = match reason {
            CancelReason::UserRequested | CancelReason::SessionClosed => Stop::requested(),
            CancelReason::TimedOut => Stop::timed_out(),
            CancelReason::ParentEnded | CancelReason::BudgetSpent => return Ok(()),
        };
        self.request_goal_cancel(&turn.session, stop)
    }

    /// Records that a session's goal is to end, and stops its check. The caller stops its turn.
    pub(crate) fn request_goal_cancel(&mut self, key: &SessionKey, stop: Stop) -> Result<()> {
        match self.read().session(key)?.goal.map(|goal| (goal.status, goal.canceling)) {
            Some((GoalStatus::Paused, _)) => self.stop_goal(key, GoalStatus::Canceled, Some(stop)),
            Some((GoalStatus::Active, None)) => {
                self.edit_goal(key, |goal| {
                    goal.canceling = Some(stop);
                    goal.checking = None;
                })?;
                self.withdraw_limit_wait(key)?;
                self.pause_queue(key)?;
                self.announce_goal(key)
            }
            _ => Ok(()),
        }
    }

    /// Gives the session of `prompt` the goal that comes with it, in place of a paused one.
    pub(crate) fn begin_goal(&mut self, prompt: &Prompt) -> Result<()> {
        let Some(spec) = prompt.goal.clone() else { return Ok(()) };
        let key = prompt.key().session;
        let replaced = Stop { reason: None, message: "another goal took its place".to_owned() };
        self.request_goal_cancel(&key, replaced)?;
        let goal = Goal::new(prompt.turn.clone(), *spec, self.now);
        self.edit_session(&key, |session| session.goal = Some(Box::new(goal)))?;
        self.wind_clock(&key)
    }

    /// Records that `turn` has opened in the session of its goal, so that no earlier check holds.
    pub(crate) fn begin_round(&mut self, turn: &Turn) -> Result<()> {
        let key = turn.key().session;
        self.withdraw_check(&key)?;
        self.edit_goal(&key, |goal| {
            goal.last_turn = turn.id.clone();
            goal.is_checked = false;
            goal.checked.take_if(|checked| checked.has_passed());
        })
    }

    /// Records how a turn in the session of an active goal has settled.
    pub(crate) fn end_round(&mut self, turn: &Turn, session: &Session) -> Result<()> {
        let end = RoundEnd::of(turn, session.runtime.is_some());
        // Work that had no prompt says nothing of how the task is going, unless it was stopped.
        let is_round = turn.goal.is_some() && self.rows.prompt(&turn.key())?.is_some();
        self.edit_goal(&session.key(), |goal| {
            goal.last_turn = turn.id.clone();
            if is_round && end == RoundEnd::Finished {
                goal.limit_waits = 0;
            }
            let is_at_a_limit = matches!(goal.last_end, RoundEnd::Limited(_));
            if is_round || (end == RoundEnd::Stopped && !is_at_a_limit) {
                goal.last_end = end;
            }
            if is_round && turn.dispatched && goal.baseline == Baseline::Unsent {
                goal.baseline =
                    turn.files.before.clone().map_or(Baseline::Missing, Baseline::Taken);
            }
        })
    }

    /// Takes the next step of the active goal of `session`, which is free.
    pub(crate) fn advance_goal(&mut self, session: &Session, goal: &Goal) -> Result<()> {
        let key = session.key();
        let queue = self.rows.queue(&key)?;
        let next = queue.into_iter().find(Prompt::is_ready);
        // Only a message that was meant for the last turn goes before a round.
        let has_round =
            goal.has_check() || matches!(goal.last_end, RoundEnd::Stopped | RoundEnd::Resumed);
        let next = next.filter(|it| it.goal.is_none() && (it.cuts_in || !has_round));
        let spent = self.read().spent(session, goal, self.now)?;
        let mut step = goal.next_step(&spent, next.is_some());
        if matches!(step, Step::Check | Step::Round | Step::WaitingPrompt | Step::MeetLimit(_)) {
            match self.check_node(session) {
                Err(error) if error.is_refusal() => {
                    let failure = FailureCode::RuntimeUnavailable.because(error.message);
                    step = Step::End(GoalStatus::GaveUp, Some((&failure).into()));
                }
                checked => checked?,
            }
        }
        match (step, next) {
            (Step::Check, _) => self.prepare_check(session),
            (Step::WaitingPrompt, Some(prompt)) => self.start_waiting(prompt),
            (Step::Round | Step::WaitingPrompt, _) => self.start_round(session, goal),
            (Step::MeetLimit(failure), _) => self.meet_limit(session, goal, &failure),
            (Step::Pause(stop), _) => self.pause_goal(&key, stop),
            (Step::End(status, stop), _) => {
                self.stop_goal(&key, status, stop)?;
                self.advance_queue(&key)
            }
        }
    }

    /// Pauses the goal of a session that is free, and holds its queue.
    pub(crate) fn pause_goal(&mut self, key: &SessionKey, stop: Stop) -> Result<()> {
        self.stop_goal(key, GoalStatus::Paused, Some(stop))?;
        self.pause_queue(key).map(drop)
    }

    /// The one way in which a goal pauses or ends.
    pub(crate) fn stop_goal(
        &mut self,
        key: &SessionKey,
        status: GoalStatus,
        stop: Option<Stop>,
    ) -> Result<()> {
        self.withdraw_limit_wait(key)?;
        let now = self.now;
        let mut timeout = None;
        self.edit_goal(key, |goal| {
            goal.earlier_ms = millis(goal.own_spending(now).time);
            goal.status = status;
            goal.stop = stop;
            goal.canceling = None;
            goal.ended_at = Some(now);
            timeout = goal.timeout.take();
        })?;
        self.dismiss_timer(key, timeout)?;
        self.wind_clock(key)?;
        self.edit_session(key, |session| {
            session.updated_at = now;
            if status == GoalStatus::GaveUp {
                session.failed_turn.clone_from(&session.last_turn);
            }
        })?;
        self.request_race_review(key)?;
        self.announce_goal(key)
    }

    /// Makes a goal that had paused or ended active. The caller gives it its next step.
    pub(crate) fn activate_goal(&mut self, key: &SessionKey) -> Result<()> {
        let now = self.now;
        self.edit_goal(key, |goal| {
            goal.status = GoalStatus::Active;
            goal.stop = None;
            goal.ended_at = None;
            goal.active_since = now;
            goal.resumes = goal.resumes.saturating_add(1);
        })?;
        self.wind_clock(key)?;
        self.announce_goal(key)
    }

    /// Changes a session's goal, if it has one, with no event.
    pub(crate) fn edit_goal(
        &mut self,
        key: &SessionKey,
        edit: impl FnOnce(&mut Goal),
    ) -> Result<()> {
        let edit = |session: &mut Session| {
            if let Some(goal) = &mut session.goal {
                edit(goal);
            }
        };
        self.edit_session(key, edit).map(drop)
    }

    pub(crate) fn announce_goal(&mut self, key: &SessionKey) -> Result<()> {
        let goal = Box::new(self.read().goal_view(key)?);
        self.emit(key, None, EventBody::GoalChanged { goal })
    }

    /// Refuses to make `goal` active again under `budget`, if it could not go on.
    fn check_resumable(&self, session: &Session, goal: &Goal, budget: &Budget) -> Result<()> {
        let name = &session.name;
        if goal.status.is_success() {
            refuse!(SubjectState, "the goal of {name} has {}; start another", goal.status);
        }
        self.check_node(session)?;
        if self.read().open_landing(&session.key())?.is_some() {
            refuse!(SubjectState, "{name} is being landed; wait for that");
        }
        let spent = self.read().spent(session, goal, self.now)?;
        if let Some(Stop { reason, message }) = budget.forbids_a_turn(&spent) {
            let flag = reason.unwrap_or_default().replace('_', "-");
            refuse!(InvalidArgument, "{name} cannot go on: {message}; give a larger --{flag}");
        }
        Ok(())
    }

    /// Starts a turn with the goal's own prompt, under the permissions of its first.
    fn start_round(&mut self, session: &Session, goal: &Goal) -> Result<()> {
        let key = session.key();
        let first = key.turn(&goal.id);
        let round = goal.rounds.saturating_add(1);
        let request = ClientRequestId::labeled("goal", format_args!("{}:{round}", goal.id));
        let is_shell = session.runs_its_prompts();
        let mut submission =
            Submission::new(request, PromptContent::new(goal.round_prompt(is_shell)));
        if let Some(unsent) =
            self.rows.prompt(&first)?.filter(|_| goal.baseline == Baseline::Unsent)
        {
            // It is certain that no agent has had the task, so this is its first sending.
            submission.content = self.read().prompt_content(&first)?;
            submission.mode = unsent.mode;
            submission.model = unsent.model;
            submission.options = unsent.options;
        }
        if goal.last_end == RoundEnd::HandedOff {
            // The transcript that the new agent gets does not hold them.
            submission.content.attachments = self.read().prompt_content(&first)?.attachments;
        }
        submission.origin = TurnOrigin::Goal;
        // Nobody is there to allow it, and a reboot can cost an agent its conversation.
        submission.allow_restart = true;
        let permissions = self.read().permissions(&first)?;
        self.start_now(&key, &submission, permissions)
    }
}
