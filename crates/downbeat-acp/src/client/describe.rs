//! Starts an agent only to ask what it offers.

use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::{AgentSettings, Failure, OptionsView};
use downbeat_ports::{RuntimeResult, Stop};

use super::Client;
use crate::call::LaunchPlan;
use crate::{Profile, limits};

/// Kills the agent if the call is dropped.
struct KillOnDrop<'a>(&'a Client);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        self.0.ask_to_stop(Stop::Now);
    }
}

impl Client {
    pub async fn describe(
        self: Arc<Self>,
        plan: Result<Box<LaunchPlan>, Failure>,
        settings: &AgentSettings,
    ) -> RuntimeResult<OptionsView> {
        let _kill = KillOnDrop(&self);
        let view = self.start_and_ask(plan, settings).await;
        self.stop(Stop::Gently).await;
        view
    }

    async fn start_and_ask(
        self: &Arc<Self>,
        plan: Result<Box<LaunchPlan>, Failure>,
        settings: &AgentSettings,
    ) -> RuntimeResult<OptionsView> {
        let mut info = self.start(plan).await?;
        self.configure(settings).await?;
        // The commands follow the reply that opens a session, and nothing says whether any will.
        let wait = match self.inspect(|state| state.conversation.profile) {
            Some(Profile::Shell) => Duration::ZERO,
            Some(_) => limits::COMMANDS_WAIT,
            None => limits::UNKNOWN_COMMANDS_WAIT,
        };
        let listed = self.until(|state| state.gone || state.conversation.listed.commands.is_some());
        tokio::time::timeout(wait, listed).await.unwrap_or_default();
        self.when_ready(|agent| {
            info.adopt(agent.settings.offer());
            Ok(OptionsView::new(info, agent.listed.commands.clone().unwrap_or_default()))
        })
        .await
    }
}
