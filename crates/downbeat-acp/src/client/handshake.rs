//! Opens the conversation with an agent that has just started.

use downbeat_domain::{AgentInfo, Context, Failure, FailureCode};
use serde_json::{Value, json};

use super::attachments::PromptCapabilities;
use super::conversation::{Steering, failure};
use super::settings::Settings;
use super::{Client, State, mcp};
use crate::call::LaunchPlan;
use crate::profile::{PLAN_MODE, Profile};
use crate::rpc::ACP_VERSION;

/// Why a handshake ended early.
pub enum HandshakeError {
    Refused(Failure),
    /// The agent's process ended.
    Ended,
}

pub struct Handshake<'a> {
    client: &'a Client,
    plan: &'a LaunchPlan,
    profile: Option<Profile>,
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
        let capabilities = self.initialize().await?;
        let has = |name: &str| capabilities["sessionCapabilities"][name].is_object();
        // A resume replays nothing, so it is the cheaper of the two.
        let load = (capabilities["loadSession"] == true).then_some("session/load");
        let restore = has("resume").then_some("session/resume").or(load);
        let (context, session) = match (&self.plan.context, restore) {
            (Context::Fresh, _) => self.open("session/new", None).await?,
            (Context::Resume(context), Some(method)) => self.open(method, Some(context)).await?,
            (Context::Fork(context), _) if has("fork") => {
                self.open("session/fork", Some(context)).await?
            }
            _ => {
                let message = format!("{} cannot take up an earlier conversation", self.plan.name);
                return Err(HandshakeError::Refused(FailureCode::ContextLost.because(message)));
            }
        };
        let settings = Settings::read(&session);
        let mut info = AgentInfo::default();
        info.context = context.clone();
        (info.can_resume, info.can_fork) = (restore.is_some(), has("fork"));
        info.adopt(settings.offer());
        info.plan_mode = info.modes.iter().find(|&mode| mode == PLAN_MODE).cloned();
        self.client.update(|State { conversation, .. }| {
            info.default_mode = settings.default_mode(conversation.profile).map(Into::into);
            conversation.listed.offer = settings.offer();
            (conversation.session, conversation.settings) = (context, settings);
            info.can_steer = conversation.steering.is_supported;
            conversation.prompt_capabilities =
                PromptCapabilities::read(&capabilities, self.profile);
        });
        Ok(info)
    }

    /// Returns the agent's capabilities.
    async fn initialize(&mut self) -> Result<Value, HandshakeError> {
        let params = json!({
            "protocolVersion": ACP_VERSION,
            "clientCapabilities": {
                "elicitation": { "form": {} },
                "subagents": {},
                "session": { "notices": {} },
                "_meta": { "terminal_output_delta": true },
            },
            "clientInfo": { "name": "downbeat", "version": env!("CARGO_PKG_VERSION") },
        });
        let reply = self.call("initialize", params, FailureCode::AgentStartFailed).await?;
        if let Some(version) = reply["protocolVersion"].as_u64().filter(|&v| v != ACP_VERSION) {
            return Err(self.unusable(&format!("speaks ACP version {version}, not {ACP_VERSION}")));
        }
        let recognised = reply["agentInfo"]["name"].as_str().and_then(Profile::from_agent_name);
        self.profile = self.profile.or(recognised);
        let cost = self.plan.context_cost.filter(|_| match self.plan.context {
            Context::Resume(_) => true,
            Context::Fork(_) => self.profile.is_none_or(Profile::forks_keep_their_cost),
            _ => false,
        });
        self.client.update(|State { conversation, .. }| {
            conversation.steering.is_supported = Steering::is_offered_in(&reply);
            (conversation.profile, conversation.cost) = (self.profile, cost.unwrap_or(0.0));
        });
        for server in &self.plan.mcp_servers {
            match mcp::server(server, &reply["agentCapabilities"]) {
                Ok(server) => self.servers.push(server),
                Err(note) => self.client.update(|state| state.conversation.note(note)),
            }
        }
        Ok(reply["agentCapabilities"].clone())
    }

    /// Opens a session, perhaps from an `earlier` one, and returns its id and the agent's reply.
    async fn open(
        &mut self,
        method: &'static str,
        earlier: Option<&str>,
    ) -> Result<(String, Value), HandshakeError> {
        let mut params = json!({ "cwd": self.plan.program.cwd, "mcpServers": self.servers });
        if let Some(meta) = self.profile.and_then(Profile::session_meta) {
            params["_meta"] = meta;
        }
        let mut code = FailureCode::AgentStartFailed;
        if let Some(earlier) = earlier {
            (params["sessionId"], code) = (earlier.into(), FailureCode::ContextLost);
        }
        let reply = self.call(method, params, code).await?;
        let id = match method {
            "session/new" | "session/fork" => reply["sessionId"].as_str(),
            _ => earlier,
        };
        match id.filter(|id| !id.is_empty()) {
            Some(id) => Ok((id.to_owned(), reply)),
            None => Err(self.unusable(&format!("gave no session id in reply to `{method}`"))),
        }
    }

    async fn call(
        &mut self,
        method: &'static str,
        params: Value,
        code: FailureCode,
    ) -> Result<Value, HandshakeError> {
        self.step = method;
        let reply = self.client.call_logged_in(method, params, &self.plan.program.cwd).await;
        reply.ok_or(HandshakeError::Ended)?.map_err(|error| {
            let context = match code {
                FailureCode::ContextLost => {
                    format!("{} could not restore the conversation: ", self.plan.name)
                }
                _ => format!("{} refused `{method}`: ", self.plan.name),
            };
            HandshakeError::Refused(failure(self.profile, &error, code, &context))
        })
    }

    fn unusable(&self, why: &str) -> HandshakeError {
        let message = format!("{} {why}; use a version that Downbeat supports", self.plan.name);
        HandshakeError::Refused(FailureCode::AgentStartFailed.because(message))
    }
}
