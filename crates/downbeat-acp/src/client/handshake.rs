//! Opens the conversation with an agent that has just started.

use downbeat_domain::{AgentInfo, ConversationStart, Failure, FailureCode};
use serde_json::{Value, json};

use super::attachments::PromptCapabilities;
use super::conversation::{Steering, failure};
use super::peer::Reply;
use super::settings::Settings;
use super::wire;
use super::{Client, State, mcp};
use crate::call::LaunchPlan;
use crate::profile::{PLAN_MODE, Profile};
use crate::rpc::ACP_VERSION;
use crate::sandbox::SandboxPlan;

/// Why a handshake ended early.
pub enum HandshakeError {
    Refused(Failure),
    /// The agent's process ended.
    Ended,
}

pub struct Handshake<'a> {
    pub(super) client: &'a Client,
    pub(super) plan: &'a LaunchPlan,
    pub(super) profile: Option<Profile>,
    /// The MCP servers that the agent can take, as ACP writes them.
    servers: Vec<Value>,
    /// The request that is being waited for.
    pub step: &'static str,
}

impl<'a> Handshake<'a> {
    pub fn new(client: &'a Client, plan: &'a LaunchPlan) -> Self {
        Self { client, plan, profile: plan.profile, servers: Vec::new(), step: "initialize" }
    }

    pub async fn run(&mut self) -> Result<AgentInfo, HandshakeError> {
        let about = self.initialize().await?;
        if let Some(inquiry) = &self.plan.inquiry {
            return self.inquire(inquiry, &about).await;
        }
        let capabilities = &about["agentCapabilities"];
        let (context, session) = self.open(capabilities).await?;
        let mut settings = Settings::read(&session);
        settings.is_sandboxed = self.client.sandbox.get().is_some();
        let mut info = self.describe(&context, capabilities, &settings);
        info.sandbox = self.plan.sandbox.as_ref().map(SandboxPlan::confirmation);
        self.client.update(|State { conversation, .. }| {
            conversation.listed.offer = settings.offer();
            (conversation.session, conversation.settings) = (context, settings);
            conversation.prompt_capabilities = PromptCapabilities::read(capabilities, self.profile);
        });
        Ok(info)
    }

    pub(super) fn describe(
        &self,
        context: &str,
        capabilities: &Value,
        settings: &Settings,
    ) -> AgentInfo {
        let mut info = AgentInfo::default();
        info.context = context.to_owned();
        info.can_resume = restore_method(capabilities).is_some();
        info.can_fork = offers(capabilities, "fork");
        info.can_steer = self.client.inspect(|state| state.conversation.steering.is_supported);
        info.reports_no_cost = self.profile.is_some_and(|profile| !profile.reports_cost());
        info.forgets_at_a_limit = self.profile.is_some_and(Profile::forgets_at_a_limit);
        info.is_shell = self.profile == Some(Profile::Shell);
        info.adopt(settings.offer());
        info.plan_mode = info.modes.iter().find(|&mode| mode == PLAN_MODE).cloned();
        info.default_mode = settings.default_mode(self.profile).map(Into::into);
        let resume_command = self.profile.map(Profile::resume_command).unwrap_or_default();
        info.resume_command = resume_command.iter().map(|&word| word.to_owned()).collect();
        info
    }

