//! The one ordered log.

mod body;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::body::{Chunk, EventBody};
use crate::{SessionId, SessionKey, Timestamp, TurnId, WorkspaceId};

/// A place in the log. Cursors grow in commit order and are never reused; 0 is before the first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Cursor(pub u64);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One entry of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Event {
    /// Its place. The store assigns it at commit.
    pub cursor: Cursor,
    /// When it happened. Order comes from `cursor` alone.
    pub at: Timestamp,
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The root of the session's tree.
    pub root: SessionId,
    /// The session.
    pub session: SessionId,
    /// The turn, if it is about one.
    pub turn: Option<TurnId>,
    /// What happened.
    #[serde(flatten)]
    pub body: EventBody,
}

impl Event {
    /// An event that has no cursor yet.
    pub fn new(
        at: Timestamp,
        session: SessionKey,
        root: SessionId,
        turn: Option<TurnId>,
        body: EventBody,
    ) -> Self {
        let SessionKey { workspace, id: session } = session;
        Self { cursor: Cursor::default(), at, workspace, root, session, turn, body }
    }

    /// The key of its session.
    pub fn session_key(&self) -> SessionKey {
        SessionKey::new(&self.workspace, &self.session)
    }
}

/// A part of the store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// All of it.
    Store,
    /// One workspace.
    Workspace(WorkspaceId),
    /// This root session and every session below it.
    Tree(SessionKey),
    /// One session.
    Session(SessionKey),
}

impl Scope {
    /// Whether `event` happened here.
    pub fn covers(&self, event: &Event) -> bool {
        match self {
            Self::Store => true,
            Self::Workspace(workspace) => &event.workspace == workspace,
            Self::Tree(root) => event.workspace == root.workspace && event.root == root.id,
            Self::Session(key) => event.workspace == key.workspace && event.session == key.id,
        }
    }
}

/// A stretch of the log.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct EventPage {
    /// The events, in order.
    pub events: Vec<Event>,
    /// Where to read on from. Nothing that was asked for lies between the last event and this.
    pub cursor: Cursor,
}

impl EventPage {
    /// `events`, found by reading as far as `cursor`.
    pub fn new(events: Vec<Event>, cursor: Cursor) -> Self {
        Self { events, cursor }
    }
}
