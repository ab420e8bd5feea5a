//! Request bodies. An unknown field is refused, so that a typo is not silently ignored.

use std::collections::BTreeMap;
use std::fmt;

use downbeat_domain::form::Values;
#[cfg(feature = "openapi")]
use downbeat_domain::spelling::Amount;
use downbeat_domain::spelling::read_millis;
use downbeat_domain::{
    Answer, Attachment, CollaborationKind, ErrorCode, GoalSpec, InteractionRequest, NodeId, Policy,
    QuestionPolicy, SandboxLevel, SessionName, TurnId, Zone,
};
use serde::{Deserialize, Serialize};

/// The caller's folder, environment and MCP servers. None of it is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CallerFields {
    /// Its folder, in which a new session works unless `cwd` says otherwise.
    pub cwd: Option<String>,
    /// The environment that the agent is to start with.
    pub environment: Option<BTreeMap<String, String>>,
    /// MCP servers that the agent is to start with.
    pub mcp_servers: Vec<McpServerSpec>,
}

/// An MCP server: a program that talks over stdio, or an address.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct McpServerSpec {
    /// The name under which the agent offers its tools.
    pub name: String,
    /// The program and its arguments.
    #[serde(default)]
    pub command: Vec<String>,
    /// Variables to add to its environment.
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    /// Its address, in place of a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The headers to send to that address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Whether that address speaks the older transport, with server-sent events.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sse: bool,
}

/// A prompt.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TurnRequest {
    /// What the agent should do.
    pub prompt: String,
    /// Files that go with it.
    #[serde(default)]
    pub attachments: Vec<Attachment>,
    /// With no session named in the path: the name of the new one. If it is taken, that is 409.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The agent of a new session, by name.
    pub agent: Option<String>,
    /// The agent of a new session, as a program and its arguments.
    pub agent_command: Option<Vec<String>>,
    /// The absolute path of the folder of a new session.
    pub cwd: Option<String>,
    /// The node that has that folder; by default the one that is asked.
    pub node: Option<NodeId>,
    /// Whether a new session gets a git worktree and a branch of its own.
    #[serde(default)]
    pub worktree: bool,
    /// The branch, tag or commit that the worktree starts from; by default the one checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// With no session named: whether to take the folder's latest rather than make one.
    #[serde(default, rename = "continue")]
    pub continue_latest: bool,
    /// The session's policy from this prompt on.
    pub approve: Option<Policy>,
    /// The session's sandbox from this prompt on. A change restarts its agent, with its context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxLevel>,
    /// What happens to the forms of this turn. By default they are declined under the policies
    /// `all` and `none`, and otherwise wait for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<QuestionPolicy>,
    /// The session's mode from this prompt on.
    pub mode: Option<String>,
    /// The session's model from this prompt on.
    pub model: Option<String>,
    /// Options that the session has from this prompt on, by id. `effort` fits any agent's effort.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// Whether a fresh agent may take over if the context cannot be restored.
    #[serde(default)]
    pub allow_restart: bool,
    /// The goal or the budget that begins with this prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<GoalSpec>,
    /// After how many milliseconds the host cancels the turn, with its goal.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub timeout_ms: Option<u64>,
    /// When it starts, such as `3am`, `tomorrow 9:30`, `in 2h` or a time in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// The zone in which `at` is meant; by default UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub time_zone: Option<Zone>,
    /// The session that must succeed before it starts: a name, an id or a prefix of an id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The caller's folder, environment and MCP servers.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

impl TurnRequest {
    /// A request that sends `prompt`, with every default.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }
}

/// A message for a session's running turn.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SteerRequest {
    /// What the agent should know.
    pub text: String,
    /// The caller's folder, environment and MCP servers, in case it starts an agent as a prompt.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

impl SteerRequest {
    /// A request that sends `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), caller: CallerFields::default() }
    }
}

/// The new text of a prompt that waits.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EditPromptRequest {
    /// What the agent should do.
    pub prompt: String,
}

impl EditPromptRequest {
    /// A request to make the text `prompt`.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into() }
    }
}

/// A session that is to be opened before its first prompt.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OpenRequest {
    /// Its agent, by name.
    pub agent: Option<String>,
    /// Its agent, as a program and its arguments.
    pub agent_command: Option<Vec<String>>,
    /// The absolute path of its folder.
    pub cwd: Option<String>,
    /// Its policy.
    pub approve: Option<Policy>,
    /// Its sandbox; by default the one in the settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxLevel>,
    /// The caller's folder, environment and MCP servers.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

/// An agent that is to be asked what it offers, without a session.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OptionsRequest {
    /// The agent, by name; by default that of a new session.
    pub agent: Option<String>,
    /// The agent, as a program and its arguments.
    pub agent_command: Option<Vec<String>>,
    /// The absolute path of the folder to start it in, which may have commands of its own.
    pub cwd: Option<String>,
    /// The model whose options are wanted; by default the agent's own choice.
    pub model: Option<String>,
    /// The caller's folder and environment.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

/// Where to look for an agent's own conversations.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ConversationSource {
    /// The agent, by name.
    pub agent: Option<String>,
    /// The agent, as a program and its arguments.
    pub agent_command: Option<Vec<String>>,
    /// The absolute path of the folder.
    pub cwd: Option<String>,
    /// The caller's folder, environment and MCP servers.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

