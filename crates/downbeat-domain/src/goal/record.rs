//! The stored goal.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{GoalSpec, LimitMet, Spent};
use crate::{
    Changes, ClientRequestId, Failure, OperationId, SnapshotId, Timestamp, TurnId, Usage, limits,
};

/// Where a goal stands. The [module](crate::goal) has its transitions.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum GoalStatus {
    /// A turn or a check is under way, or it waits for a usage limit to reset.
    Active,
    /// Its check has passed.
    Passed,
    /// It has reached a limit, and waits to be resumed.
    Paused,
    /// More rounds would not help.
    GaveUp,
    /// It was stopped on request.
    Canceled,
    /// It has no check, and its work was done within its budget.
    Completed,
}

impl GoalStatus {
    /// Whether the goal still governs its session: it is active or paused.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Active | Self::Paused)
    }

    /// Whether the work is done.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Passed | Self::Completed)
    }
}

/// Why a goal has stopped short of success.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stop {
    /// What to match on, such as `max_cost` or an error's code. A plain cancel has none.
    pub reason: Option<String>,
    /// The same for a person.
    pub message: String,
}

impl Stop {
    /// A stop for `reason`.
    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), message: message.into() }
    }

    /// A stop that a person asked for.
    pub fn requested() -> Self {
        Self { reason: None, message: "it was stopped on request".to_owned() }
    }

    /// The stop at the end of a prompt's timeout.
    pub(crate) fn timed_out() -> Self {
        Self::new("timed_out", "its timeout ran out")
    }
}

impl From<&Failure> for Stop {
    fn from(failure: &Failure) -> Self {
        Self::new(failure.code.to_string(), &failure.message)
    }
}

/// What one check found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckResult {
    /// The folder as the command found it, if a snapshot could be taken.
    pub snapshot: Option<SnapshotId>,
    /// Unless the command succeeded, how it failed: such as "exit status: 1".
    pub failure: Option<String>,
    /// The protected paths that differ from how they began. With any, the check has failed.
    pub violations: Vec<String>,
    /// What the command wrote. It is cut to size when it is stored.
    pub output: String,
    /// When it was stored.
    pub at: Timestamp,
}

impl CheckResult {
    /// Whether the goal is met.
    pub fn has_passed(&self) -> bool {
        self.failure.is_none() && self.violations.is_empty()
    }
}

/// How the latest round's turn ended, as far as that decides what comes next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RoundEnd {
    /// The agent said that it was done.
    #[default]
    Finished,
    /// The host stopped it.
    Stopped,
    /// Its agent was lost, as at a reboot.
    CutOff(Failure),
    /// It ended early, and the next turn may well do better.
    Faltered(Failure),
    /// It failed as the next turn would.
    Fatal(Failure),
    /// It did not finish, and the goal has been resumed since.
    Resumed,
    /// It met a usage limit, and nothing has been done about that yet.
    Limited(Failure),
    /// It met a usage limit, and the wait for that is over.
    LimitReset,
    /// It met a usage limit, and the session has another agent since.
    HandedOff,
}

/// The folder as it was when the goal's task was first sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Baseline {
    /// No turn that has settled so far reached its agent.
    #[default]
    Unsent,
    /// Its snapshot.
    Taken(SnapshotId),
    /// No snapshot could be taken.
    Missing,
}

