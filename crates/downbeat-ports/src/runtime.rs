//! The port through which the host drives agents.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use downbeat_domain::{
    Agent, AgentConversation, AgentInfo, AgentSettings, Answer, CancelVerdict, ConversationStart,
    Disposition, Failure, FailureCode, ImportedConversation, NumberedReport, OperationId,
    OptionsView, PromptContent, RequestId, RuntimeId, SessionKey, TurnRef,
};
use serde::{Deserialize, Serialize};

use crate::{SecretsCall, SteerCall, SteerReply};

/// The result of a call to a runtime.
pub type RuntimeResult<T> = Result<T, RuntimeError>;

/// Starts agents and talks to them. Each agent process is one *runtime*, named by the host.
///
/// A call returns when the runtime has taken the command; what comes of it arrives as numbered
/// reports, which the host pulls and acknowledges. The host may repeat any call, drop its future
/// at any point, and make several calls to one runtime at once.
///
/// A method that is added later comes with a default, and a field that is added to a call is one
/// that a controller may ignore.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait RuntimeController: Send + Sync {
    /// Starts the agent, and returns once it can take a prompt.
    ///
    /// A repeat starts nothing and waits for the same result. On [`RuntimeError::Refused`] its
    /// processes are gone; the code is `context_lost` only if the agent no longer has the
    /// conversation, or cannot make the copy.
    async fn start(&self, runtime: &RuntimeId, launch: Launch) -> RuntimeResult<AgentInfo>;

    /// Whether the runtime may still be alive. A slow runtime counts as alive, and this never waits.
    async fn is_alive(&self, runtime: &RuntimeId) -> bool;

    /// The [`Launch::environment`] that the runtime was started with.
    async fn environment(&self, runtime: &RuntimeId) -> RuntimeResult<Option<Environment>>;

    /// Sets the agent's mode, model and options, where they are not so already.
    async fn configure(&self, runtime: &RuntimeId, settings: AgentSettings) -> RuntimeResult<()>;

    /// Starts an agent only to learn what it offers once it has `settings`, and ends it again.
    ///
    /// It is no runtime: it takes no prompt, and must not outlive this call or this process.
    async fn describe(
        &self,
        _launch: Launch,
        _settings: AgentSettings,
    ) -> RuntimeResult<OptionsView> {
        let message = "this host learns an agent's options only from a session";
        Err(RuntimeError::Refused(FailureCode::Unsupported.because(message)))
    }

    /// Hands over a prompt. A repeat for the same turn sends nothing.
    ///
    /// [`RuntimeError::Refused`] means that the agent has not got it and never will.
    async fn prompt(&self, runtime: &RuntimeId, call: PromptCall) -> RuntimeResult<()>;

    /// Whether the runtime has taken the prompt of `turn`. `false` must be certain.
    async fn has_prompt(&self, runtime: &RuntimeId, turn: &TurnRef) -> RuntimeResult<bool>;

    /// Gives the agent an answer. A repeat sends nothing, and gets the same reply.
    async fn answer(&self, runtime: &RuntimeId, call: AnswerCall) -> RuntimeResult<AnswerReply>;

    /// What became of a request: `None` while it still waits for its answer.
    async fn answer_status(
        &self,
        runtime: &RuntimeId,
        turn: &TurnRef,
        request: &RequestId,
    ) -> RuntimeResult<Option<AnswerReply>>;

    /// Holds secret values for a form in memory, and returns a receipt that tells nothing about
    /// them. They go to the agent with an answer that [names](Answer::withheld) that receipt.
    ///
    /// The same values get the same receipt, even once the request is closed.
    async fn hold_secrets(&self, runtime: &RuntimeId, call: SecretsCall) -> RuntimeResult<String> {
        let _ = (runtime, call);
        Err(RuntimeError::Refused(FailureCode::Unsupported.because("this agent takes no secret")))
    }

    /// Gives a running turn a message, and waits for the agent to take or refuse it. It is called
    /// only for an agent that [can be steered](AgentInfo::can_steer).
    ///
    /// A repeat sends nothing, and gets the same outcome. [`RuntimeError::Refused`] means that the
    /// agent has not got it and never will, so the host makes it the next prompt.
    async fn steer(&self, runtime: &RuntimeId, call: SteerCall) -> RuntimeResult<SteerReply> {
        let _ = (runtime, call);
        Err(RuntimeError::Refused(FailureCode::Unsupported.because("this agent cannot be steered")))
    }

    /// Asks the agent to stop turns, and says what is known after a short wait.
    ///
    /// A turn that the runtime never got is confirmed, and its prompt refused if it comes later.
    async fn cancel(&self, runtime: &RuntimeId, call: CancelCall) -> RuntimeResult<CancelReply>;

    /// Ends the agent and every process under it.
    ///
    /// Succeeds only once they are seen dead, with the number of the runtime's last report.
    async fn stop(&self, runtime: &RuntimeId, how: Stop) -> RuntimeResult<u64>;

    /// Waits until a report numbered above `after` has been made, then returns the first of
    /// those that are not yet acknowledged: a bounded batch, which may be empty.
    ///
    /// A dead runtime returns its unacknowledged reports, and then [`RuntimeError::Gone`].
    async fn reports(&self, runtime: &RuntimeId, after: u64) -> RuntimeResult<Vec<NumberedReport>>;

    /// Says that reports up to `number` are committed, so the runtime may drop them.
    async fn acknowledge(&self, runtime: &RuntimeId, number: u64) -> RuntimeResult<()>;

    /// Frees all that is left of a runtime. The host never starts it again.
    async fn release(&self, runtime: &RuntimeId) -> RuntimeResult<()>;

    /// The conversations that the agent of `launch` keeps for its folder. This leaves no process.
    async fn list_conversations(&self, launch: Launch) -> RuntimeResult<Vec<AgentConversation>> {
        let message =
            format!("this runtime cannot list the conversations of {}", launch.agent.name);
        Err(RuntimeError::Refused(FailureCode::Unsupported.because(message)))
    }

    /// Reads the conversation `id` from the agent of `launch`. This leaves no process.
    ///
    /// A refusal has the code `context_lost` if the agent has no such conversation.
    async fn read_conversation(
        &self,
        launch: Launch,
        id: &str,
    ) -> RuntimeResult<ImportedConversation> {
        let message = format!("this runtime cannot read {id} from {}", launch.agent.name);
        Err(RuntimeError::Refused(FailureCode::Unsupported.because(message)))
    }
}

