//! Looks after an agent's sandbox, from its start to its end.

use std::sync::Arc;

use downbeat_domain::Failure;
use downbeat_ports::{RuntimeError, RuntimeResult, Stop};

use super::Client;
use crate::call::LaunchPlan;
use crate::{off_thread, sandbox};

impl Client {
    /// Makes the sandbox of `plan`, if it has one. Returns the plan that starts the agent in there.
    pub(super) async fn confine(
        self: &Arc<Self>,
        mut plan: Box<LaunchPlan>,
    ) -> Result<Box<LaunchPlan>, Failure> {
        if plan.sandbox.is_none() {
            return Ok(plan);
        }
        let client = Arc::downgrade(self);
        let on_refusal =
            move |said: String| client.upgrade().into_iter().for_each(|it| it.notify([&said]));
        let (made, plan) =
            off_thread(move || (sandbox::confine(&mut plan, on_refusal), plan)).await;
        if let Some(sandbox) = made? {
            self.sandbox.get_or_init(|| sandbox);
        }
        Ok(plan)
    }

    /// Ends an idle agent whose sandbox no longer holds as it was made, so that the host starts
    /// another for the next prompt.
    pub(super) async fn end_if_sandbox_is_broken(&self) -> RuntimeResult<()> {
        let sandbox = self.sandbox.get().filter(|_| self.inspect(|it| it.conversation.is_idle()));
        match sandbox {
            Some(sandbox) if !sandbox.is_intact().await => {
                self.stop(Stop::Gently).await;
                Err(RuntimeError::Gone)
            }
            _ => Ok(()),
        }
    }

    /// Called before each prompt.
    pub(super) async fn resume_watch(&self) -> RuntimeResult<()> {
        let Some(sandbox) = self.sandbox.get() else { return Ok(()) };
        sandbox.resume_watch().await.map_err(|error| RuntimeError::Refused(error.into()))
    }

    /// Called when the agent has begun a turn by itself. One that cannot be watched is stopped.
    pub(super) async fn watch_own_turn(&self) {
        let Some(sandbox) = self.sandbox.get() else { return };
        if let Err(error) = sandbox.resume_watch().await {
            self.update(|state| state.fault = Some(error.into()));
            self.ask_to_stop(Stop::Now);
        }
    }

    /// Called once the agent has started, and before the end of a turn is reported, so that its
    /// snapshot has the user's settings.
    pub(super) async fn restore_settings(&self) {
        let Some(sandbox) = self.sandbox.get() else { return };
        let has_more_work = self.inspect(|state| state.conversation.has_more_work());
        self.notify(sandbox.restore(has_more_work).await);
    }

    /// Called once the agent's tree is dead.
    pub(super) async fn close_sandbox(&self) {
        let Some(sandbox) = self.sandbox.get() else { return };
        self.notify(sandbox.close().await);
    }

    fn notify(&self, sentences: impl IntoIterator<Item: ToString>) {
        for sentence in sentences {
            self.update(|state| state.conversation.note_once(sentence.to_string()));
        }
    }
}
