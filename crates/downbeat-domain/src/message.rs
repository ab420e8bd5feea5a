//! The items of a transcript. Their text is not here: it lives in the log, as chunks.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::revision::Revisions;
use crate::{
    MessageId, ReadRows, Result, SessionId, SessionKey, Timestamp, TurnId, WorkspaceId, limits,
};

/// Who a message is from.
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
pub enum Role {
    /// The person or program that sent the prompt.
    User,
    /// The agent.
    Assistant,
    /// Downbeat.
    System,
}

/// What a message is.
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
pub enum MessageKind {
    /// A prompt, or part of an answer.
    Text,
    /// The agent's reasoning.
    Thought,
    /// A use of a tool. Its text is the tool's output.
    ToolCall,
    /// The agent's list of steps.
    Plan,
    /// Something that the reader should know about the turn.
    Notice,
    /// What a consult or a delegate brought back.
    CollaborationResult,
}

/// Whether more of a message may come, and if not, how it ended.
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
pub enum MessageStatus {
    /// More may come.
    Open,
    /// It is whole.
    Completed,
    /// The agent said that it failed, or it is the result of a child that failed.
    Failed,
    /// Its turn ended first.
    Aborted,
}

/// One item of a transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Message {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The session.
    pub session: SessionId,
    /// The turn.
    pub turn: TurnId,
    /// The id, unique in the session.
    pub id: MessageId,
    /// Who it is from.
    pub role: Role,
    /// What it is.
    pub kind: MessageKind,
    /// Whether more may come.
    pub status: MessageStatus,
    /// Whether any of it arrived after its turn had settled.
    #[serde(default)]
    pub late: bool,
    /// When it first appeared.
    pub created_at: Timestamp,
    /// The call, for a `tool_call`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolCall>,
    /// The steps, for a `plan`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plan: Vec<PlanEntry>,
    /// How its versions are kept, once it has more than one. A view leaves this out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Option<Object>))]
    pub(crate) revisions: Option<Box<Revisions>>,
}

impl Message {
    /// The key of its session.
    pub fn session_key(&self) -> SessionKey {
        SessionKey::new(&self.workspace, &self.session)
    }

    /// What a search looks at: the start of its text, after what its tool call is called.
    pub fn search_text(&self, rows: &dyn ReadRows) -> Result<String> {
        let mut text = self.text(rows, limits::SEARCHED_BYTES)?;
        if let Some(tool) = &self.tool {
            text = format!("{}\n{text}", tool.label());
        }
        crate::text::cut(&mut text, limits::SEARCHED_BYTES);
        Ok(text)
    }

    /// The id of the message that holds the prompt of `turn`.
    pub(crate) fn prompt_id(turn: &TurnId) -> MessageId {
        MessageId::labeled("prompt", turn)
    }

    /// Whether it is part of what the agent answered.
    pub(crate) fn is_answer(&self) -> bool {
        (self.role, self.kind) == (Role::Assistant, MessageKind::Text)
    }

    /// Whether it is answer text that the agent took back, as after a stream that broke off.
    pub fn is_retracted(&self) -> bool {
        self.is_answer() && self.status == MessageStatus::Failed
    }
}

/// What kind of thing a tool does.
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
pub enum ToolKind {
    /// Reads files.
    Read,
    /// Searches files.
    Search,
    /// Writes files.
    Edit,
    /// Deletes files.
    Delete,
    /// Moves files.
    Move,
    /// Runs a command.
    Execute,
    /// Fetches from the network.
    Fetch,
    /// Only reasons.
    Think,
    /// Changes the agent's mode.
    SwitchMode,
    /// Anything else.
    #[serde(other)]
    Other,
}

/// A use of a tool. In an update, an absent or empty field keeps what was there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ToolCall {
    /// The agent's id for the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The tool's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The agent's one-line description.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What kind of thing it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ToolKind>,
    /// The exact shell command, if it runs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The files that it touches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The changes that it makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diffs: Vec<Diff>,
    /// The tool's input, as the agent gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// The status that its command exited with, if the agent tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Whether it asked for permission, and was denied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub denied: bool,
}

impl ToolCall {
    /// The name of a call that stands for a message to or from a sub-agent. Its output is the text.
    pub const SUBAGENT_MESSAGE: &str = "subagent_message";

    /// Whether it is a message to or from a sub-agent.
    pub fn is_subagent_message(&self) -> bool {
        self.name.as_deref() == Some(Self::SUBAGENT_MESSAGE)
    }

