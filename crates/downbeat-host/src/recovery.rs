//! Start-up: taking over from a host that may have stopped at any point.
//!
//! Each step is an ordinary transaction, so it is safe to crash here and run it all again.

use std::sync::Arc;

use downbeat_domain::{ExitCause, Result, RuntimeState, Turn, TurnKey};
use downbeat_ports::Lock;

use crate::core::Core;

impl Core {
    pub(crate) async fn recover(self: &Arc<Self>) -> Result<()> {
        // A store that cannot be written must still be read, and its agents stopped.
        let is_in_outage = self.is_in_outage().await;
        match self.write(Lock::Store, |tx| tx.requeue()).await {
            Err(error) if is_in_outage => tracing::warn!(%error, "leases are left to expire"),
            requeued => drop(requeued?),
        }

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
        let turns = self.read(move |store| store.open_turns_of(node.as_ref())).await?;
        let turns: Vec<_> = turns.iter().map(Turn::key).collect();
        if !is_in_outage {
            return self.settle_stale(&turns).await;
        }
        let core = self.clone();
        self.spawn(async move {
            while core.settle_stale(&turns).await.is_err() {
                core.back_off().await;
            }
        });
        Ok(())
    }

    /// Fails only if another try may succeed.
    async fn settle_stale(&self, turns: &[TurnKey]) -> Result<()> {
        for turn in turns {
            let key = turn.clone();
            match self.write(&turn.session, move |tx| tx.settle_if_stale(&key)).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    tracing::warn!(session = %turn.session.id, %error, "a turn cannot be recovered")
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }
}
