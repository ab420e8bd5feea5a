//! Turns: one prompt and the work that it causes.
//!
//! ```text
//!  ┌─────────────────── its own work ───────────────────┐
//!  │ Submitted ──▶ Running ◀──▶ Waiting ──▶ Settling    │── ends, a child is open ──▶ Held
//!  │     (a step to the right may skip any between)     │                              ▼
//!  └────────────────────────────────────────────────────┘── ends, none is open ───▶ Settled
//! ```
//!
//! | From | When | To |
//! |---|---|---|
//! | | Its prompt is [submitted](crate::Tx::submit), and is next in the queue | `Submitted` |
//! | | The agent [begins work by itself](crate::Report::AgentTurnStarted) | `Running` |
//! | `Submitted` | The agent has the prompt | `Running` |
//! | `Submitted`, `Running` | The agent asks something that a person must answer | `Waiting` |
//! | `Waiting` | The last pending question is answered or withdrawn | `Running` |
//! | `Submitted`, `Running`, `Waiting` | The agent reports that it has stopped, and no child is open | `Settling` |
//! | Any of those four | Its own work ends, and a child is still open | `Held` |
//! | Any of those four | Its own work ends, and no child is open | `Settled` |
//! | `Held` | Its last child settles | `Settled` |
//!
//! A turn's own work ends when the agent [reports](crate::Report::Ended) that, when the agent's
//! process ends, when its delivery fails, or when a cancel of it completes. `Settled` is final,
//! and has the turn's [`Outcome`]. Clients see a [`Phase`], in which `Held` shows as `waiting`.
//!
//! # Example
//!
//! ```
#![doc = include_str!("../doctest_setup.txt")]
//! assert_eq!(tx.read().turn(&turn)?.state, TurnState::Submitted);
//!
//! let ended = |outcome: Outcome| Report::Ended { turn: turn.to_ref(), result: outcome.into() };
//! assert!(tx.apply_report(&session, &ended(Outcome::Completed))?);
//!
//! // It has settled, so a second ending changes nothing.
//! assert!(!tx.apply_report(&session, &ended(Outcome::Failed))?);
//! assert_eq!(tx.read().turn(&turn)?.outcome(), Some(Outcome::Completed));
//! # Ok(()) }) }
//! ```

mod origin;
mod state;

use serde::{Deserialize, Serialize};

pub use self::origin::TurnOrigin;
pub use self::state::{Outcome, Phase, TurnResult, TurnState};
use crate::changes::TurnFiles;
use crate::{
    ForkPoint, MessageId, OperationId, SessionId, SessionKey, Timestamp, TurnId, TurnKey, TurnRef,
    Usage, WorkspaceId,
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
    /// Its number in the session. A turn of format 1 has none, so ask `Reader::turn_number`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) number: Option<u32>,
    /// What started it.
    #[serde(default, skip_serializing_if = "TurnOrigin::is_user")]
    pub origin: TurnOrigin,
    /// The turn that its session is a child of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<TurnRef>,
    /// The goal or budget that it counts against, by the id of that one's first turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<TurnId>,
    /// Whether that goal has a check, which runs after this turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_round: bool,
    /// The timer that cancels it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeout: Option<OperationId>,
    /// If it has no prompt, the last turn before it that had one, whose permissions it keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) earlier_prompt: Option<TurnId>,
    /// How far it has got.
    pub state: TurnState,
    /// Whether its prompt may have left the host.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dispatched: bool,
    /// Whether an agent is known to have received its prompt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub taken: bool,
    /// Whether it ran in the agent's plan mode, or holds a plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub planned: bool,
    /// Whether one of its requests was denied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub denied: bool,
    /// Whether some of what its agent reported was lost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_gap: bool,
    /// Every cancel that has targeted it, open or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cancels: Vec<OperationId>,
    /// Its last assistant text message before it settled: the final answer, once it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<MessageId>,
    /// The agent's id for the conversation that it moved to during this turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) moved_to: Option<String>,
    /// Whether the agent left all earlier turns behind in this one, as after `/clear`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cleared: bool,
    /// Where it ends in the agent's own history, if the agent can fork there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork_point: Option<ForkPoint>,
    /// What it has used.
    #[serde(default)]
    pub usage: Usage,
    /// What it did to its folder.
    #[serde(default, skip_serializing_if = "TurnFiles::is_blank")]
    pub files: TurnFiles,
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

    /// A reference to it, which leaves out the workspace.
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
