//! What an operation is to do, and the progress that its checkpoints record.

use serde::{Deserialize, Serialize};

use super::{Cancel, CancelReason, OperationKind, Subject, TargetOutcome};
use crate::{
    Answer, ClientRequestId, Disposition, OperationId, RequestId, RuntimeId, SessionId, TurnKey,
};

/// What an operation is to do. This never changes.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Intent {
    /// Give the agent the turn's prompt.
    Deliver,
    /// Give the agent this answer to this request.
    Answer(RequestId, Answer),
    /// Stop the turn and the turns below it.
    Cancel(CancelReason),
    /// Have the turn's plan implemented. The id makes a retry harmless.
    ApprovePlan(ClientRequestId),
}

impl Intent {
    pub(crate) fn subject(&self, turn: &TurnKey) -> Subject {
        let (kind, request) = match self {
            Self::Deliver => (OperationKind::DeliverPrompt, None),
            Self::Answer(request, _) => (OperationKind::AnswerInteraction, Some(request.clone())),
            Self::Cancel(_) => (OperationKind::CancelTurn, None),
            Self::ApprovePlan(_) => (OperationKind::PlanDecision, None),
        };
        Subject { turn: turn.clone(), kind, request }
    }
}

/// An intent with its progress.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Task {
    /// See [`Intent::Deliver`].
    Deliver(Delivery),
    /// See [`Intent::Answer`].
    Answer(Answering),
    /// See [`Intent::Cancel`].
    Cancel(Cancel),
    /// See [`Intent::ApprovePlan`].
    ApprovePlan(PlanDecision),
    /// What the row holds, which could not be decoded.
    #[serde(skip)]
    Unreadable(String),
}

impl Task {
    pub(crate) fn intent(&self) -> Option<Intent> {
        match self {
            Self::Deliver(_) => Some(Intent::Deliver),
            Self::Answer(task) => Some(Intent::Answer(task.request.clone(), task.answer.clone())),
            Self::Cancel(task) => Some(Intent::Cancel(task.reason)),
            Self::ApprovePlan(task) => Some(Intent::ApprovePlan(task.key.clone())),
            Self::Unreadable(_) => None,
        }
    }

    /// Whether `next` has the same intent and takes no progress back.
    pub(crate) fn may_become(&self, next: &Self) -> bool {
        let moves_forward = match (self, next) {
            // Only `Tx::dispatch` moves a delivery, because the turn must change with it.
            (Self::Deliver(now), Self::Deliver(next)) => now == next,
            (Self::Answer(now), Self::Answer(next)) => {
                now.follow_up.is_none() || now.follow_up == next.follow_up
            }
            (Self::Cancel(now), Self::Cancel(next)) => now.may_become(next),
            (Self::ApprovePlan(now), Self::ApprovePlan(next)) => now.step <= next.step,
            _ => false,
        };
        moves_forward && self.intent() == next.intent()
    }
}

/// The delivery of a prompt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Delivery {
    /// Set before the first byte leaves the host. Without it the prompt is certainly unsent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatched: Option<Dispatched>,
}

/// Where a prompt was sent, and what went with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Dispatched {
    /// The runtime.
    pub runtime: RuntimeId,
    /// Its agent's id for the conversation.
    pub context: String,
    /// Whether the transcript so far went with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seeded: bool,
    /// The children whose results went with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<SessionId>,
}

/// The delivery of an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Answering {
    /// The request.
    pub request: RequestId,
    /// The answer.
    pub answer: Answer,
    /// Set once the agent has a denial that brings a prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
}

/// The prompt that follows a denial.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct FollowUp {
    /// What it says.
    pub text: String,
    /// The id that it is submitted under, so that it is sent once.
    pub request: ClientRequestId,
    /// What became of the denial.
    pub disposition: Disposition,
}

impl FollowUp {
    /// The prompt `text`, after the denial that `operation` delivered.
    pub fn new(operation: &OperationId, text: String, disposition: Disposition) -> Self {
        Self { text, request: Self::request_of(operation), disposition }
    }

    pub(crate) fn request_of(operation: &OperationId) -> ClientRequestId {
        ClientRequestId::labeled("interactive-deny", operation)
    }
}

/// The approval of a finished turn's plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct PlanDecision {
    /// The client's id for it.
    pub key: ClientRequestId,
    /// The last step that is done.
    pub step: PlanStep,
}

impl PlanDecision {
    /// The id under which the decision `operation` submits its prompt.
    pub(crate) fn prompt_request(operation: &OperationId) -> ClientRequestId {
        ClientRequestId::labeled("plan-decision", operation)
    }
}

/// The steps of a plan decision, in order.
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
#[derive(PartialOrd, Ord)]
#[doc(hidden)]
pub enum PlanStep {
    /// The decision is stored.
    Prepared,
    /// The session is out of plan mode.
    PlanModeLeft,
    /// The prompt to implement the plan is stored.
    PromptSubmitted,
}

/// What a successful attempt has achieved.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Completion {
    /// The runtime has the prompt.
    Delivered,
    /// The prompt is certainly unsent, and no longer wanted.
    Unwanted,
    /// What became of the answer.
    Answered(Disposition),
    /// An outcome for each target that is still open.
    Stopped(Vec<TargetOutcome>),
    /// Every step of the plan decision is done.
    PlanApproved,
}
