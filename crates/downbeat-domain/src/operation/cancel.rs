//! What a cancel knows about its targets, and how a runtime's reply adds to that.
//!
//! # Invariant: a target is `canceled` only when its stop was seen
//!
//! Silence, and a runtime that no longer has the turn, never count as a stop.

use serde::{Deserialize, Serialize};

use crate::{Outcome, RuntimeId, Timestamp, TurnRef};

/// Why a turn is to stop.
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
pub enum CancelReason {
    /// A person asked, or a program acting for one. This pauses the session's queue.
    UserRequested,
    /// The turn above it did not complete.
    ParentEnded,
    /// Its session is being closed.
    SessionClosed,
}

/// The stopping of a turn and the turns below it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Cancel {
    /// Why it was asked for.
    pub reason: CancelReason,
    /// The turns that were open when it was stored, deepest first. The named one is last.
    pub targets: Vec<TurnRef>,
    /// When it was forced, which ends its grace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forced_at: Option<Timestamp>,
    /// Whether an agent may have been asked without our hearing back. It is never unset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delivery_unconfirmed: bool,
    /// The outcomes learned so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<TargetOutcome>,
}

/// How one target of a cancel ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TargetOutcome {
    /// The target.
    #[serde(flatten)]
    pub target: TurnRef,
    /// Its outcome.
    pub outcome: Outcome,
}

impl TargetOutcome {
    /// `outcome` for `target`.
    pub fn new(target: TurnRef, outcome: Outcome) -> Self {
        Self { target, outcome }
    }
}

/// What a completed cancel did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CancelSummary {
    /// Every target, with the outcome that it has.
    pub targets: Vec<TargetOutcome>,
    /// The targets that the completion itself settled.
    pub settled_targets: Vec<TargetOutcome>,
    /// The root turn, if it was no target and settled because its last child did.
    pub reconciled_root: Option<TurnRef>,
}

/// What a runtime knows about the turns that it was asked to stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CancelVerdict {
    /// These turns have stopped, and the commands that they were running are dead.
    Confirmed(Vec<TurnRef>),
    /// The agent has been asked, and has not stopped yet.
    DeliveryUnconfirmed,
    /// The runtime is not running these turns. They may have ended by themselves.
    TargetAbsent,
    /// The runtime no longer knows what its agent is doing.
    StateLost,
}

/// How far a cancel has escalated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum CancelStage {
    /// Agents are asked to stop, until this time.
    Asking(Timestamp),
    /// Agents are killed, until this time.
    Killing(Timestamp),
    /// One last kill is tried. What is still not seen dead has an unknown status.
    GivingUp,
}

/// The targets without an outcome that one agent process runs.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct AgentTargets {
    /// The process.
    pub runtime: RuntimeId,
    /// Its native children among the targets, deepest first.
    pub native: Vec<TurnRef>,
    /// Its own open turn, if that is a target. Otherwise the process must not be killed.
    pub own: Option<TurnRef>,
    /// Whether that turn has ended, and only waits for its children.
    pub(crate) own_is_held: bool,
}

impl AgentTargets {
    /// The turns that the agent is still running, deepest first.
    pub fn turns(&self) -> Vec<TurnRef> {
        let own = self.own.iter().filter(|_| !self.own_is_held);
        self.native.iter().chain(own).cloned().collect()
    }
}

impl Cancel {
    /// The outcome learned for `target`.
    pub fn outcome_of(&self, target: &TurnRef) -> Option<Outcome> {
        self.outcomes.iter().find(|known| &known.target == target).map(|known| known.outcome)
    }

    /// Records `outcome` for those of `targets` that have none.
    pub fn learn(&mut self, targets: impl IntoIterator<Item = TurnRef>, outcome: Outcome) {
        for target in targets {
            if self.outcome_of(&target).is_none() {
                self.outcomes.push(TargetOutcome { target, outcome });
            }
        }
    }

    /// Takes in what the runtime of `agent` replied.
    pub fn judge(&mut self, agent: &AgentTargets, verdict: &CancelVerdict) {
        match verdict {
            CancelVerdict::Confirmed(stopped) => {
                let confirmed = agent.turns().into_iter().filter(|turn| stopped.contains(turn));
                self.learn(confirmed, Outcome::Canceled);
                self.learn(agent.native.clone(), Outcome::Interrupted);
            }
            CancelVerdict::DeliveryUnconfirmed => self.delivery_unconfirmed = true,
            // The turn may have finished by itself since it was first asked. Its report will tell.
            CancelVerdict::TargetAbsent if self.delivery_unconfirmed => {}
            CancelVerdict::TargetAbsent | CancelVerdict::StateLost => {
                self.learn(agent.turns(), Outcome::Failed);
            }
        }
    }

    pub(super) fn may_become(&self, next: &Self) -> bool {
        let is_valid = |known: &TargetOutcome| {
            known.outcome != Outcome::Completed && self.targets.contains(&known.target)
        };
        (&self.targets, self.forced_at) == (&next.targets, next.forced_at)
            && self.delivery_unconfirmed <= next.delivery_unconfirmed
            && next.outcomes.starts_with(&self.outcomes)
            && next.outcomes.iter().all(is_valid)
    }
}
