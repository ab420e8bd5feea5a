//! What clients are shown. These are the JSON objects of the command line and the HTTP API.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    ChildKind, CollaborationKind, Cursor, Failure, Message, MessageId, MessageKind, NodeId,
    NodeStatus, Outcome, Phase, Policy, Role, SessionId, SessionName, Timestamp, TurnId,
    TurnOrigin, TurnResult, Usage, WorkspaceId, Worktree,
};

/// What a session is doing.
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
pub enum SessionStatus {
    /// It has no open turn, and no check is running.
    Idle,
    /// Its agent is working or about to, or its goal runs a check or waits for a usage limit.
    Running,
    /// Its turn waits for an answer, or for its children.
    Waiting,
    /// It was closed. A new prompt reopens it.
    Closed,
}

/// A session as clients see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SessionView {
    /// The id.
    pub id: SessionId,
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The name.
    pub name: SessionName,
    /// Its agent's name.
    pub agent: String,
    /// The folder that the agent works in.
    pub cwd: String,
    /// The git worktree that was made for it.
    pub worktree: Option<Worktree>,
    /// What it is doing.
    pub status: SessionStatus,
    /// Whether its open turn is being canceled.
    pub stopping: bool,
    /// The node that runs its agent, where several share the store.
    pub node: Option<NodeId>,
    /// Whether that node is heard from. If it is not, this is only the last that is known.
    pub node_status: Option<NodeStatus>,
    /// The root of its tree.
    pub root: SessionId,
    /// The session that it is a child of.
    pub parent: Option<SessionId>,
    /// The turn that it is a child of.
    pub parent_turn: Option<TurnId>,
    /// Who runs it, if it is a child.
    pub child_kind: Option<ChildKind>,
    /// The kind of collaboration that made it.
    pub collaboration: Option<CollaborationKind>,
    /// The session that this collaboration came from.
    pub source: Option<SessionId>,
    /// Its children, oldest first.
    pub children: Vec<SessionId>,
    /// What happens to an approval that no rule decides.
    pub approve: Policy,
    /// Whether it may only read.
    pub read_only: bool,
    /// The sandbox that its agent runs in. With no agent running, the one that the next must have.
    #[serde(default)]
    pub sandbox: crate::SandboxLevel,
    /// What enforces that sandbox, once an agent has been started in it.
    #[serde(default)]
    pub sandbox_mechanism: Option<crate::SandboxMechanism>,
    /// The mode that the user chose.
    pub mode: Option<String>,
    /// The model that the user chose.
    pub model: Option<String>,
    /// The options that the user chose, or that the agent changed since.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
    /// What its agent calls the conversation.
    pub title: Option<String>,
    /// The first line of its first prompt.
    #[serde(default)]
    pub task: Option<String>,
    /// The modes that its agent offers.
    pub modes: Vec<String>,
    /// The one of them that it asks in when none is chosen.
    pub default_mode: Option<String>,
    /// The mode of its open turn, or else of its next. Null if that is left to the agent's runtime.
    #[serde(default)]
    pub mode_in_force: Option<String>,
    /// Whether its latest turn has left a plan that nobody has approved or rejected.
    #[serde(default)]
    pub plan_ready: bool,
    /// The agent's own id for the conversation.
    #[serde(default)]
    pub agent_session: Option<String>,
    /// The shell command that continues the conversation in the agent's own program.
    #[serde(default)]
    pub resume_command: Option<String>,
    /// Whether it has an agent process at present.
    pub agent_running: bool,
    /// Whether its agent takes a message into a turn that is running.
    #[serde(default)]
    pub can_steer: bool,
    /// Its open turn.
    pub active_turn: Option<TurnId>,
    /// Its latest turn.
    pub last_turn: Option<TurnId>,
    /// When that turn was opened.
    pub last_started_at: Option<Timestamp>,
    /// When that turn settled.
    pub last_settled_at: Option<Timestamp>,
    /// That turn's outcome.
    pub last_outcome: Option<Outcome>,
    /// That turn's error.
    pub last_error: Option<Failure>,
    /// How much that turn changed, unless that is unknown or undone.
    pub last_changes: Option<crate::Changes>,
    /// Its latest turn that went wrong, if later turns have followed it.
    #[serde(default)]
    pub earlier_failure: Option<EarlierFailure>,
    /// Whether it has an undo or a rewind that a redo can take back.
    #[serde(default)]
    pub can_redo: bool,
    /// Whether its work is being landed.
    #[serde(default)]
    pub landing: bool,
    /// Its latest goal or budget.
    #[serde(default)]
    pub goal: Option<crate::GoalView>,
    /// The race that it is an entrant of.
    #[serde(default)]
    pub race: Option<crate::race::RaceSummary>,
    /// What its first held prompt waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<crate::Hold>,
    /// The schedule that last sent it a prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<crate::ScheduleName>,
    /// How many of its own questions wait for an answer.
    pub pending: usize,
    /// How many prompts wait in its queue.
    pub queued: usize,
    /// How many of those are paused.
    pub paused: usize,
    /// What its own turns have used.
    pub usage: Usage,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it last took a prompt, or a turn of it began or ended.
    pub updated_at: Timestamp,
    /// When anything last happened in it.
    pub last_event_at: Timestamp,
    /// The place in the log that this reflects. The events after it give the current state.
    pub cursor: Cursor,
    /// Its turns, oldest first, and then its queue. Lists leave this out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<Vec<TurnView>>,
}

