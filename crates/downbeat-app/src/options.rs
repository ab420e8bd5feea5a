//! Asking an agent what it offers, before there is a session.

use downbeat_domain::{Agent, OptionsView, Result};
use downbeat_host::Caller;

use crate::App;

impl App {
    /// Starts an agent on this node only to learn what it offers with `model`, and ends it again.
    ///
    /// By default it is the user's agent, in the user's home. Nothing is stored, and a repeat asks
    /// again.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the folder or the agent cannot be used, and those of
    /// [`Host::options_of_agent`](downbeat_host::Host::options_of_agent).
    pub async fn options_of_agent(
        &self,
        agent: Option<Agent>,
        cwd: Option<&str>,
        model: Option<String>,
        caller: &Caller,
    ) -> Result<OptionsView> {
        let default_agent = self.platform.preferences().await?.default_agent;
        let agent = agent.unwrap_or_else(|| Agent::named(default_agent));
        let cwd = self.folder_or_home(cwd).await?;
        self.check_agent(&agent, &cwd, caller).await?;
        self.host.options_of_agent(agent, cwd, model, caller).await
    }
}
