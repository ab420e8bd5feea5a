//! A goal as clients see it.

use serde::{Deserialize, Serialize};

use super::{Budget, CheckResult, Goal, GoalStatus, LimitMet, OnLimit};
use crate::error::refuse;
use crate::spelling::millis;
use crate::{
    CancelReason, Changes, Reader, Result, Session, SessionId, SessionKey, Task, Timestamp, Turn,
    TurnId, Usage,
};

/// A goal, or a budget with no check. Once it has passed, this is its receipt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct GoalView {
    /// The id of its first turn.
    pub id: TurnId,
    /// Its session.
    pub session: SessionId,
    /// Where it stands.
    pub status: GoalStatus,
    /// Why it stopped short: `no_progress`, `max_turns`, `max_cost`, `max_tokens`, `max_time`,
    /// `usage_limit`, `timed_out`, `lost_race` or an error's code.
    pub reason: Option<String>,
    /// The same for a person.
    pub message: Option<String>,
    /// How many prompts its own session has been given.
    pub rounds: u32,
    /// Whether its check is running, or about to.
    pub checking: bool,
    /// Whether it is being canceled.
    pub stopping: bool,
    /// Whether it is its session's latest work, and no plain prompt has run since it ended.
    pub current: bool,
    /// How often it has become active again.
    pub resumes: u32,
    /// Its check, unless it is only a budget.
    pub check: Option<CheckView>,
    /// How its folder differs from how it began, as of the end of its latest turn.
    pub changes: Option<Changes>,
    /// What its whole tree has used.
    pub usage: Usage,
    /// How many turns have started in that tree.
    pub turns: u32,
    /// For how long it has been active, in milliseconds. The time since `active_since` is not in it.
    pub time_ms: u64,
    /// When it last became active, while it is.
    pub active_since: Option<Timestamp>,
    /// Its limits.
    pub budget: Budget,
    /// What it does at a usage limit: `stop`, `wait`, or the name of the agent to hand off to.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub on_limit: OnLimit,
    /// The latest usage limit that it met.
    #[serde(default)]
    pub limit: Option<LimitMet>,
    /// When it began.
    pub started_at: Timestamp,
    /// When it paused or ended, unless it is active.
    pub ended_at: Option<Timestamp>,
}

/// A goal's check, and what it last found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CheckView {
    /// The command.
    pub command: String,
    /// The patterns of the paths that must stay as they began.
    pub protect: Vec<String>,
    /// Whether it passed. It is null until it has run.
    pub passed: Option<bool>,
    /// How it failed, such as `exit status: 1`.
    pub failure: Option<String>,
    /// The start and the end of what it wrote.
    pub output: String,
    /// The snapshot of the folder that it ran on, if one could be taken.
    pub snapshot: Option<String>,
    /// When it ended.
    pub at: Option<Timestamp>,
}

impl GoalView {
    /// Whether it sends prompts of its own: it has a check, or goes on after a usage limit.
    pub fn has_rounds(&self) -> bool {
        self.check.is_some() || !self.on_limit.is_stop()
    }
}

impl Goal {
    /// It, as the goal of `session`.
    pub fn view(&self, session: &Session) -> GoalView {
        GoalView {
            id: self.id.clone(),
            session: session.id.clone(),
            status: self.status,
            reason: self.stop.as_ref().and_then(|stop| stop.reason.clone()),
            message: self.stop.as_ref().map(|stop| stop.message.clone()),
            rounds: self.rounds,
            checking: self.checking.is_some(),
            stopping: self.canceling.is_some(),
            current: self.status.is_open() || session.last_turn.as_ref() == Some(&self.last_turn),
            resumes: self.resumes,
            check: self.spec.until.as_ref().map(|command| self.check_view(command)),
            changes: self.changes,
            usage: self.usage.clone(),
            turns: self.turns,
            time_ms: millis(self.own_spending(self.active_since).time),
            active_since: self.is_active().then_some(self.active_since),
            budget: self.spec.budget,
            on_limit: self.spec.on_limit.clone(),
            limit: self.limit.clone(),
            started_at: self.started_at,
            ended_at: self.ended_at,
        }
    }

    fn check_view(&self, command: &str) -> CheckView {
        let checked = self.checked.as_ref();
        let failure = |checked: &CheckResult| match checked.violations.as_slice() {
            [] => checked.failure.clone(),
            paths => Some(format!("protected paths have changed: {}", paths.join(", "))),
        };
        CheckView {
            command: command.to_owned(),
            protect: self.spec.protect.clone(),
            passed: checked.map(CheckResult::has_passed),
            failure: checked.and_then(failure),
            output: checked.map(|it| it.output.clone()).unwrap_or_default(),
            snapshot: checked.and_then(|it| Some(it.snapshot.as_ref()?.as_str().to_owned())),
            at: checked.map(|it| it.at),
        }
    }
}

impl Session {
    /// Its latest goal as clients see it, if it has had one.
    pub fn goal_view(&self) -> Option<GoalView> {
        self.goal.as_ref().map(|goal| goal.view(self))
    }

    /// Its goal, while a turn or a check of that is under way.
    pub fn active_goal(&self) -> Option<&Goal> {
        self.goal.as_deref().filter(|goal| goal.is_active())
    }

    /// Its goal, while that is paused and so holds its plain prompts back.
    pub fn paused_goal(&self) -> Option<&Goal> {
        self.goal.as_deref().filter(|goal| goal.status == GoalStatus::Paused)
    }
}

/// # Goals
impl Reader<'_> {
    /// A session's latest goal.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, or it has had no goal or budget.
    pub fn goal_view(&self, key: &SessionKey) -> Result<GoalView> {
        let session = self.session(key)?;
        let Some(view) = session.goal_view() else {
            refuse!(
                NotFound,
                "{} has no goal or budget; give `run` --until or a limit",
                session.name
            );
        };
        Ok(view)
    }

    /// Whether a goal speaks for the end of `turn`: it is a round, or its budget stopped it.
    pub fn is_reported_by_goal(&self, turn: &Turn) -> Result<bool> {
        if turn.is_round || turn.goal.is_none() {
            return Ok(turn.is_round);
        }
        for id in &turn.cancels {
            if let Some(Task::Cancel(cancel)) =
                self.rows.operation(&turn.workspace, id)?.map(|it| it.task)
                && cancel.reason == CancelReason::BudgetSpent
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