/// Why a call to a runtime did not succeed.
#[derive(Debug, Clone, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RuntimeError {
    /// The call may or may not have arrived. It is worth another try.
    #[error("the agent could not be reached: {0}")]
    Unavailable(String),
    /// The runtime is known to be dead, or was never started.
    #[error("the agent's process is gone")]
    Gone,
    /// The call had no effect, and another try would fail too.
    #[error(transparent)]
    Refused(Failure),
}

/// Environment variables for an agent. They hold secrets, so they are never stored or logged.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment(Arc<BTreeMap<String, String>>);

impl Environment {
    /// The variables of this process that are valid Unicode, less the two that hold Downbeat's own
    /// secrets: an agent that printed them would put them in the record.
    pub fn of_this_process() -> Self {
        let pairs =
            std::env::vars_os().filter(|(k, _)| k != "DOWNBEAT_STORE" && k != "DOWNBEAT_TOKEN");
        pairs.filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?))).collect()
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Every name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Environment({} variables)", self.0.len())
    }
}

/// An MCP server for an agent: a program that it starts, or an address that it calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct McpServer {
    /// The name under which the agent offers its tools.
    pub name: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Variables to add to its environment.
    pub environment: Environment,
    /// Its address, in place of a program.
    pub url: Option<String>,
    /// The headers to send to that address. They hold secrets, as variables do.
    pub headers: Environment,
    /// Whether that address speaks the older transport, with server-sent events.
    pub sse: bool,
    /// A Unix socket with an HTTP server that the program calls. No socket can be reached from a
    /// sandbox, so there [`McpServer::SOCKET_URL`] is set to an address that leads to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket: Option<String>,
    /// Secrets that the program needs for that socket. In a sandbox each of these variables names
    /// a file that holds its value, since some agents put variables on a command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket_secrets: Option<Environment>,
}