    /// Returns what the agent says about itself.
    async fn initialize(&mut self) -> Result<Value, HandshakeError> {
        let mut params = json!({
            "protocolVersion": ACP_VERSION,
            "clientCapabilities": {
                "elicitation": { "form": {} },
                "subagents": {},
                "session": { "notices": {} },
                "_meta": { "terminal_output_delta": true },
            },
            "clientInfo": { "name": "downbeat", "version": env!("CARGO_PKG_VERSION") },
        });
        if self.plan.inquiry.is_some() {
            // A replay then has each sub-agent as a plain tool call, with its task and its answer.
            params["clientCapabilities"] = json!({});
        }
        let reply = self.call("initialize", params).await?;
        if let Some(version) = reply["protocolVersion"].as_u64().filter(|&v| v != ACP_VERSION) {
            return Err(self.unusable(&format!("speaks ACP version {version}, not {ACP_VERSION}")));
        }
        let recognised = reply["agentInfo"]["name"].as_str().and_then(Profile::from_agent_name);
        self.profile = self.profile.or(recognised);
        let cost = self.plan.context_cost.filter(|_| match self.plan.context {
            ConversationStart::Resume(_) => true,
            ConversationStart::Fork(_) => self.profile.is_none_or(Profile::forks_keep_their_cost),
            _ => false,
        });
        self.client.update(|State { conversation, .. }| {
            conversation.steering.is_supported = Steering::is_offered_in(&reply);
            (conversation.profile, conversation.cost) = (self.profile, cost.unwrap_or(0.0));
            conversation.has_unknown_cost = self.plan.has_unknown_cost
                && matches!(self.plan.context, ConversationStart::Resume(_));
        });
        for server in &self.plan.mcp_servers {
            match mcp::server(server, &reply["agentCapabilities"]) {
                Ok(server) => self.servers.push(server),
                Err(note) => self.client.update(|state| state.conversation.note(note)),
            }
        }
        Ok(reply)
    }

    /// Opens the session of the plan, and returns its id and the agent's reply.
    async fn open(&mut self, capabilities: &Value) -> Result<(String, Value), HandshakeError> {
        let can_fork = offers(capabilities, "fork");
        let reply = match (&self.plan.context, restore_method(capabilities)) {
            (ConversationStart::Fresh, _) => {
                self.call("session/new", self.session_params()).await?
            }
            (ConversationStart::Resume(id), Some(method)) => {
                return Ok((id.clone(), self.restore(method, id, None).await?));
            }
            (ConversationStart::Fork(id), _) if can_fork => {
                self.restore("session/fork", id, None).await?
            }
            (ConversationStart::ForkAt(point), _) if can_fork => self.fork_at(point).await?,
            _ => {
                let message = format!("{} cannot take up an earlier conversation", self.plan.name);
                return Err(HandshakeError::Refused(FailureCode::ContextLost.because(message)));
            }
        };
        match wire::string(&reply["sessionId"]).filter(|id| !id.is_empty()) {
            Some(id) => Ok((id, reply)),
            None => Err(self.unusable(&format!("gave no session id in reply to `{}`", self.step))),
        }
    }

    /// What every request that opens a session carries.
    pub(super) fn session_params(&self) -> Value {
        let mut params = json!({ "cwd": self.plan.program.cwd, "mcpServers": self.servers });
        if let Some(meta) = self.profile.and_then(Profile::session_meta) {
            params["_meta"] = meta;
        }
        let in_sandbox = self.profile.filter(|_| self.client.sandbox.get().is_some());
        if let Some(text) = in_sandbox.and_then(Profile::sandbox_instructions) {
            let content = json!([{ "type": "text", "text": text }]);
            params["systemPrompt"] = json!({ "mode": "append", "content": content });
        }
        params
    }

    /// Makes a request that the agent must not refuse.
    pub(super) async fn call(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> Result<Value, HandshakeError> {
        self.request(method, params).await?.map_err(|error| {
            let context = format!("{} refused `{method}`: ", self.plan.name);
            let code = FailureCode::AgentStartFailed;
            HandshakeError::Refused(failure(self.profile, &error, code, &context))
        })
    }

    pub(super) async fn request(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> Result<Reply, HandshakeError> {
        self.step = method;
        let reply = self.client.call_logged_in(method, params, &self.plan.program.cwd).await;
        reply.ok_or(HandshakeError::Ended)
    }

    pub(super) fn unusable(&self, why: &str) -> HandshakeError {
        let message = format!("{} {why}; use a version that Downbeat supports", self.plan.name);
        HandshakeError::Refused(FailureCode::AgentStartFailed.because(message))
    }
}

fn offers(capabilities: &Value, name: &str) -> bool {
    capabilities["sessionCapabilities"][name].is_object()
}

/// A resume replays nothing, so it is the cheaper of the two.
fn restore_method(capabilities: &Value) -> Option<&'static str> {
    let load = (capabilities["loadSession"] == true).then_some("session/load");
    offers(capabilities, "resume").then_some("session/resume").or(load)
}
