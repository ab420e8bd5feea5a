//! The collaboration state machine. It follows the target's first turn, and never goes back.

use serde::{Deserialize, Serialize};

use crate::{Outcome, TurnState};

/// How far a collaboration has got.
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
pub enum CollaborationStatus {
    /// The target's agent has not taken the prompt yet.
    Requested,
    /// The target is working.
    Running,
    /// The target's turn completed.
    Completed,
    /// The target's turn failed or was interrupted.
    Failed,
    /// The target's turn was canceled.
    Canceled,
}

/// What has become of the target's first turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TargetProgress {
    /// It is stored.
    Submitted,
    /// Its agent has it.
    Taken,
    /// It has settled.
    Settled(Outcome),
}

impl From<&TurnState> for TargetProgress {
    fn from(state: &TurnState) -> Self {
        match state {
            TurnState::Submitted => Self::Submitted,
            TurnState::Running | TurnState::Waiting | TurnState::Held(_) | TurnState::Settling => {
                Self::Taken
            }
            TurnState::Settled(result) => Self::Settled(result.outcome),
        }
    }
}

impl CollaborationStatus {
    /// The status after `progress`, or `None` if that changes nothing.
    pub(crate) fn after(self, progress: TargetProgress) -> Option<Self> {
        match (self, progress) {
            (Self::Completed | Self::Failed | Self::Canceled, _)
            | (Self::Requested | Self::Running, TargetProgress::Submitted)
            | (Self::Running, TargetProgress::Taken) => None,
            (Self::Requested, TargetProgress::Taken) => Some(Self::Running),
            (Self::Requested | Self::Running, TargetProgress::Settled(outcome)) => {
                Some(match outcome {
                    Outcome::Completed => Self::Completed,
                    Outcome::Failed | Outcome::Interrupted => Self::Failed,
                    Outcome::Canceled => Self::Canceled,
                })
            }
        }
    }

    /// Whether it will never change again.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Requested | Self::Running)
    }

    pub(super) fn as_ending(self) -> &'static str {
        match self {
            Self::Requested | Self::Running => "is still working",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "was canceled",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CollaborationStatus::{Canceled, Completed, Failed, Requested, Running};
    use super::TargetProgress::{Settled, Submitted, Taken};
    use crate::Outcome;

    #[test]
    fn every_pair_of_status_and_progress_follows_the_table() {
        let progress = [
            Submitted,
            Taken,
            Settled(Outcome::Completed),
            Settled(Outcome::Failed),
            Settled(Outcome::Interrupted),
            Settled(Outcome::Canceled),
        ];
        let completed = Some(Completed);
        let failed = Some(Failed);
        let canceled = Some(Canceled);
        let table = [
            (Requested, [None, Some(Running), completed, failed, failed, canceled]),
            (Running, [None, None, completed, failed, failed, canceled]),
            (Completed, [None; 6]),
            (Failed, [None; 6]),
            (Canceled, [None; 6]),
        ];
        for (status, expected) in table {
            assert_eq!(progress.map(|step| status.after(step)), expected, "from {status}");
        }
    }
}
