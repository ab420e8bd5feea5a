//! Adopting a conversation that began in an agent's own program.

use downbeat_domain::{
    Agent, AgentConversation, ClientRequestId, NewSession, Result, SessionKey, WorkspaceId,
};
use downbeat_host::Caller;

use crate::App;
use crate::app::session_name;

/// Where to look for an agent's conversations, and the session that one of them is to become.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImportSession {
    /// The client's id for it. A repeat returns the same session.
    pub request: ClientRequestId,
    /// Its workspace.
    pub workspace: WorkspaceId,
    /// Its agent; by default the user's.
    pub agent: Option<Agent>,
    /// The absolute path of the folder that the conversation is in; by default the user's home.
    pub cwd: Option<String>,
    /// Its name.
    pub name: Option<String>,
    /// What the caller wants the agent to have.
    pub caller: Caller,
}

impl ImportSession {
    /// The request with the id `request`, and every default.
    pub fn new(request: ClientRequestId) -> Self {
        Self {
            request,
            workspace: WorkspaceId::default(),
            agent: None,
            cwd: None,
            name: None,
            caller: Caller::default(),
        }
    }
}

impl App {
    /// The conversations that `request` could import, newest first. This changes nothing.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the folder or the agent cannot be used, and those of
    /// [`Host::conversations`](downbeat_host::Host::conversations).
    pub async fn conversations(&self, request: &ImportSession) -> Result<Vec<AgentConversation>> {
        self.host.conversations(&self.session_to_import(request).await?, &request.caller).await
    }

    /// Adopts the agent's conversation `id`, or its `last`, with its history.
    ///
    /// A repeat returns the same session, and so does a conversation that a session already has.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the folder, the agent or the name cannot be used, and those of
    /// [`Host::import`](downbeat_host::Host::import).
    pub async fn import(&self, request: &ImportSession, id: &str) -> Result<SessionKey> {
        let new = self.session_to_import(request).await?;
        Ok(self.host.import(new, id, &request.caller).await?.key())
    }

    async fn session_to_import(&self, request: &ImportSession) -> Result<NewSession> {
        let default_agent = self.platform.preferences().await?.default_agent;
        let agent = request.agent.clone().unwrap_or_else(|| Agent::named(default_agent));
        let cwd = self.folder_or_home(request.cwd.as_deref()).await?;
        self.check_agent(&agent, &cwd, &request.caller).await?;
        let key = self.new_key(&request.workspace, None, &request.request).await?;
        let mut new = NewSession::new(key, agent, cwd);
        new.uses_host_environment = request.caller.environment.is_none();
        new.sandbox = self.default_sandbox(&new.cwd).await?;
        new.name = request.name.as_deref().map(session_name).transpose()?;
        Ok(new)
    }
}