/// A session's latest goal. Clients see a [`GoalView`](super::GoalView).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Goal {
    /// The id of its first turn.
    pub id: TurnId,
    /// What was asked for, with the budget as it now stands.
    pub spec: GoalSpec,
    /// Where it stands.
    pub status: GoalStatus,
    /// Why it is paused, or has ended short of success.
    pub stop: Option<Stop>,
    /// How many prompts its own session has been given.
    pub rounds: u32,
    /// How many turns have started in its whole tree.
    pub turns: u32,
    /// What those have used.
    pub usage: Usage,
    /// How its folder differs from how it began, as of its latest closing snapshot.
    pub changes: Option<Changes>,
    /// What its latest check found.
    pub checked: Option<CheckResult>,
    /// How often it has become active again.
    pub resumes: u32,
    /// When it began.
    pub started_at: Timestamp,
    /// When it paused or ended, unless it is active.
    pub ended_at: Option<Timestamp>,
    /// The cancel that takes effect once its turn or its check has stopped.
    pub(crate) canceling: Option<Stop>,
    /// Its session's latest turn that it covers.
    pub(crate) last_turn: TurnId,
    pub(crate) last_end: RoundEnd,
    /// Whether `checked` came after the latest turn and the latest resume.
    pub(crate) is_checked: bool,
    /// The check whose result is wanted. One that is no longer named here stops.
    pub(crate) checking: Option<OperationId>,
    /// How many rounds running have changed no file and failed the check.
    pub(crate) idle_rounds: u32,
    /// The latest round that `idle_rounds` takes into account.
    pub(crate) judged_round: u32,
    pub(crate) baseline: Baseline,
    /// For how long it had been active when it last became so.
    pub(crate) earlier_ms: u64,
    /// When it last became active.
    pub(crate) active_since: Timestamp,
    /// The timer that rings when its time is used up.
    pub(crate) clock: Option<OperationId>,
    /// The timer that cancels it.
    pub(crate) timeout: Option<OperationId>,
    /// How many checks and timers it has stored, which tells them apart.
    pub(crate) operations: u32,
    /// The latest requests to resume it, newest first.
    pub(crate) resumed_by: Vec<ClientRequestId>,
    /// The latest usage limit that it met.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<LimitMet>,
    /// The timer that it waits for, at a usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) limit_timer: Option<OperationId>,
    /// How often it has waited since a turn last finished, or it was resumed.
    #[serde(default)]
    pub(crate) limit_waits: u32,
}

impl Goal {
    /// The goal that begins with the turn `id`.
    pub(crate) fn new(id: TurnId, mut spec: GoalSpec, now: Timestamp) -> Self {
        if spec.until.is_some() {
            spec.budget.max_turns.get_or_insert(limits::GOAL_TURNS);
        }
        Self {
            last_turn: id.clone(),
            id,
            spec,
            status: GoalStatus::Active,
            stop: None,
            rounds: 0,
            turns: 0,
            usage: Usage::default(),
            changes: None,
            checked: None,
            resumes: 0,
            started_at: now,
            ended_at: None,
            canceling: None,
            last_end: RoundEnd::default(),
            is_checked: false,
            checking: None,
            idle_rounds: 0,
            judged_round: 0,
            baseline: Baseline::default(),
            earlier_ms: 0,
            active_since: now,
            clock: None,
            timeout: None,
            operations: 0,
            resumed_by: Vec::new(),
            limit: None,
            limit_timer: None,
            limit_waits: 0,
        }
    }

    /// Whether a turn or a check of it is under way.
    pub fn is_active(&self) -> bool {
        self.status == GoalStatus::Active
    }

    /// The snapshot of its folder from just before its task was sent, once that is known.
    pub fn baseline(&self) -> Option<&SnapshotId> {
        match &self.baseline {
            Baseline::Taken(snapshot) => Some(snapshot),
            Baseline::Unsent | Baseline::Missing => None,
        }
    }

    pub(crate) fn has_check(&self) -> bool {
        self.spec.until.is_some()
    }

    /// What its own tree has used by `now`.
    pub(crate) fn own_spending(&self, now: Timestamp) -> Spent {
        let Usage { input_tokens, output_tokens, cost, .. } = self.usage;
        let running = if self.is_active() { now.since(self.active_since) } else { Duration::ZERO };
        Spent {
            turns: self.turns,
            cost: cost.unwrap_or(0.0),
            tokens: input_tokens.unwrap_or(0).saturating_add(output_tokens.unwrap_or(0)),
            time: Duration::from_millis(self.earlier_ms).saturating_add(running),
        }
    }

    /// A name for its next check or timer that none before has had.
    pub(crate) fn next_operation_name(&mut self) -> String {
        self.operations = self.operations.saturating_add(1);
        format!("{}:{}:{}", self.id, self.started_at.millis(), self.operations)
    }
}
