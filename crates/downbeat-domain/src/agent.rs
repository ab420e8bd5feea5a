//! Which agent a session talks to, what it can do and how it is set.

use serde::{Deserialize, Serialize};

use crate::{AgentOption, OptionValues};

/// The agent of a session: a name for the runtime to look up, or a command of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Agent {
    /// Such as `claude`.
    pub name: String,
    /// The program and its arguments, if the user gave them in place of a name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
}

impl Agent {
    /// The agent that the runtime knows as `name`.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), command: Vec::new() }
    }

    /// The agent that `command` starts. Its name is the command line.
    pub fn from_command(command: Vec<String>) -> Self {
        let words = command.iter().map(String::as_str);
        Self { name: shlex::try_join(words).unwrap_or_else(|_| command.join(" ")), command }
    }

    /// Whether it is the built-in `shell`, as far as its name tells.
    pub(crate) fn is_shell(&self) -> bool {
        self.name == "shell" && self.command.is_empty()
    }
}

/// What an agent said about itself when it started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The agent's own id for the conversation, by which it restores it.
    pub context: String,
    /// Whether a new process can restore the conversation.
    pub can_resume: bool,
    /// Whether the agent can copy the conversation into a new one.
    pub can_fork: bool,
    /// Whether it takes a message into a turn that is running.
    pub can_steer: bool,
    /// The ids of its modes.
    pub modes: Vec<String>,
    /// The mode that it asks in when none is chosen.
    pub default_mode: Option<String>,
    /// The mode in which it plans and does not act, if it has one.
    pub plan_mode: Option<String>,
    /// The ids of its models.
    pub models: Vec<String>,
    /// The model that it is set to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Its other settings. A runtime that cannot set any gives none, rather than an empty list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<AgentOption>>,
    /// The command that continues a conversation in the agent's own program, less the id at its end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resume_command: Vec<String>,
    /// Whether it is known never to report what its work costs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reports_no_cost: bool,
    /// Whether it runs each prompt as a shell command, so that it must not be sent prose.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_shell: bool,
    /// Whether it drops a prompt from its history when a usage limit ends that turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forgets_at_a_limit: bool,
    /// Its runtime's word on the sandbox that it was to be started in, if it was to have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<crate::Confinement>,
}

/// How an agent is to be set before it takes a prompt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AgentSettings {
    /// The mode that the user chose. With none, `supervision` picks one, and never a plan mode.
    pub mode: Option<String>,
    /// The model that the user chose.
    pub model: Option<String>,
    /// Whether `model` is left out if it is not on offer. One that the agent changed to by itself
    /// need not be on the list of its next process.
    pub is_model_optional: bool,
    /// The options that were asked for with this prompt. One that is not on offer is refused.
    pub options: OptionValues,
    /// The session's other options. One that is not on offer at present is left out.
    pub kept_options: OptionValues,
    /// How closely the host watches what the agent does.
    pub supervision: Supervision,
}

/// How closely the host watches what an agent does.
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
#[derive(Default)]
#[non_exhaustive]
pub enum Supervision {
    /// The agent must ask before it writes or runs anything.
    #[default]
    Asking,
    /// Everything would be allowed, so the agent need not ask.
    Unattended,
    /// The agent must not write, whatever mode was chosen.
    ReadOnly,
}

/// The conversation that an agent starts with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[derive(Default)]
#[serde(rename_all = "snake_case")]
pub enum ConversationStart {
    /// A new one.
    #[default]
    Fresh,
    /// The one with this [`AgentInfo::context`].
    Resume(String),
    /// A copy of the one with this [`AgentInfo::context`].
    Fork(String),
    /// A copy of one, up to a point that its runtime [reported](crate::Report::ForkPoint).
    ForkAt(ForkPoint),
}

/// The end of a turn in the agent's own history, where the agent can cut a copy of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForkPoint {
    /// The agent's id for the conversation.
    pub context: String,
    /// The agent's id for the last message to keep.
    pub message: String,
}

impl ForkPoint {
    /// The point after `message` in the conversation `context`.
    pub fn new(context: impl Into<String>, message: impl Into<String>) -> Self {
        Self { context: context.into(), message: message.into() }
    }
}
