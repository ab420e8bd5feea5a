//! Ending agent processes, and recording the end of dead ones.
//!
//! # Invariant: what an agent reported is committed before its end is
//!
//! So a turn that finished just before its agent died keeps its real outcome.

use downbeat_domain::{ExitCause, Runtime, RuntimeState};
use downbeat_ports::{RuntimeError, Stop};

use crate::attempt_error::AttemptResult;
use crate::core::Core;

impl Core {
    /// Ends an agent with every process under it, and returns once that is on record.
    pub(crate) async fn stop_agent(&self, runtime: &Runtime, how: Stop) -> AttemptResult<()> {
        if runtime.state == RuntimeState::Starting {
            self.abandon_start(runtime).await?;
        }
        if !self.runtime.is_alive(&runtime.id).await {
            return self.drain_and_finalize(runtime, ExitCause::Vanished).await;
        }
        let id = runtime.id.clone();
        self.write(&runtime.session, move |tx| tx.retire(&id)).await?;
        match self.call(self.runtime.stop(&runtime.id, how)).await {
            Ok(last_report) => {
                self.catch_up(runtime, last_report).await?;
                self.finalize(runtime, ExitCause::Stopped).await
            }
            Err(RuntimeError::Gone) => self.drain_and_finalize(runtime, ExitCause::Stopped).await,
            Err(error) => Err(error.into()),
        }
    }

    /// Forbids a start that has not happened yet. An agent that is about to start looks dead,
    /// so only after this does "dead" mean that it will stay so.
    pub(super) async fn abandon_start(&self, runtime: &Runtime) -> AttemptResult<()> {
        let id = runtime.id.clone();
        Ok(self.write(&runtime.session, move |tx| tx.retire_if_starting(&id)).await?)
    }

    /// Commits the remaining reports of a dead runtime, and records its end.
    pub(crate) async fn drain_and_finalize(
        &self,
        runtime: &Runtime,
        exit: ExitCause,
    ) -> AttemptResult<()> {
        self.catch_up(runtime, u64::MAX).await?;
        self.finalize(runtime, exit).await
    }

    /// Records that a runtime has ended, releases it, and deletes its record.
    pub(crate) async fn finalize(&self, runtime: &Runtime, exit: ExitCause) -> AttemptResult<()> {
        self.record_stops().await?;
        let id = runtime.id.clone();
        self.write(&runtime.session, move |tx| tx.end_runtime(&id, &exit)).await?;
        self.abort_starts(&runtime.id).await;
        match self.call(self.runtime.release(&runtime.id)).await {
            Ok(()) | Err(RuntimeError::Gone) => {}
            Err(error) => return Err(error.into()),
        }
        let id = runtime.id.clone();
        Ok(self.write(&runtime.session, move |tx| tx.forget_runtime(&id)).await?)
    }
}
