//! Prompts: what was sent, and where each stands in its session's queue.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::hold::HoldState;
use crate::{
    ClientRequestId, GoalSpec, Hold, OperationId, OptionValues, Permissions, Policy,
    QuestionPolicy, Result, Rule, SandboxLevel, ScheduleName, SessionId, SessionKey, Timestamp,
    TurnId, TurnKey, TurnOrigin, WorkspaceId, limits,
};

/// What a prompt says. Its text can be edited until its turn starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct PromptContent {
    /// The text.
    pub text: String,
    /// The files that go with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl PromptContent {
    /// A prompt that is only `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), attachments: Vec::new() }
    }

    /// The slash command that it is, if it starts with one.
    pub fn command(&self) -> Option<SlashCommand<'_>> {
        slash_command(&self.text)
    }

    pub(crate) fn digest(&self) -> String {
        let files = self.attachments.iter().flat_map(|file| [&file.path, &file.data]);
        crate::id::digest([&self.text].into_iter().chain(files).map(String::as_str))
    }

    /// Refuses a prompt that is empty or too large.
    pub fn check(&self) -> Result<()> {
        if self.text.trim().is_empty() {
            refuse!(InvalidArgument, "the prompt is empty; say what the agent should do");
        }
        if self.text.len() > limits::PROMPT_BYTES {
            let limit = limits::PROMPT_BYTES >> 20;
            refuse!(LimitExceeded, "the prompt is over {limit} MiB; name a file in it instead");
        }
        let attached: usize = self.attachments.iter().map(Attachment::size).sum();
        if attached > limits::ATTACHMENT_BYTES {
            let limit = limits::ATTACHMENT_BYTES >> 20;
            refuse!(LimitExceeded, "the attachments are over {limit} MiB; send fewer or smaller");
        }
        Ok(())
    }
}

/// A prompt such as `/model sonnet`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlashCommand<'a> {
    /// The name, without the slash.
    pub name: &'a str,
    /// What follows the name.
    pub arguments: &'a str,
}

/// This goes by its form alone, since agents take commands that they do not list, such as `/clear`.
pub(crate) fn slash_command(text: &str) -> Option<SlashCommand<'_>> {
    let command = text.trim().strip_prefix('/')?;
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    let is_in_name = |letter: char| letter.is_alphanumeric() || "-_:.$".contains(letter);
    let is_name = (1..=limits::ID_BYTES).contains(&name.len()) && name.chars().all(is_in_name);
    is_name.then_some(SlashCommand { name, arguments: arguments.trim_start() })
}

/// A file sent with a prompt, as it was at that moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Attachment {
    /// Where the file was, or just its name.
    pub path: String,
    /// Such as `image/png`.
    pub media_type: String,
    /// How `data` is written.
    pub encoding: Encoding,
    /// The file's content.
    pub data: String,
}

impl Attachment {
    /// The file at `path`.
    pub fn new(path: String, media_type: String, encoding: Encoding, data: String) -> Self {
        Self { path, media_type, encoding, data }
    }

    /// The file's size in bytes, which is less than that of its Base64.
    pub fn size(&self) -> usize {
        match self.encoding {
            Encoding::Text => self.data.len(),
            Encoding::Base64 => {
                let padding = self.data.bytes().rev().take(2).filter(|&byte| byte == b'=').count();
                (self.data.len() - padding) * 3 / 4
            }
        }
    }
}

/// How the content of an attachment is written.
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
pub enum Encoding {
    /// As it is.
    Text,
    /// In standard Base64.
    Base64,
}

/// Where a prompt stands.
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
pub enum PromptState {
    /// It starts when those ahead of it have settled.
    Queued,
    /// It waits until the queue is resumed.
    Paused,
    /// It has become a turn.
    Started,
    /// It was taken out of the queue, and will never run.
    Removed,
}

