//! What a cancel knows about its targets, and how a runtime's reply adds to that.
//!
//! # Invariant: a target is `canceled` only when its stop was seen
//!
//! Silence, and a runtime that no longer has the turn, never count as a stop.

use serde::{Deserialize, Serialize};

use super::AgentTargets;
use crate::{Outcome, Timestamp, TurnRef};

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
    /// Its timeout ran out. This pauses the session's queue.
    TimedOut,
    /// Its goal has reached a limit of its budget.
    BudgetSpent,
}

/// The task of stopping a turn and the turns below it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
pub enum CancelStage {
    /// Agents are asked to stop, until this time.
    Asking(Timestamp),
    /// Agents are killed, until this time.
    Killing(Timestamp),
    /// One last kill is tried. What is still not seen dead has an unknown status.
    GivingUp,
}

/// The [`Completion`](crate::Completion) of a [`Cancel`]: an outcome for each open target.
///
/// `canceled` means that the stop was seen, and `failed` that nobody can tell.
#[derive(Debug, Clone, PartialEq)]
pub struct Stopped(pub Vec<TargetOutcome>);

impl Cancel {
    /// A cancel for `reason`. It gets its targets when it is stored.
    pub fn new(reason: CancelReason) -> Self {
        Self {
            reason,
            targets: Vec::new(),
            forced_at: None,
            delivery_unconfirmed: false,
            outcomes: Vec::new(),
        }
    }

    /// The outcome learned for `target`.
    pub fn outcome_of(&self, target: &TurnRef) -> Option<Outcome> {
        self.outcomes.iter().find(|known| &known.target == target).map(|known| known.outcome)
    }

    /// Records `outcome` for those of `targets` that have none.
    pub fn record_outcome(&mut self, targets: impl IntoIterator<Item = TurnRef>, outcome: Outcome) {
        for target in targets {
            if self.outcome_of(&target).is_none() {
                self.outcomes.push(TargetOutcome { target, outcome });
            }
        }
    }

    /// Records what follows for the targets of `agent` from its runtime's reply.
    pub fn apply_verdict(&mut self, agent: &AgentTargets, verdict: &CancelVerdict) {
        match verdict {
            CancelVerdict::Confirmed(stopped) => {
                let confirmed = agent.turns().into_iter().filter(|turn| stopped.contains(turn));
                self.record_outcome(confirmed, Outcome::Canceled);
                self.record_outcome(agent.native.clone(), Outcome::Interrupted);
            }
            CancelVerdict::DeliveryUnconfirmed => self.delivery_unconfirmed = true,
            // The turn may have finished by itself since it was first asked. Its report will tell.
            CancelVerdict::TargetAbsent if self.delivery_unconfirmed => {}
            CancelVerdict::TargetAbsent | CancelVerdict::StateLost => {
                self.record_outcome(agent.turns(), Outcome::Failed);
            }
        }
    }
}
