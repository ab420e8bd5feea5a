//! Ending agent processes, and clearing away dead ones.
//!
//! # Invariant: what an agent reported is committed before its end is
//!
//! So a turn that finished just before its agent died keeps its real outcome.

use downbeat_domain::{Loss, Runtime, RuntimeState};
use downbeat_ports::{RuntimeError, Stop};

use crate::core::Core;
use crate::setback::Attempt;

impl Core {
    /// Ends an agent with every process under it, and returns once that is on record.
    pub(crate) async fn stop_agent(&self, runtime: &Runtime, how: Stop) -> Attempt<()> {
        if runtime.state == RuntimeState::Starting {
            self.abandon_start(runtime).await?;
        }
        if !self.runtime.is_alive(&runtime.id).await {
            return self.bury(runtime, Loss::Vanished).await;
        }
        let id = runtime.id.clone();
        self.write(&runtime.session, move |tx| tx.retire(&id)).await?;
        match self.call(self.runtime.stop(&runtime.id, how)).await {
            Ok(last_report) => {
                self.catch_up(runtime, last_report).await?;
                self.dispose(runtime, Loss::Stopped).await
            }
            Err(RuntimeError::Gone) => self.bury(runtime, Loss::Stopped).await,
            Err(error) => Err(error.into()),
        }
    }

    /// An agent that is about to start looks dead too. Only what is seen after this can be trusted.
    pub(super) async fn abandon_start(&self, runtime: &Runtime) -> Attempt<()> {
        let id = runtime.id.clone();
        Ok(self.write(&runtime.session, move |tx| tx.retire_if_starting(&id)).await?)
    }

    /// Commits all that a dead runtime left behind, and records its end.
    pub(crate) async fn bury(&self, runtime: &Runtime, loss: Loss) -> Attempt<()> {
        self.catch_up(runtime, u64::MAX).await?;
        self.dispose(runtime, loss).await
    }

    pub(super) async fn dispose(&self, runtime: &Runtime, loss: Loss) -> Attempt<()> {
        let id = runtime.id.clone();
        self.write(&runtime.session, move |tx| tx.end_runtime(&id, &loss)).await?;
        self.call_off_starts(&runtime.id).await;
        match self.call(self.runtime.release(&runtime.id)).await {
            Ok(()) | Err(RuntimeError::Gone) => {}
            Err(error) => return Err(error.into()),
        }
        let id = runtime.id.clone();
        Ok(self.write(&runtime.session, move |tx| tx.forget_runtime(&id)).await?)
    }
}
