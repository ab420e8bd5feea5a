//! The port through which people are told that they are needed.

use async_trait::async_trait;
use downbeat_domain::{
    Cursor, Event, Failure, GoalView, Interaction, Outcome, SessionId, SessionName, Timestamp,
    TurnId, WorkspaceId,
};
use serde::Serialize;

use crate::{Notify, NotifyOn};

/// Why a notification was not delivered. It is tried again a few times.
pub type NotifyError = Box<dyn std::error::Error + Send + Sync>;

/// One way to reach people, such as a webhook.
///
/// Each notifier has its own place in the log, so a broken one holds up no other.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Notifier: Send + Sync {
    /// A word that names it in the log.
    fn name(&self) -> &'static str;

    /// Whether `settings` give it somewhere to send to.
    fn is_configured(&self, settings: &Notify) -> bool;

    /// Delivers one notification. A receiver tells a repeat by its cursor.
    async fn send(&self, settings: &Notify, notification: &Notification)
    -> Result<(), NotifyError>;

    /// The cursor that was last saved, if there is one.
    async fn saved_cursor(&self) -> Option<Cursor>;

    /// Keeps `cursor` for after a restart. All that comes up to it has been dealt with.
    async fn save_cursor(&self, cursor: Cursor) -> Result<(), NotifyError>;
}

/// What a receiver gets.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Notification {
    /// What it is about.
    #[serde(rename = "type")]
    pub kind: NotifyOn,
    /// The cursor of the event that caused it.
    pub cursor: Cursor,
    /// When that happened.
    pub at: Timestamp,
    /// The session's workspace.
    pub workspace: WorkspaceId,
    /// The session.
    pub session: SessionId,
    /// The session's name.
    pub session_name: SessionName,
    /// The turn.
    pub turn: Option<TurnId>,
    /// One line for a person.
    pub text: String,
    /// The question that waits.
    pub interaction: Option<Interaction>,
    /// How the turn ended.
    pub outcome: Option<Outcome>,
    /// Why the turn failed.
    pub error: Option<Failure>,
    /// The goal that has paused or ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<GoalView>,
}

impl Notification {
    /// A notification about `event` that says `text`.
    pub fn new(kind: NotifyOn, event: &Event, session_name: SessionName, text: String) -> Self {
        Self {
            kind,
            cursor: event.cursor,
            at: event.at,
            workspace: event.workspace.clone(),
            session: event.session.clone(),
            session_name,
            turn: event.turn.clone(),
            text,
            interaction: None,
            outcome: None,
            error: None,
            goal: None,
        }
    }
}