/// A prompt that the store has accepted, without its content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prompt {
    /// The workspace.
    pub workspace: WorkspaceId,
    /// The session.
    pub session: SessionId,
    /// The id that its turn has, or will have.
    pub turn: TurnId,
    /// The client's id for it.
    pub request: ClientRequestId,
    /// A digest of the content, which tells a retry from a reused id.
    #[doc(hidden)]
    pub digest: String,
    /// Where it stands.
    pub state: PromptState,
    /// Its place in the queue: the lowest goes first.
    pub position: i64,
    /// When it was sent to steer a turn, if it was. Such prompts go first, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) steered_at: Option<Timestamp>,
    /// The mode asked for with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// The model asked for with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The options asked for with it.
    #[serde(default, skip_serializing_if = "OptionValues::is_empty")]
    pub options: OptionValues,
    /// Who answers its turn's approvals, fixed when it was submitted.
    pub permissions: Permissions,
    /// Whether a fresh agent may take over if the context cannot be restored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_restart: bool,
    /// What its turn is started by.
    #[serde(default, skip_serializing_if = "TurnOrigin::is_user")]
    pub origin: TurnOrigin,
    /// The goal that begins when it becomes a turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<Box<GoalSpec>>,
    /// Whether it was put ahead of the ordinary prompts, and so also goes before a goal's round.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) cuts_in: bool,
    /// The timer that removes it, and that its turn takes over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeout: Option<OperationId>,
    /// What it waits for, besides its place in the queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hold: Option<Box<HoldState>>,
    /// The start of its text, so that a list need not load all of it. Only one that had to wait has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) preview: Option<String>,
    /// When it was accepted.
    pub created_at: Timestamp,
}

impl Prompt {
    /// The key of the turn that `request` makes in `session`. It is derived from the request, so
    /// that a retry finds the same turn.
    pub fn turn_for(session: &SessionKey, request: &ClientRequestId) -> TurnKey {
        let parts = [session.workspace.as_str(), session.id.as_str(), request.as_str()];
        session.turn(&TurnId::derived(parts))
    }

    /// The preview of `text`. It is longer than a label only if `text` is.
    pub(crate) fn preview_of(text: &str) -> Option<String> {
        Some(text[..text.ceil_char_boundary(limits::LABEL_BYTES + 1)].to_owned())
    }

    /// The key that its turn has, or will have.
    pub fn key(&self) -> TurnKey {
        SessionKey::new(&self.workspace, &self.session).turn(&self.turn)
    }

    /// Whether it is in the queue, paused or not.
    pub fn is_waiting(&self) -> bool {
        matches!(self.state, PromptState::Queued | PromptState::Paused)
    }
}

/// A prompt as a client sends it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Submission {
    /// The client's id for it. A repeat returns the same prompt.
    pub request: ClientRequestId,
    /// What it says.
    pub content: PromptContent,
    /// The session's policy from this prompt on.
    pub policy: Option<Policy>,
    /// The session's sandbox from this prompt on.
    pub sandbox: Option<SandboxLevel>,
    /// The permission rules for its turn.
    pub rules: Vec<Rule>,
    /// What happens to the forms of its turn. With none, that follows from the policy.
    pub questions: Option<QuestionPolicy>,
    /// The session's mode from this prompt on.
    pub mode: Option<String>,
    /// The session's model from this prompt on.
    pub model: Option<String>,
    /// Options that the session has from this prompt on, beside those that it keeps.
    pub options: OptionValues,
    /// Whether a fresh agent may take over if the context cannot be restored.
    pub allow_restart: bool,
    /// What its turn is started by.
    pub origin: TurnOrigin,
    /// The goal or budget that begins with it.
    pub goal: Option<GoalSpec>,
    /// How long after it is stored, or its hold has ended, it is canceled, with its goal.
    pub timeout: Option<Duration>,
    /// The time or the session that it waits for.
    pub hold: Option<Hold>,
    /// The schedule that sends it.
    pub(crate) schedule: Option<ScheduleName>,
}

impl Submission {
    /// The prompt `content`, with the session's settings as they are.
    pub fn new(request: ClientRequestId, content: PromptContent) -> Self {
        Self {
            request,
            content,
            policy: None,
            sandbox: None,
            rules: Vec::new(),
            questions: None,
            mode: None,
            model: None,
            options: OptionValues::new(),
            allow_restart: false,
            origin: TurnOrigin::User,
            goal: None,
            timeout: None,
            hold: None,
            schedule: None,
        }
    }

    /// Its hold, unless that waits for nothing.
    pub(crate) fn effective_hold(&self) -> Option<&Hold> {
        self.hold.as_ref().filter(|hold| hold.at.is_some() || hold.after.is_some())
    }

    /// Its goal, unless that asks for nothing.
    pub(crate) fn effective_goal(&self) -> Option<&GoalSpec> {
        self.goal.as_ref().filter(|goal| !goal.is_empty())
    }
}