/// A request to adopt one of an agent's own conversations.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ImportRequest {
    /// The agent's id for it, or `last`.
    pub id: String,
    /// Where it is.
    #[serde(default)]
    pub source: ConversationSource,
    /// The name of the new session.
    pub name: Option<SessionName>,
}

impl ImportRequest {
    /// A request for the conversation `id` of `source`.
    pub fn new(id: impl Into<String>, source: ConversationSource) -> Self {
        Self { id: id.into(), source, name: None }
    }
}

/// A request to stop a turn and the turns below it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CancelRequest {
    /// The turn, by its id, a prefix, its number or `last`; by default the open one, with the
    /// session's goal. A queued prompt is removed.
    pub turn: Option<TurnId>,
    /// Whether to kill at once.
    pub force: bool,
    /// Whether to reply only once the turn has settled, or the cancel has failed.
    pub wait: bool,
}

/// The answer to a question: a choice, or the values of a form.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AnswerRequest {
    /// An option's id, `allow` or `deny`.
    #[serde(default)]
    pub choice: String,
    /// The values of a form, by the names of its fields. Those of secret fields are not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<BTreeMap<String, serde_json::Value>>))]
    pub data: Option<Values>,
    /// With a denial, the prompt to send next.
    pub message: Option<String>,
}

impl AnswerRequest {
    /// The answer `choice`.
    pub fn choosing(choice: impl Into<String>) -> Self {
        Self { choice: choice.into(), ..Self::default() }
    }

    /// The answer that fills in a form with `values`.
    pub fn filling(values: Values) -> Self {
        Self { data: Some(values), ..Self::default() }
    }

    /// The answer to `asked` that this stands for.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if it is not on offer or does not fit the form, or says nothing.
    pub fn into_answer(self, asked: &InteractionRequest) -> downbeat_domain::Result<Answer> {
        let mut answer = match (self.choice.as_str(), self.data) {
            ("" | "allow", Some(values)) => asked.fill(values)?,
            ("", None) | (_, Some(_)) => {
                let message = "give either a `choice`, or the `data` of a form";
                return Err(ErrorCode::InvalidArgument.because(message));
            }
            (choice, None) => asked.choose(choice)?,
        };
        answer.follow_up = self.message;
        Ok(answer)
    }
}

/// It leaves out the values of a form, which may be secret.
impl fmt::Debug for AnswerRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("AnswerRequest");
        shown.field("choice", &self.choice).field("message", &self.message).finish_non_exhaustive()
    }
}

/// The approval of a plan.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ImplementRequest {
    /// The turn that made the plan; by default the latest. A retry should name it.
    pub turn: Option<TurnId>,
    /// After how many milliseconds the host cancels the turn that implements it.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub timeout_ms: Option<u64>,
    /// The caller's folder, environment and MCP servers.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

/// A request to consult, delegate, hand off or fork.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CollaborateRequest {
    /// What the new session is for.
    pub kind: CollaborationKind,
    /// Its first prompt. A handoff and a fork can do without.
    pub prompt: Option<String>,
    /// Its agent, by name; by default the source's.
    pub agent: Option<String>,
    /// Its agent, as a program and its arguments.
    pub agent_command: Option<Vec<String>>,
    /// Its name.
    pub name: Option<SessionName>,
    /// Its policy; by default the source's.
    pub approve: Option<Policy>,
    /// Its sandbox; by default the source's, which a child can only narrow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxLevel>,
    /// Its model.
    pub model: Option<String>,
    /// Its options, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// Whether it gets a git worktree and a branch of its own.
    #[serde(default)]
    pub worktree: bool,
    /// The branch, tag or commit that the worktree starts from; by default the one checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The last turn that a fork keeps; by default the latest.
    pub turn: Option<TurnId>,
    /// After how many milliseconds the host cancels its first turn.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "read_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Amount>))]
    pub timeout_ms: Option<u64>,
    /// The caller's folder, environment and MCP servers.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

impl CollaborateRequest {
    /// A request of `kind` with every default.
    pub fn new(kind: CollaborationKind) -> Self {
        Self {
            kind,
            prompt: None,
            agent: None,
            agent_command: None,
            name: None,
            approve: None,
            sandbox: None,
            model: None,
            options: BTreeMap::new(),
            worktree: false,
            from: None,
            turn: None,
            timeout_ms: None,
            caller: CallerFields::default(),
        }
    }
}

/// A request to stop the daemon.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct StopRequest {
    /// Whether to cancel every turn and end every agent first.
    pub all: bool,
}

/// A request to open a TCP port, which comes back after a restart.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ListenRequest {
    /// Such as `127.0.0.1:7770`. By default a port that is open already, or a free one on loopback.
    pub address: Option<String>,
}

/// A request for a consistent copy of the store.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BackupRequest {
    /// The absolute path of a file that does not exist yet, on the daemon's machine.
    pub path: String,
}

/// A request to give a node up.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LoseRequest {
    /// The node, which must be unreachable.
    pub node: NodeId,
}

impl LoseRequest {
    /// The request to give up `node`.
    pub fn new(node: NodeId) -> Self {
        Self { node }
    }
}
