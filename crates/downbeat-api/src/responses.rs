//! Response bodies.

use downbeat_domain::{
    CollaborationKind, CollaborationStatus, Cursor, Failure, SessionId, SessionName, SessionView,
    Timestamp, TurnView,
};
use serde::{Deserialize, Serialize};

/// The body of every error.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ErrorBody {
    /// The error.
    pub error: ErrorDetail,
}

/// An error.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ErrorDetail {
    /// What to match on, such as `not_found`.
    pub code: String,
    /// The cause and what to do next, for a person.
    pub message: String,
}

impl ErrorBody {
    /// The error `code`, explained by `message`.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { error: ErrorDetail { code: code.into(), message: message.into() } }
    }
}

/// A turn that is on disk, with what it takes to follow it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Accepted {
    /// The turn.
    #[serde(flatten)]
    pub turn: TurnView,
    /// Its session's name.
    pub session_name: SessionName,
    /// A cursor that all of its events come after.
    pub after: Cursor,
}

impl Accepted {
    /// `turn`, of the session `session_name`, whose events all come after `after`.
    pub fn new(turn: TurnView, session_name: SessionName, after: Cursor) -> Self {
        Self { turn, session_name, after }
    }
}

/// Where a cancel stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CancelState {
    /// No turn was named, and none was open.
    NothingRunning,
    /// The turn had settled before.
    AlreadySettled,
    /// The prompt was still queued, and is removed.
    Removed,
    /// The cancel is on disk, and goes on.
    InProgress,
    /// The turn has settled, though not always as `canceled`.
    Settled,
    /// The cancel was given up, and the turn goes on.
    Failed,
}

/// What came of a cancel.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CancelResponse {
    /// Where it stands.
    pub status: CancelState,
    /// The turn.
    pub turn: Option<TurnView>,
    /// Why the cancel failed.
    pub error: Option<Failure>,
    /// How many prompts are paused in the session's queue.
    pub paused: usize,
}

impl CancelResponse {
    /// A cancel that stands at `status`, with no turn, error or paused prompt.
    pub fn new(status: CancelState) -> Self {
        Self { status, turn: None, error: None, paused: 0 }
    }
}

/// What a wait found.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Waited {
    /// `false` if the time ran out first.
    pub done: bool,
    /// Once done: the turn waited for, or the session's last if it has one.
    pub turn: Option<TurnView>,
    /// Once done, if no turn was named: the goal that was the session's latest work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<downbeat_domain::GoalView>,
}

impl Waited {
    /// A wait that is `done`, or whose time ran out.
    pub fn new(done: bool, turn: Option<TurnView>) -> Self {
        Self { done, turn, goal: None }
    }
}

/// What was done to a queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct QueueChange {
    /// How many prompts were resumed or dropped.
    pub count: usize,
}

impl QueueChange {
    /// A change to `count` prompts.
    pub fn new(count: usize) -> Self {
        Self { count }
    }
}

/// What was deleted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Removed {
    /// The session and those below it.
    pub removed: Vec<SessionId>,
    /// The branches of their worktrees that were kept, because they hold unmerged commits.
    pub kept_branches: Vec<String>,
    /// The worktrees that were kept, because another session works in them.
    pub kept_worktrees: Vec<String>,
    /// The name that the session had, if it was moved to the trash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<downbeat_domain::SessionName>,
    /// When the trash will purge it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<downbeat_domain::Timestamp>,
}

impl Removed {
    /// The deletion of the sessions `removed`, with nothing kept.
    pub fn new(removed: Vec<SessionId>) -> Self {
        Self { removed, ..Self::default() }
    }
}

/// A collaboration that is on disk.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CollaborateResponse {
    /// What the new session is for.
    pub kind: CollaborationKind,
    /// How far it has got.
    pub status: CollaborationStatus,
    /// The new session, without its turns.
    pub session: SessionView,
    /// Its first turn. A fork with no prompt has none.
    pub turn: Option<Accepted>,
}

impl CollaborateResponse {
    /// A collaboration whose new session has no turn.
    pub fn new(kind: CollaborationKind, status: CollaborationStatus, session: SessionView) -> Self {
        Self { kind, status, session, turn: None }
    }
}

/// A running daemon.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DaemonInfo {
    /// Always `true`.
    pub running: bool,
    /// Its process id.
    pub pid: u32,
    /// Its version.
    pub version: String,
    /// When its program file was written, which tells apart builds of one version.
    pub built_at: Timestamp,
    /// When it started.
    pub started_at: Timestamp,
    /// Its store, without any password.
    pub store: String,
    /// The TCP addresses that it listens on.
    pub listening: Vec<String>,
    /// What is wrong with its store, if anything is known to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_fault: Option<downbeat_domain::StoreFault>,
}

impl DaemonInfo {
    /// A daemon that listens on no TCP address.
    pub fn new(
        pid: u32,
        version: String,
        built_at: Timestamp,
        started_at: Timestamp,
        store: String,
    ) -> Self {
        Self {
            running: true,
            pid,
            version,
            built_at,
            started_at,
            store,
            listening: Vec::new(),
            store_fault: None,
        }
    }
}

/// An open TCP port.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Listening {
    /// The address that is bound.
    pub address: String,
}

impl Listening {
    /// The port that is bound at `address`.
    pub fn new(address: String) -> Self {
        Self { address }
    }
}

/// A stand-in for the token, to hand to a browser.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Ticket {
    /// It signs in one browser, within two minutes, and does nothing else.
    pub ticket: String,
}

impl Ticket {
    /// Wraps the text of a ticket.
    pub fn new(ticket: String) -> Self {
        Self { ticket }
    }
}