impl McpServer {
    /// The variable that holds the way to [`McpServer::socket`] from inside a sandbox.
    pub const SOCKET_URL: &str = "DOWNBEAT_SOCKET_URL";
}

/// Everything that is needed to start an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// The session that it serves.
    pub session: SessionKey,
    /// The agent.
    pub agent: Agent,
    /// The folder that it works in.
    pub cwd: String,
    /// Whether it starts a new conversation, or resumes or forks one.
    pub context: ConversationStart,
    /// The latest [`Usage::context_cost`](downbeat_domain::Usage::context_cost) of that
    /// conversation. An agent counts on from there, and no turn must be charged for it again.
    #[serde(default)]
    pub context_cost: Option<f64>,
    /// Whether that conversation has a cost which nobody knows, as after an import. The agent's
    /// first total then only tells where to count from.
    #[serde(default)]
    pub has_unknown_cost: bool,
    /// The caller's environment. With none, the agent gets this process's.
    pub environment: Option<Environment>,
    /// The MCP servers that it is given.
    pub mcp_servers: Vec<McpServer>,
    /// How long the handshake may take. Past that, the start fails and names the step.
    pub timeout: Duration,
    /// The sandbox that it must run in. The runtime confirms that in [`AgentInfo::sandbox`], or the
    /// host gives the agent no prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<downbeat_domain::SandboxSpec>,
}

impl Launch {
    /// A start of `agent` in `cwd` with a fresh context.
    pub fn new(session: SessionKey, agent: Agent, cwd: String, timeout: Duration) -> Self {
        let (context, context_cost, environment, mcp_servers) = Default::default();
        Self {
            session,
            agent,
            cwd,
            context,
            context_cost,
            has_unknown_cost: false,
            environment,
            mcp_servers,
            timeout,
            sandbox: None,
        }
    }
}

/// A prompt for an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptCall {
    /// The operation that delivers it.
    pub operation: OperationId,
    /// The turn that it starts.
    pub turn: TurnRef,
    /// What it says.
    pub content: PromptContent,
    /// What the agent should read first: the transcript so far, or its children's results.
    #[serde(default)]
    pub preamble: Option<String>,
}

impl PromptCall {
    /// The prompt `content` for `turn`.
    pub fn new(operation: OperationId, turn: TurnRef, content: PromptContent) -> Self {
        Self { operation, turn, content, preamble: None }
    }
}

/// An answer for an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnswerCall {
    /// The operation that delivers it.
    pub operation: OperationId,
    /// The turn that asked.
    pub turn: TurnRef,
    /// The request.
    pub request: RequestId,
    /// The answer. One that names no option is taken by its action.
    pub answer: Answer,
}

impl AnswerCall {
    /// `answer` for `request` of `turn`.
    pub fn new(operation: OperationId, turn: TurnRef, request: RequestId, answer: Answer) -> Self {
        Self { operation, turn, request, answer }
    }
}

/// What became of an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnswerReply {
    /// Whether the agent got it.
    pub disposition: Disposition,
    /// A prompt that the runtime wants sent after a denial.
    pub follow_up: Option<String>,
}

impl From<Disposition> for AnswerReply {
    fn from(disposition: Disposition) -> Self {
        Self { disposition, follow_up: None }
    }
}

/// A request to stop turns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CancelCall {
    /// The operation that asks.
    pub operation: OperationId,
    /// The turns that this agent runs: its native children first, then its own.
    pub turns: Vec<TurnRef>,
}

impl CancelCall {
    /// A request to stop `turns`.
    pub fn new(operation: OperationId, turns: Vec<TurnRef>) -> Self {
        Self { operation, turns }
    }
}

/// What a runtime knows about a cancel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CancelReply {
    /// What it knows.
    pub verdict: CancelVerdict,
    /// Its last report so far. The host commits up to there before it judges the verdict.
    pub last_report: u64,
}

impl CancelReply {
    /// `verdict`, as of the report `last_report`.
    pub fn new(verdict: CancelVerdict, last_report: u64) -> Self {
        Self { verdict, last_report }
    }
}

/// How to end an agent. Treat a variant that you do not know as [`Stop::Now`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// Close its stdin, give it a moment to save its context, then kill what remains.
    Gently,
    /// Kill it at once.
    Now,
}
