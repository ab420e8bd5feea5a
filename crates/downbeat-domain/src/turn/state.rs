//! The turn state machine.
//!
//! # Invariant: a settled turn never reopens, and never changes its outcome
//!
//! Both transitions return `None` from [`TurnState::Settled`], and only that state and
//! [`TurnState::Held`] can hold a result.

use serde::{Deserialize, Serialize};

use crate::{Failure, FailureCode};

/// How far a turn has got, as readers see it.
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
pub enum Phase {
    /// Stored, and not yet taken by the agent.
    Submitted,
    /// The agent is working.
    Running,
    /// It waits for an answer, or for its children.
    Waiting,
    /// The agent has stopped, and its last output is being stored.
    Settling,
    /// It has an outcome, for good.
    Settled,
}

/// How a turn ended.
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
pub enum Outcome {
    /// The agent said that it was done.
    Completed,
    /// It went wrong.
    Failed,
    /// It was stopped on request, and the stop was seen.
    Canceled,
    /// It was cut off, with no result and no confirmed cancel.
    Interrupted,
}

/// An outcome, with what is known of its cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TurnResult {
    /// How the turn ended.
    pub outcome: Outcome,
    /// What went wrong. Any outcome may have one.
    pub error: Option<Failure>,
    /// Why the agent stopped, in its own word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
}

impl TurnResult {
    /// This result with `error`.
    #[must_use]
    pub fn with_error(self, error: Failure) -> Self {
        Self { error: Some(error), ..self }
    }

    /// Whether it carries an error with `code`.
    pub fn has_code(&self, code: FailureCode) -> bool {
        self.error.as_ref().is_some_and(|error| error.code == code)
    }

    /// The result `execution_status_unknown`: because of `cause`, nobody can tell how it ended.
    pub fn unknown(cause: impl std::fmt::Display) -> Self {
        let message = format!("{cause}; check what the agent did before sending the prompt again");
        FailureCode::ExecutionStatusUnknown.because(message).into()
    }
}

impl From<Outcome> for TurnResult {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, error: None, stop_reason: None }
    }
}

impl From<Failure> for TurnResult {
    fn from(error: Failure) -> Self {
        Self::from(Outcome::Failed).with_error(error)
    }
}

/// The state of a turn. The [module](crate::turn) has its transitions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnState {
    /// See [`Phase::Submitted`].
    Submitted,
    /// See [`Phase::Running`].
    Running,
    /// It waits for an answer.
    Waiting,
    /// It has ended with this result, and stays open until its children have settled.
    Held(TurnResult),
    /// See [`Phase::Settling`].
    Settling,
    /// See [`Phase::Settled`].
    Settled(TurnResult),
}

impl TurnState {
    /// The phase that readers see.
    pub fn phase(&self) -> Phase {
        match self {
            Self::Submitted => Phase::Submitted,
            Self::Running => Phase::Running,
            Self::Waiting | Self::Held(_) => Phase::Waiting,
            Self::Settling => Phase::Settling,
            Self::Settled(_) => Phase::Settled,
        }
    }

    /// The state after a move to the open phase `to`, or `None` if that is no legal change.
    pub fn moved(&self, to: Phase, has_open_children: bool) -> Option<Self> {
        match self {
            Self::Submitted | Self::Running | Self::Waiting => match to {
                Phase::Running => Some(Self::Running),
                Phase::Waiting => Some(Self::Waiting),
                Phase::Settling => (!has_open_children).then_some(Self::Settling),
                Phase::Submitted | Phase::Settled => None,
            }
            .filter(|next| next != self),
            Self::Held(_) | Self::Settling | Self::Settled(_) => None,
        }
    }

    /// The state after the turn's own work ended with `result`, or `None` if it had ended before.
    pub fn ended(&self, result: TurnResult, has_open_children: bool) -> Option<Self> {
        match self {
            Self::Submitted | Self::Running | Self::Waiting | Self::Settling => {
                Some(if has_open_children { Self::Held(result) } else { Self::Settled(result) })
            }
            Self::Held(_) | Self::Settled(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_children_hold_a_turn_and_later_reports_do_not_move_it() {
        assert_eq!(TurnState::Running.moved(Phase::Settling, true), None);
        let held = TurnState::Running.ended(Outcome::Completed.into(), true).unwrap();
        assert_eq!(held.phase(), Phase::Waiting);
        assert_eq!(held.moved(Phase::Running, true), None);
        assert_eq!(held.ended(Outcome::Failed.into(), true), None);
    }
}
