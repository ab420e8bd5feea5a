//! What every use case shares: the host, the platform, and the check of an agent.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use downbeat_domain::{Agent, Error, ErrorCode, Result, SandboxLevel, SessionName};
use downbeat_host::{Caller, Host};
use downbeat_ports::{Environment, Platform};

/// The use cases, over one host. Clones share it.
///
/// # Errors
///
/// Besides the refusals that each use case lists, any can fail as a command of the [`Host`] can, or
/// with an error of the [`Platform`]. One that looks at a folder is `invalid_argument` if the host
/// has no [workspaces](downbeat_host::HostBuilder::workspaces).
#[derive(Clone)]
pub struct App {
    pub(crate) host: Host,
    pub(crate) platform: Arc<dyn Platform>,
}

impl App {
    /// The use cases of `host`, with the settings and the agents of `platform`.
    pub fn new(host: Host, platform: Arc<dyn Platform>) -> Self {
        Self { host, platform }
    }

    /// The host, for queries and for the commands that need nothing added.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The platform.
    pub fn platform(&self) -> &dyn Platform {
        self.platform.as_ref()
    }

    /// The sandbox of a new session in `cwd` that names none.
    pub(crate) async fn default_sandbox(&self, cwd: &str) -> Result<SandboxLevel> {
        let user = self.platform.preferences().await?.sandbox;
        Ok(SandboxLevel::default_of(user, self.platform.project_sandbox(cwd.as_ref()).await?))
    }

    pub(crate) async fn check_agent(
        &self,
        agent: &Agent,
        cwd: &str,
        caller: &Caller,
    ) -> Result<()> {
        let environment = caller.environment.clone().unwrap_or_else(Environment::of_this_process);
        self.platform.check_agent(agent, Path::new(cwd), &environment).await
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").field("host", &self.host).finish_non_exhaustive()
    }
}

/// Reads a session's name, which must be able to stand in a path of the HTTP API.
pub(crate) fn session_name(text: &str) -> Result<SessionName> {
    if matches!(text.trim(), "" | "." | "..") {
        return Err(invalid(format!("{text:?} cannot be a session's name")));
    }
    text.parse()
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    ErrorCode::InvalidArgument.because(message)
}