/// A turn that failed or was interrupted, and is no longer its session's last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct EarlierFailure {
    /// The turn.
    pub turn: TurnId,
    /// Its number in the session.
    pub number: u32,
    /// `failed` or `interrupted`; any other means that its goal gave up after it.
    pub outcome: Outcome,
    /// What went wrong.
    pub error: Option<Failure>,
}

/// Such as `turn 2 failed`.
impl std::fmt::Display for EarlierFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.outcome {
            Outcome::Failed | Outcome::Interrupted => {
                write!(f, "turn {} {}", self.number, self.outcome)
            }
            _ => write!(f, "a goal gave up at turn {}", self.number),
        }
    }
}

/// How far a prompt has got.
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
pub enum TurnPhase {
    /// It waits in the queue, and is no turn yet.
    Queued,
    /// It was taken out of the queue, and will never run.
    Removed,
    /// It is stored, and not yet taken by the agent.
    Submitted,
    /// The agent is working.
    Running,
    /// It waits for an answer, or for its children.
    Waiting,
    /// The agent has stopped, and its last output is being stored.
    Settling,
    /// It has an outcome, for good.
    Settled,
}

impl From<Phase> for TurnPhase {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Submitted => Self::Submitted,
            Phase::Running => Self::Running,
            Phase::Waiting => Self::Waiting,
            Phase::Settling => Self::Settling,
            Phase::Settled => Self::Settled,
        }
    }
}

/// A turn, or a queued prompt, as clients see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TurnView {
    /// The id.
    pub id: TurnId,
    /// Its number in the session; 1 is the first. A waiting prompt has the number that it gets if
    /// the queue runs as it stands, and a removed one has none.
    pub number: Option<u32>,
    /// What started it.
    #[serde(default)]
    pub origin: TurnOrigin,
    /// The goal or budget that it begins or counts against, by the id of that one's first turn.
    #[serde(default)]
    pub goal_id: Option<TurnId>,
    /// The time or the session that its prompt waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<crate::Hold>,
    /// The session.
    pub session: SessionId,
    /// What was asked.
    pub prompt: String,
    /// How far it has got.
    pub phase: TurnPhase,
    /// How it ended.
    pub outcome: Option<Outcome>,
    /// What went wrong. Any outcome may have an error.
    pub error: Option<Failure>,
    /// Why the agent stopped, in its own word.
    pub stop_reason: Option<String>,
    /// All of the agent's answer so far.
    pub text: String,
    /// Whether `prompt` or `text` was cut for size. The log holds the whole.
    pub truncated: bool,
    /// Whether it waits until the queue is resumed.
    pub paused: bool,
    /// Whether its agent has finished, and it only waits for its children.
    pub held: bool,
    /// Whether it is being canceled.
    pub stopping: bool,
    /// Whether it is open on a node that has gone silent, so that it may have moved on since.
    pub unreachable: bool,
    /// Whether it ran in plan mode, or holds a plan.
    pub planned: bool,
    /// What it has used.
    pub usage: Usage,
    /// How much it changed in its folder, with its children.
    pub changes: Option<crate::Changes>,
    /// Why `changes` is null.
    pub changes_error: Option<String>,
    /// Whether all those changes are undone.
    #[serde(default)]
    pub undone: bool,
    /// Whether the conversation has been taken back to before it.
    #[serde(default)]
    pub rewound: bool,
    /// When it was opened, or queued.
    pub created_at: Timestamp,
    /// When it settled.
    pub settled_at: Option<Timestamp>,
}

/// A message with its text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct MessageView {
    /// The message.
    #[serde(flatten)]
    pub message: Message,
    /// Its chunks, joined. For a tool call whose output was replaced, only the last version.
    pub text: String,
    /// Whether `text` was cut for size. The log holds the whole.
    pub truncated: bool,
}

/// How a turn ended, without its text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TurnEnd {
    /// The turn.
    pub id: TurnId,
    /// Its number in the session; 1 is the first.
    pub number: Option<u32>,
    /// Its outcome and its error.
    #[serde(flatten)]
    pub result: TurnResult,
    /// Whether it ran in plan mode, or holds a plan.
    pub planned: bool,
    /// What it has used.
    pub usage: Usage,
    /// When it was opened.
    pub created_at: Timestamp,
    /// When it settled.
    pub settled_at: Option<Timestamp>,
    /// How much it changed in its folder, once that is known.
    pub changes: Option<crate::Changes>,
    /// Why a snapshot of it failed.
    pub changes_error: Option<String>,
    /// Whether all its changes are undone.
    #[serde(default)]
    pub undone: bool,
    /// Whether the conversation has been taken back to before it.
    #[serde(default)]
    pub rewound: bool,
}

/// A stretch of a transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct MessagePage {
    /// The messages, in the order asked for.
    pub messages: Vec<MessageView>,
    /// The ends of their turns, for those that have settled.
    #[serde(default)]
    pub ends: Vec<TurnEnd>,
    /// The message to go on from, if there are more.
    pub next: Option<MessageId>,
    /// The place in the log that this reflects.
    pub cursor: Cursor,
}

/// A message that a search found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SearchHit {
    /// Its session.
    pub session: SessionId,
    /// That session's name.
    pub session_name: SessionName,
    /// Its turn.
    pub turn: TurnId,
    /// The message.
    pub message: MessageId,
    /// Who it is from.
    pub role: Role,
    /// What it is.
    pub kind: MessageKind,
    /// When it first appeared.
    pub at: Timestamp,
    /// One line around the match.
    pub snippet: String,
}
