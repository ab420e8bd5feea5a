//! A turn: one prompt and the work it causes.

mod state;

use serde::{Deserialize, Serialize};

pub use self::state::{Outcome, Phase, TurnResult, TurnState};
use crate::{
    MessageId, OperationId, SessionId, SessionKey, Timestamp, TurnId, TurnKey, TurnRef, Usage,
    WorkspaceId,
};

/// One prompt and the work it causes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Turn {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The session.
    pub session: SessionId,
    /// The id, unique in the session.
    pub id: TurnId,
    /// The turn that its session is a child of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<TurnRef>,
    /// How far it has got.
    #[doc(hidden)]
    pub state: TurnState,
    /// Whether its prompt may have left the host.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub dispatched: bool,
    /// Whether an agent is known to have taken it up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub taken: bool,
    /// Whether it ran in the agent's plan mode, or holds a plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub planned: bool,
    /// Whether one of its requests was denied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub denied: bool,
    /// Every cancel that has targeted it, open or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub cancels: Vec<OperationId>,
    /// Its last assistant text message before it settled: the final answer, once it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<MessageId>,
    /// What it has used.
    #[serde(default)]
    pub usage: Usage,
    /// When it was opened.
    pub created_at: Timestamp,
    /// When it settled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settled_at: Option<Timestamp>,
}

impl Turn {
    /// Its key.
    pub fn key(&self) -> TurnKey {
        SessionKey::new(&self.workspace, &self.session).turn(&self.id)
    }

    /// This turn as named from inside its workspace.
    pub fn to_ref(&self) -> TurnRef {
        TurnRef { session: self.session.clone(), turn: self.id.clone() }
    }

    /// Its phase.
    pub fn phase(&self) -> Phase {
        self.state.phase()
    }

    /// Whether it has yet to settle.
    pub fn is_open(&self) -> bool {
        self.phase() != Phase::Settled
    }

    /// Whether its own work is over: it has settled, or only waits for its children.
    pub fn has_ended(&self) -> bool {
        matches!(self.state, TurnState::Held(_) | TurnState::Settled(_))
    }

    /// How it ended, once it has settled.
    pub fn result(&self) -> Option<&TurnResult> {
        match &self.state {
            TurnState::Settled(result) => Some(result),
            _ => None,
        }
    }

    /// Its outcome, once it has settled.
    pub fn outcome(&self) -> Option<Outcome> {
        self.result().map(|result| result.outcome)
    }

    /// Whether it is certain that no agent has been sent its prompt.
    pub(crate) fn is_unsent(&self) -> bool {
        self.state == TurnState::Submitted && !self.dispatched
    }

    pub(crate) fn is_held(&self) -> bool {
        matches!(self.state, TurnState::Held(_))
    }
}
