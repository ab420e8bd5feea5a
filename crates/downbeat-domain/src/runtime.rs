//! The record of one agent process.

use serde::{Deserialize, Serialize};

use crate::{ConversationStart, Failure, RuntimeId, SessionKey, TurnId};

/// The host's link to one agent process. It is stored before the process is started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Runtime {
    /// The id, unique in the store.
    pub id: RuntimeId,
    /// The session that it serves.
    pub session: SessionKey,
    /// How far it has got.
    pub state: RuntimeState,
    /// The conversation that it was started with.
    pub context: ConversationStart,
    /// The turn that it was started for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub started_for: Option<TurnId>,
    /// Whether its agent has taken a prompt, and so knows the session's history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub prompted: bool,
    /// Whether its agent has work in the background, and so is not idle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_background_work: bool,
    /// The turn that its agent began by itself and that the rules refused, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refused_turn: Option<TurnId>,
    /// The number of the last report that was committed.
    pub applied: u64,
}

/// How far an agent process has got. It only moves down this list.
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
#[non_exhaustive]
pub enum RuntimeState {
    /// It may or may not have been started.
    Starting,
    /// It takes prompts.
    Ready,
    /// It takes no more prompts, and is to be stopped.
    Retiring,
    /// It is dead, and all that it reported is committed.
    Ended,
}

/// How the host learned that an agent process is dead.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum ExitCause {
    /// The runtime saw its agent end, for this cause.
    Exited(Failure),
    /// The host stopped it.
    Stopped,
    /// The runtime itself died, and did not report the end of its agent.
    Vanished,
    /// It was dead when the host started. Its turns are left to [`crate::Tx::settle_if_stale`].
    FoundDead,
}
