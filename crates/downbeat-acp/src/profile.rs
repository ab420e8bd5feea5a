//! Everything in which one known agent differs from plain ACP.

use downbeat_domain::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rpc::{self, RpcError};

/// A built-in agent, and with it how that agent differs from plain ACP.
///
/// It is displayed and parsed as the agent's name, such as `claude`.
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
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Profile {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// OpenCode.
    OpenCode,
    /// Downbeat's own agent, which runs each prompt as a shell command.
    Shell,
}

/// The id that means plan mode on every agent.
pub(crate) const PLAN_MODE: &str = "plan";

impl Profile {
    /// The built-in agents.
    pub const ALL: &[Self] =
        &[Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode, Self::Shell];

    /// The command that starts the installed agent. It is empty for `shell`.
    #[doc(hidden)]
    pub fn command(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["claude-agent-acp"],
            Self::Codex => &["codex-acp"],
            Self::Gemini => &["gemini", "--acp"],
            Self::OpenCode => &["opencode", "acp"],
            Self::Shell => &[],
        }
    }

    /// The shell command that installs the agent, if it needs installing.
    #[doc(hidden)]
    pub fn install_hint(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("npm install -g @agentclientprotocol/claude-agent-acp"),
            Self::Codex => Some("npm install -g @agentclientprotocol/codex-acp"),
            Self::Gemini => Some("npm install -g @google/gemini-cli"),
            Self::OpenCode => Some("npm install -g opencode-ai"),
            Self::Shell => None,
        }
    }

    /// How to log in, as a phrase that starts with a verb, if the agent needs an account.
    #[doc(hidden)]
    pub fn login_hint(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("run `downbeat login claude`, or set ANTHROPIC_API_KEY"),
            Self::Codex => {
                Some("run `downbeat login codex` or `codex login`, or set OPENAI_API_KEY")
            }
            Self::Gemini => Some("run `downbeat login gemini`, or set GEMINI_API_KEY"),
            Self::OpenCode => Some("run `downbeat login opencode`"),
            Self::Shell => None,
        }
    }

    /// The package of an ACP adapter that is usually run through `npx`, not installed.
    pub(crate) fn npx_package(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("@agentclientprotocol/claude-agent-acp"),
            Self::Codex => Some("@agentclientprotocol/codex-acp"),
            Self::Gemini | Self::OpenCode | Self::Shell => None,
        }
    }

    /// The profile of the agent that gave `name` in its `initialize` reply.
    pub(crate) fn from_agent_name(name: &str) -> Option<Self> {
        match name.rsplit('/').next()? {
            "claude-agent-acp" | "claude-code-acp" => Some(Self::Claude),
            "codex-acp" => Some(Self::Codex),
            "gemini-cli" => Some(Self::Gemini),
            "OpenCode" => Some(Self::OpenCode),
            _ => None,
        }
    }

    /// The profile whose program or package `command` names, for what must be known before it starts.
    pub(crate) fn started_by(command: &[String]) -> Option<Self> {
        let names = |word: &String, profile: Self| {
            let package = profile.npx_package().is_some_and(|package| word.starts_with(package));
            package || word.rsplit('/').next() == profile.command().first().copied()
        };
        Self::ALL.iter().copied().find(|&profile| command.iter().any(|word| names(word, profile)))
    }

    /// The mode in which it has no sandbox of its own and asks nothing.
    pub(crate) fn unconfined_mode(self) -> Option<&'static str> {
        (self == Self::Codex).then_some("agent-full-access")
    }

    /// What its model must know in Downbeat's sandbox.
    ///
    /// Codex asks only to leave its own sandbox, which cannot start inside another.
    pub(crate) fn sandbox_instructions(self) -> Option<&'static str> {
        (self == Self::Codex).then_some(
            "You run inside an outer sandbox, in which your own cannot start. Unless your approval \
             policy is `never`, request escalated permissions for every command.",
        )
    }

    /// Default variables, which the caller's override.
    ///
    /// OpenCode has no mode that asks. It never passes on what its sub-agents ask, so they would
    /// wait for ever, and `task` is denied. An agent with no profile may turn out to be OpenCode.
    pub(crate) fn default_environment(
        profile: Option<Self>,
    ) -> &'static [(&'static str, &'static str)] {
        match profile {
            Some(Self::OpenCode) | None => &[(
                "OPENCODE_PERMISSION",
                r#"{"bash":"ask","edit":"ask","webfetch":"ask","task":"deny"}"#,
            )],
            Some(_) => &[],
        }
    }

    /// The `_meta` of the request that opens a session.
    ///
    /// In plan mode, Claude Code would have a model approve its commands, and not the client. It
    /// sends the events of its own only if they are asked for.
    pub(crate) fn session_meta(self) -> Option<Value> {
        let options = json!({ "settings": { "useAutoModeDuringPlan": false } });
        let events = json!([
            { "type": "system", "subtype": "api_retry" },
            { "type": "rate_limit_event" },
            { "type": "conversation_reset" },
            { "type": "result" },
            { "type": "system", "subtype": "init" },
            { "type": "system", "subtype": "session_state_changed" },
            { "type": "system", "subtype": "task_notification" },
            { "type": "system", "subtype": "background_tasks_changed" },
        ]);
        let meta = json!({ "claudeCode": { "options": options, "emitRawSDKMessages": events } });
        (self == Self::Claude).then_some(meta)
    }

    /// The way to log in that takes a key from its environment, where the key alone is no login.
    pub(crate) fn key_method(self) -> Option<&'static str> {
        match self {
            Self::Codex => Some("api-key"),
            Self::Gemini => Some("gemini-api-key"),
            Self::Claude | Self::OpenCode | Self::Shell => None,
        }
    }

    /// Whether logging in one way deletes the login that it has saved for another.
    pub(crate) fn forgets_other_logins(self) -> bool {
        self == Self::Gemini
    }

    /// The arguments that make its program log in on a terminal, if it announces none.
    pub(crate) fn login_arguments(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Codex => Some(&["cli", "login"]),
            Self::Gemini => Some(&[]),
            Self::Claude | Self::OpenCode | Self::Shell => None,
        }
    }

    /// Whether it would take `id` for `latest` or a place in its list, whose meaning changes.
    pub(crate) fn takes_for_an_alias(self, id: &str) -> bool {
        self == Self::Gemini && (id == "latest" || id.parse::<u64>().is_ok())
    }

    /// Whether it takes a slash command for prose when anything follows it in the prompt.
    pub(crate) fn needs_commands_alone(self) -> bool {
        self == Self::Claude
    }

    /// The option and the value that `command` sets, if the agent will not report that change.
    pub(crate) fn option_set_by(self, command: &str) -> Option<(&'static str, String)> {
        let level = command.strip_prefix("effort ").filter(|_| self == Self::Claude)?;
        Some(match level.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
            ["auto"] => ("effort", "default".to_owned()),
            ["ultracode", switch] => ("ultracode", switch.to_owned()),
            [level] => ("effort", level.to_owned()),
            _ => return None,
        })
    }

    /// What the user should know before `command` runs.
    pub(crate) fn warning_for(self, command: &str) -> Option<&'static str> {
        (self == Self::OpenCode && command.starts_with("review ")).then_some(
            "OpenCode runs /review in a sub-agent, and does not pass on what that asks. If it \
             stalls, cancel it and ask for the review in a plain prompt.",
        )
    }

    /// Whether it tells what its work costs.
    pub fn reports_cost(self) -> bool {
        matches!(self, Self::Claude | Self::OpenCode)
    }

    /// Whether a fork's running cost starts from its source's.
    pub(crate) fn forks_keep_their_cost(self) -> bool {
        self != Self::Claude
    }

    /// Whether it drops a prompt from its history when a usage limit ends that turn.
    pub(crate) fn forgets_at_a_limit(self) -> bool {
        self == Self::Gemini
    }

    /// Whether it can cut a fork at one of its messages.
    pub(crate) fn forks_at_messages(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }

    /// The command that continues a conversation in its own program, less the id at its end.
    pub(crate) fn resume_command(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["claude", "--resume"],
            Self::Codex => &["codex", "resume"],
            Self::Gemini => &["gemini", "--resume"],
            Self::OpenCode => &["opencode", "--session"],
            Self::Shell => &[],
        }
    }

    /// Whether `text`, which it replays as the user's, is really its own.
    pub(crate) fn replays_as_the_users(self, text: &str) -> bool {
        let own = ["<session_context>", "[Function Response: "];
        self == Self::Gemini && own.iter().any(|start| text.starts_with(start))
    }

    /// Whether it is at work, if `update` says. Codex works between prompts towards a `/goal`.
    pub(crate) fn is_at_work_by(self, update: &Value) -> Option<bool> {
        let status = update["_meta"]["codex"]["threadStatus"]["type"].as_str()?;
        (self == Self::Codex).then_some(status == "active")
    }

    /// The request that keeps it from starting over, once work that it began itself is canceled.
    pub(crate) fn pause_request(self, session: &str) -> Option<(&'static str, Value)> {
        let params = json!({ "sessionId": session, "action": "pause" });
        (self == Self::Codex).then_some(("_session/goal", params))
    }

    /// Whether `error` says in words that there is no such conversation. Few agents use the code.
    pub(crate) fn says_not_found(error: &RpcError) -> bool {
        const PHRASES: [&str; 10] = [
            "session not found",
            "no such session",
            "unknown session",
            "invalid session id",         // Codex and Gemini CLI
            "no previous sessions found", // Gemini CLI
            "no rollout found",           // Codex
            "thread not found",
            "no conversation found", // Claude Code
            "conversation not found",
            "requires a valid session id", // Claude Code
        ];
        let said = error.to_string().to_lowercase();
        !Self::is_passing(error) && PHRASES.iter().any(|phrase| said.contains(phrase))
    }

    /// Whether `error` is one that Claude Code or Codex marks as having a cause which can pass.
    pub(crate) fn is_passing(error: &RpcError) -> bool {
        error.data["reason"] == "thread_active_writer"
            || !error.data["startupFailureReason"].is_null()
    }

    /// Whether it gives one error for every failure to restore, so that only its list can tell.
    pub(crate) fn hides_why_it_cannot_restore(self) -> bool {
        self == Self::OpenCode
    }

    /// The new mode, if `update` is a change of mode that the agent sent as answer text.
    pub(crate) fn mode_announced_in(self, update: &Value) -> Option<&str> {
        let mode = update["content"]["text"].as_str()?.strip_prefix("[MODE_UPDATE] ")?;
        let is_an_id = mode.chars().all(|letter| letter.is_ascii_alphabetic());
        (self == Self::Gemini && is_an_id).then_some(mode)
    }

    /// The mode in which it asks before it writes or runs anything, if it takes one.
    pub(crate) fn asking_mode(self) -> Option<&'static str> {
        match self {
            Self::Claude | Self::Gemini => Some("default"),
            Self::Codex => Some("read-only"),
            Self::OpenCode | Self::Shell => None,
        }
    }

    /// The modes to try when everything is allowed, if its `own` lets a model turn a call down.
    ///
    /// In these it asks the client instead, so the call is allowed and the answer is recorded.
    pub(crate) fn unattended_modes(self, own: &str) -> &'static [&'static str] {
        match (self, own) {
            (Self::Codex, "read-only" | "workspace-write" | "agent-full-access") => &[],
            (Self::Codex, _) => &["workspace-write", "read-only"],
            (Self::Claude, "auto" | "dontAsk") => &["default"],
            _ => &[],
        }
    }

    /// Whether an id names one tool call, however the call is described from message to message.
    pub(crate) fn has_unique_tool_ids(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }

    /// Whether its count of input tokens already holds the cached ones.
    pub(crate) fn input_includes_cached_tokens(self) -> bool {
        self == Self::Gemini
    }

    /// Whether this chunk means that the text before it came from a request that broke off.
    pub(crate) fn retracts_text(self, update: &Value) -> bool {
        self == Self::Gemini && ["retry", "reset"].iter().any(|flag| update["_meta"][flag] == true)
    }

    /// What to tell the user, if `update` says that a request to the provider is tried again.
    pub(crate) fn retry_in(self, update: &Value) -> Option<String> {
        match self {
            Self::Codex => {
                let error =
                    Some(&update["_meta"]["codex"]["error"]).filter(|e| e["willRetry"] == true)?;
                let parts = ["message", "additionalDetails"].map(|part| error[part].as_str());
                Some(parts.into_iter().flatten().collect::<Vec<_>>().join(": "))
            }
            // It sends them as thoughts, which are hidden by default.
            Self::Gemini => {
                let text = update["content"]["text"].as_str()?;
                let is_retry = update["_meta"]["retry"] == true || text.starts_with("[Retry ");
                is_retry.then(|| text.trim_matches('_').to_owned())
            }
            _ => None,
        }
    }

    /// Whether its model gets an embedded PDF as a document. Codex would paste the Base64 as text.
    pub(crate) fn reads_embedded_pdf(self) -> bool {
        matches!(self, Self::Claude | Self::Gemini | Self::OpenCode)
    }

    /// Whether a link to a file of any type reaches its model as a usable path.
    ///
    /// Gemini does not decode the URI. OpenCode embeds the file, which fails the turn for most types.
    pub(crate) fn passes_on_links(self) -> bool {
        !matches!(self, Self::Gemini | Self::OpenCode)
    }

    /// Whether it exits on a message over 32 MiB.
    pub(crate) fn limits_messages(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }

    /// The exact command of a call that has none in its input.
    pub(crate) fn command_of(self, tool: &ToolCall) -> Option<String> {
        let is_shell = tool.call.as_deref()?.starts_with("run_shell_command");
        tool.title.clone().filter(|_| self == Self::Gemini && is_shell)
    }

    /// Whether a call that is not marked as a switch of mode asks to leave plan mode.
    pub(crate) fn leaves_plan_mode(self, tool: &ToolCall) -> bool {
        self == Self::Gemini
            && tool.call.as_ref().is_some_and(|id| id.starts_with("exit_plan_mode"))
    }

    /// Whether the text that a tool call opens with describes the call, and is not its output.
    pub(crate) fn describes_tool_calls(self) -> bool {
        self == Self::Gemini
    }

    /// Whether this `session_info_update` means that the turn has failed, whatever it ends with.
    pub(crate) fn signals_failure(self, update: &Value) -> bool {
        self == Self::Codex && update["_meta"]["codex"]["threadStatus"]["type"] == "systemError"
    }

    /// Whether `error` means that a person has to log in.
    pub(crate) fn needs_login(profile: Option<Self>, error: &RpcError) -> bool {
        error.code == rpc::AUTH_REQUIRED
            || match profile {
                Some(Self::Gemini) => error.code == 401,
                Some(Self::OpenCode) => error.message.to_lowercase().contains("api key"),
                _ => false,
            }
    }
}
