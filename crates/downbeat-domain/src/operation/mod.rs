//! An operation: a stored intent to do something to an agent.

mod cancel;
mod row;
mod schedule;
mod state;
mod task;
mod timing;

use serde::{Deserialize, Serialize};

pub use self::cancel::{
    AgentTargets, Cancel, CancelReason, CancelStage, CancelSummary, CancelVerdict, TargetOutcome,
};
pub use self::row::OperationRow;
pub use self::schedule::Schedule;
pub use self::state::{Ending, OperationResult, OperationState, OperationStatus};
pub use self::task::{
    Answering, Completion, Delivery, Dispatched, FollowUp, Intent, PlanDecision, PlanStep, Task,
};
pub use self::timing::Timing;
use crate::error::refuse;
use crate::{
    EventBody, Failure, OperationId, RequestId, Result, SessionKey, Timestamp, TurnKey, WorkerId,
};

/// What an operation does.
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
pub enum OperationKind {
    /// Gives an agent a prompt.
    DeliverPrompt,
    /// Gives an agent an answer.
    AnswerInteraction,
    /// Stops a turn and the turns below it.
    CancelTurn,
    /// Leaves plan mode and has the plan implemented.
    PlanDecision,
}

/// What an operation is about. A subject has at most one operation that has not failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    /// The turn.
    pub turn: TurnKey,
    /// The kind of operation.
    pub kind: OperationKind,
    /// For an answer, the request.
    pub request: Option<RequestId>,
}

impl Subject {
    pub(crate) fn of(turn: &TurnKey, kind: OperationKind) -> Self {
        Self { turn: turn.clone(), kind, request: None }
    }

    /// The id of the operation that comes after `failed` failed ones.
    pub(crate) fn operation_id(&self, failed: usize) -> OperationId {
        OperationId::derived([
            self.turn.session.id.as_str(),
            self.turn.id.as_str(),
            self.kind.into(),
            self.request.as_ref().map_or("", RequestId::as_str),
            failed.to_string().as_str(),
        ])
    }
}

/// A stored intent to do something to an agent.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Operation {
    /// The id, unique in the workspace.
    pub id: OperationId,
    /// What it is about.
    pub subject: Subject,
    /// What it is to do, and how far that has got.
    #[doc(hidden)]
    pub task: Task,
    /// Who has it, or how it ended.
    #[doc(hidden)]
    pub state: OperationState,
    /// How often it has been claimed.
    pub attempt: u32,
    /// How many of those attempts gave it back.
    #[doc(hidden)]
    pub releases: u32,
    /// Why it was last given back.
    pub last_error: Option<Failure>,
    /// When it was stored.
    pub created_at: Timestamp,
}

/// The right to work on an operation, until somebody else claims it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Lease {
    /// The operation's session.
    pub session: SessionKey,
    /// The operation.
    pub operation: OperationId,
    /// Who claimed it.
    pub owner: WorkerId,
    /// Which claim that was.
    pub attempt: u32,
}

impl Operation {
    /// Its session.
    pub fn session(&self) -> &SessionKey {
        &self.subject.turn.session
    }

    /// Its status.
    pub fn status(&self) -> OperationStatus {
        self.state.status()
    }

    /// Whether it has yet to end.
    pub fn is_open(&self) -> bool {
        self.state.claimable_from().is_some()
    }

    /// Whether a worker could claim it at `now`.
    pub(crate) fn is_claimable(&self, now: Timestamp) -> bool {
        self.state.claimable_from().is_some_and(|from| from <= now)
    }

    /// Its result, once it has completed.
    pub fn result(&self) -> Option<OperationResult> {
        match &self.state {
            OperationState::Completed(ending) => Some(ending.result),
            _ => None,
        }
    }

    /// The turn that the prompt of a plan decision has, or will have.
    #[doc(hidden)]
    pub fn sequel(&self) -> TurnKey {
        crate::Prompt::turn_for(self.session(), &PlanDecision::prompt_request(&self.id))
    }

    /// Its current lease.
    #[doc(hidden)]
    pub fn lease(&self) -> Option<Lease> {
        let OperationState::Leased { owner, .. } = &self.state else { return None };
        Some(Lease {
            session: self.session().clone(),
            operation: self.id.clone(),
            owner: owner.clone(),
            attempt: self.attempt,
        })
    }

    /// The fence. Expiry plays no part: it only lets somebody else claim.
    pub(crate) fn check_lease(&self, lease: &Lease) -> Result<()> {
        if self.lease().as_ref() != Some(lease) {
            refuse!(LeaseLost, "attempt {} no longer holds operation {}", lease.attempt, self.id);
        }
        Ok(())
    }

    /// The event that tells of its present state.
    #[doc(hidden)]
    pub fn event(&self) -> EventBody {
        let (operation, kind) = (self.id.clone(), self.subject.kind);
        match self.state.clone() {
            OperationState::Prepared { .. } | OperationState::Leased { .. } => {
                let (status, attempt) = (self.status(), self.attempt);
                EventBody::OperationChanged { operation, kind, status, attempt }
            }
            OperationState::Failed(error) => EventBody::OperationFailed { operation, kind, error },
            OperationState::Completed(Ending { result, cancel }) => match kind {
                OperationKind::DeliverPrompt => EventBody::DeliveryCompleted { operation, result },
                OperationKind::AnswerInteraction => {
                    EventBody::InteractionCompleted { operation, result }
                }
                OperationKind::CancelTurn => EventBody::TurnCanceled {
                    operation,
                    result,
                    summary: cancel.unwrap_or_default(),
                },
                OperationKind::PlanDecision => {
                    EventBody::PlanDecisionCompleted { operation, result }
                }
            },
        }
    }
}
