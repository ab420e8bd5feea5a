//! Who has an operation, or how it ended.

use serde::{Deserialize, Serialize};

use super::CancelSummary;
use crate::{Disposition, Failure, Timestamp, WorkerId};

/// The state of an operation, without its data.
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
pub enum OperationStatus {
    /// It waits for a worker.
    Prepared,
    /// A worker has it.
    Leased,
    /// It has a result, for good.
    Completed,
    /// It was given up, for good.
    Failed,
}

/// The state of an operation. The [module](crate::operation) has its transitions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperationState {
    /// It waits for a worker.
    Prepared {
        /// When it may be claimed.
        due: Timestamp,
    },
    /// A worker has it.
    Leased {
        /// The worker.
        owner: WorkerId,
        /// When another may claim it.
        until: Timestamp,
    },
    /// It has a result, for good.
    Completed(Ending),
    /// It was given up, for good.
    Failed(Failure),
}

impl OperationState {
    /// The state without its data.
    pub fn status(&self) -> OperationStatus {
        match self {
            Self::Prepared { .. } => OperationStatus::Prepared,
            Self::Leased { .. } => OperationStatus::Leased,
            Self::Completed(_) => OperationStatus::Completed,
            Self::Failed(_) => OperationStatus::Failed,
        }
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(error) => Some(error),
            Self::Prepared { .. } | Self::Leased { .. } | Self::Completed(_) => None,
        }
    }

    /// From when it may be claimed; `None` once it has ended.
    pub(crate) fn claimable_from(&self) -> Option<Timestamp> {
        match *self {
            Self::Prepared { due } => Some(due),
            Self::Leased { until, .. } => Some(until),
            Self::Completed(_) | Self::Failed(_) => None,
        }
    }
}

/// How a completed operation ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ending {
    /// The result.
    pub result: OperationResult,
    /// For a cancel, what became of each target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel: Option<CancelSummary>,
}

impl From<OperationResult> for Ending {
    fn from(result: OperationResult) -> Self {
        Self { result, cancel: None }
    }
}

/// The result of an operation.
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
pub enum OperationResult {
    /// The runtime took the prompt, or the agent the message that steers its turn.
    Delivered,
    /// The agent got the answer.
    Answered,
    /// The prompt or the answer was no longer wanted, or the message has become a prompt.
    Superseded,
    /// The turn is canceled.
    Canceled,
    /// The turn had ended in another way first.
    AlreadySettled,
    /// The turn was not seen to stop, or the agent to take the message.
    Unconfirmed,
    /// It has had its effect. For a plan decision, the prompt to implement the plan is stored.
    Applied,
}

impl From<Disposition> for OperationResult {
    fn from(disposition: Disposition) -> Self {
        match disposition {
            Disposition::Answered => Self::Answered,
            Disposition::Superseded => Self::Superseded,
        }
    }
}
