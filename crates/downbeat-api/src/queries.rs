//! Query strings.

use downbeat_domain::{MessageId, SessionId, TurnId};
use serde::{Deserialize, Serialize};

/// Which sessions to list, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct SessionsQuery {
    /// `true` gives only those with an open turn, all in one page.
    pub active: Option<bool>,
    /// The last session of the page before.
    pub after: Option<SessionId>,
    /// The most to return: 100 by default, and never over 1000.
    #[cfg_attr(feature = "openapi", param(format = Int64, maximum = 4294967295_u32))]
    pub limit: Option<u32>,
}

/// How much of a session to return.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct SessionQuery {
    /// `false` leaves out its turns.
    pub turns: Option<bool>,
}

/// How much of a queue to return.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct QueueQuery {
    /// `true` gives only the first 160 bytes of each prompt.
    pub brief: Option<bool>,
}

/// How to delete a session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct RemoveQuery {
    /// Whether to discard uncommitted work in its worktrees.
    pub force: Option<bool>,
}

/// Which messages to return.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct MessagesQuery {
    /// Only those of this turn.
    pub turn: Option<TurnId>,
    /// The `next` of the page before.
    pub after: Option<MessageId>,
    /// Whether to walk from the newest to the oldest.
    pub newest_first: Option<bool>,
    /// The most to return: 100 by default, and never over 1000.
    #[cfg_attr(feature = "openapi", param(format = Int64, maximum = 4294967295_u32))]
    pub limit: Option<u32>,
}

/// What to wait for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct WaitQuery {
    /// The end of this turn. By default, for the session to have nothing to run.
    pub turn: Option<TurnId>,
    /// How long to wait: 30000 by default, and never over 60000.
    #[cfg_attr(feature = "openapi", param(format = Int64, maximum = 4294967295_u32))]
    pub timeout_ms: Option<u32>,
}

/// Whose open questions to list.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct PendingQuery {
    /// Only those of this session and the sessions below it.
    pub session: Option<String>,
}

/// Which events to stream.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct EventsQuery {
    /// Only those of this session.
    pub session: Option<String>,
    /// With `session`: those of its whole tree, from the root down.
    pub tree: Option<bool>,
    /// The cursor to start after: 0 for the start, and by default the present.
    /// The header `Last-Event-ID` overrides it.
    pub after: Option<u64>,
    /// With `session`: leaves out what came before this turn of it started.
    pub from_turn: Option<TurnId>,
    /// `false` ends the stream at the present.
    pub follow: Option<bool>,
}

/// What to search for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct SearchQuery {
    /// Any text. Each of its words must start a word of the message, or a part of an identifier.
    pub q: String,
    /// The most to return: 100 by default, and never over 1000.
    #[cfg_attr(feature = "openapi", param(format = Int64, maximum = 4294967295_u32))]
    pub limit: Option<u32>,
}
