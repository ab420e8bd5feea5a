//! What can be wrong with a store as a whole, and what it should still write when room is short.

use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorCode, EventBody, MessageStatus, OperationKind, OperationStatus, PromptState,
};

/// Something that is wrong with a store, and that a person must put right.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StoreFault {
    /// What to match on.
    pub kind: StoreFaultKind,
    /// The cause and what to do next, for a person.
    pub message: String,
}

/// The kinds of [`StoreFault`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StoreFaultKind {
    /// Its disk is full. Work can be stopped and removed, but none is added.
    Full,
    /// Its file is damaged, so nothing more is written to it.
    Damaged,
    /// Its files were deleted, moved or replaced while it was open, so nothing more is written.
    Missing,
    /// A list has left out a row that cannot be decoded. Other work goes on.
    BadRow,
    /// A kind from a later version.
    #[serde(other)]
    Other,
}

impl StoreFaultKind {
    /// A fault of this kind.
    pub fn because(self, message: impl Into<String>) -> StoreFault {
        StoreFault { kind: self, message: message.into() }
    }
}

impl StoreFault {
    /// Whether the store cannot be relied on to take a write.
    pub fn stops_writes(&self) -> bool {
        self.kind != StoreFaultKind::BadRow
    }

    /// Whether some of the record cannot be read.
    pub fn is_damage(&self) -> bool {
        matches!(self.kind, StoreFaultKind::Damaged | StoreFaultKind::BadRow)
    }

    /// The error of a call that it stops.
    pub fn to_error(&self) -> Error {
        let code = match self.is_damage() {
            true => ErrorCode::StoreDamaged,
            false => ErrorCode::StoreUnavailable,
        };
        code.because(&self.message)
    }
}

impl EventBody {
    /// Whether it starts work or records an agent's output.
    ///
    /// A store that is short of room refuses a transaction with such an event, and keeps what room
    /// it has for those that stop and remove work.
    pub fn adds_work(&self) -> bool {
        use OperationKind::{
            AnswerInteraction, DeliverPrompt, Land, PlanDecision, SteerTurn, Undo,
        };
        match self {
            Self::SessionCreated { .. }
            | Self::QueueChanged { state: PromptState::Queued }
            | Self::TurnStarted
            | Self::Prompt(_)
            | Self::Text(_)
            | Self::Thought(_)
            | Self::ToolOutput(_)
            | Self::PlanText(_)
            | Self::ToolCall { status: MessageStatus::Open, .. }
            | Self::ToolCallRevised { .. }
            | Self::Plan { .. }
            | Self::InteractionOpened { .. }
            | Self::AgentUpdate { .. } => true,
            // Not even claimed, since it would use up its attempts while nothing can succeed.
            Self::OperationChanged {
                kind: DeliverPrompt | AnswerInteraction | SteerTurn | PlanDecision,
                status,
                attempt,
                ..
            } => *attempt == 0 || *status == OperationStatus::Leased,
            Self::OperationChanged { kind: Land | Undo, attempt, .. } => *attempt == 0,
            _ => false,
        }
    }
}