    /// This call, with the fields that `newer` mentions replaced.
    #[must_use]
    pub fn updated(self, newer: Self) -> Self {
        Self {
            call: newer.call.or(self.call),
            name: newer.name.or(self.name),
            title: newer.title.or(self.title),
            kind: newer.kind.or(self.kind),
            command: newer.command.or(self.command),
            paths: if newer.paths.is_empty() { self.paths } else { newer.paths },
            diffs: if newer.diffs.is_empty() { self.diffs } else { newer.diffs },
            input: newer.input.or(self.input),
            exit_code: newer.exit_code.or(self.exit_code),
            denied: newer.denied || self.denied,
        }
    }

    /// This call without the fields that can be large.
    pub(crate) fn outline(&self) -> Self {
        let Self { call, name, title, kind, command, paths, exit_code, denied, diffs: _, input: _ } =
            self;
        Self {
            call: call.clone(),
            name: name.clone(),
            title: title.clone(),
            kind: *kind,
            command: command.clone(),
            paths: paths.clone(),
            exit_code: *exit_code,
            denied: *denied,
            ..Self::default()
        }
    }

    /// The most exact short description there is: the command, the title or the name.
    pub fn label(&self) -> &str {
        self.command.as_deref().or(self.title.as_deref()).or(self.name.as_deref()).unwrap_or("tool")
    }
}

/// A change to one file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Diff {
    /// The file.
    pub path: String,
    /// The text that is replaced; none for a new file.
    pub old_text: Option<String>,
    /// The text that replaces it.
    pub new_text: String,
}

impl Diff {
    /// The change of `old_text` to `new_text` in `path`.
    pub fn new(path: String, old_text: Option<String>, new_text: String) -> Self {
        Self { path, old_text, new_text }
    }
}

/// One step of a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PlanEntry {
    /// What is to be done.
    pub text: String,
    /// How far it has got.
    pub status: PlanEntryStatus,
}

impl PlanEntry {
    /// The step `text`.
    pub fn new(text: String, status: PlanEntryStatus) -> Self {
        Self { text, status }
    }
}

/// How far a step of a plan has got.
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
pub enum PlanEntryStatus {
    /// Not begun.
    Pending,
    /// Being worked on.
    InProgress,
    /// Done.
    Completed,
}

/// Creates a message or adds to it. What it does not mention stays as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MessageUpdate {
    /// The message.
    pub id: MessageId,
    /// Who it is from. This never changes.
    pub role: Role,
    /// What it is. This never changes.
    pub kind: MessageKind,
    /// Its new status. A new message with none is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<MessageStatus>,
    /// Text to append.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Fields of the tool call to replace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Box<ToolCall>>,
    /// Whether `text` is all of a tool call's output, in place of what it had.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces_text: bool,
    /// The plan's steps, all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Vec<PlanEntry>>,
}

impl MessageUpdate {
    /// An update that only makes sure that the message exists.
    pub fn new(id: MessageId, role: Role, kind: MessageKind) -> Self {
        Self {
            id,
            role,
            kind,
            status: None,
            text: String::new(),
            replaces_text: false,
            tool: None,
            plan: None,
        }
    }

    /// Also appends `text`.
    #[must_use]
    pub fn appending(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Also makes `output` all of a tool call's output, in place of what it had.
    #[must_use]
    pub fn replacing(self, output: impl Into<String>) -> Self {
        Self { text: output.into(), replaces_text: true, ..self }
    }

    /// Also sets the status.
    #[must_use]
    pub fn with_status(self, status: MessageStatus) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Also updates the tool call.
    #[must_use]
    pub fn with_tool(self, tool: ToolCall) -> Self {
        Self { tool: Some(Box::new(tool)), ..self }
    }

    /// Also replaces the plan's steps.
    #[must_use]
    pub fn with_plan(self, plan: Vec<PlanEntry>) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Whether it does nothing but append text.
    #[doc(hidden)]
    pub fn only_appends(&self) -> bool {
        self.status.is_none() && self.tool.is_none() && self.plan.is_none() && !self.replaces_text
    }

    /// Whether this and `next` do nothing but append to the same message.
    pub(crate) fn joins(&self, next: &Self) -> bool {
        let same_message = (&self.id, self.role, self.kind) == (&next.id, next.role, next.kind);
        same_message && self.only_appends() && next.only_appends()
    }
}
