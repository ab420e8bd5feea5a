//! Start-up: taking over from a host that may have stopped at any point.
//!
//! Each step is an ordinary transaction, so it is safe to crash here and run it all again.

use std::sync::Arc;

use downbeat_domain::{ExitCause, Result, RuntimeState};
use downbeat_ports::Lock;

use crate::core::Core;

impl Core {
    pub(crate) async fn recover(self: &Arc<Self>) -> Result<()> {
        self.write(Lock::Store, |tx| tx.requeue()).await?;

        let node = self.node();
        for runtime in self.read(move |store| store.runtimes_of(node.as_ref())).await? {
            if runtime.state != RuntimeState::Ended && self.runtime.is_alive(&runtime.id).await {
                self.attach(&runtime);
            } else if let Err(error) = self.drain_and_finalize(&runtime, ExitCause::FoundDead).await
            {
                tracing::warn!(runtime = %runtime.id, %error, "a dead agent's reports must wait");
                self.attach(&runtime);
            }
        }

        let node = self.node();
        for turn in self.read(move |store| store.open_turns_of(node.as_ref())).await? {
            let turn = turn.key();
            let session = turn.session.clone();
            match self.write(&session, move |tx| tx.settle_if_stale(&turn)).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    tracing::warn!(session = %session.id, %error, "a turn cannot be recovered")
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }
}
