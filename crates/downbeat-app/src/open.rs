//! Opening a session before it has a prompt.

use downbeat_domain::{
    Agent, ClientRequestId, NewSession, Policy, Result, SandboxLevel, SessionKey, WorkspaceId,
};
use downbeat_host::Caller;

use crate::App;

/// A session that is to be opened before its first prompt.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OpenSession {
    /// The client's id for it. A repeat returns the same session.
    pub request: ClientRequestId,
    /// Its workspace.
    pub workspace: WorkspaceId,
    /// Its agent; by default the user's.
    pub agent: Option<Agent>,
    /// The absolute path of its folder; by default the user's home.
    pub cwd: Option<String>,
    /// What happens to an approval that no rule decides.
    pub policy: Policy,
    /// Its sandbox; by default the user's or the project's.
    pub sandbox: Option<SandboxLevel>,
    /// What the caller wants the agent to have.
    pub caller: Caller,
}

impl OpenSession {
    /// The request with the id `request`, and every default.
    pub fn new(request: ClientRequestId) -> Self {
        Self {
            request,
            workspace: WorkspaceId::default(),
            agent: None,
            cwd: None,
            policy: Policy::default(),
            sandbox: None,
            caller: Caller::default(),
        }
    }
}

impl App {
    /// Makes a session and starts its agent. If that fails, no session is left.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the folder or the agent cannot be used, and those of
    /// [`Host::open_session`](downbeat_host::Host::open_session).
    pub async fn open(&self, request: OpenSession) -> Result<SessionKey> {
        let default_agent = self.platform.preferences().await?.default_agent;
        let agent = request.agent.unwrap_or_else(|| Agent::named(default_agent));
        let cwd = self.folder_or_home(request.cwd.as_deref()).await?;
        self.check_agent(&agent, &cwd, &request.caller).await?;
        let key = self.new_key(&request.workspace, None, &request.request).await?;
        let mut new = NewSession::new(key.clone(), agent, cwd);
        new.sandbox = match request.sandbox {
            Some(level) => level,
            None => self.default_sandbox(&new.cwd).await?,
        };
        self.host.open_session(new, request.policy, &request.caller).await?;
        Ok(key)
    }
}
