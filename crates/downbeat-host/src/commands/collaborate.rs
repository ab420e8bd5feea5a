//! Consulting, delegating, handing off and forking.

use downbeat_domain::{Collaboration, CollaborationRequest, Result, SessionKey};

use super::Caller;
use crate::Host;

impl Host {
    /// Stores a collaboration with its target session and first turn.
    ///
    /// A repeat of its request id returns the same collaboration, as it now stands.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::collaborate`](downbeat_domain::Tx::collaborate).
    pub async fn collaborate(
        &self,
        request: CollaborationRequest,
        caller: &Caller,
    ) -> Result<Collaboration> {
        let source = request.source.clone();
        let target = request.target();
        let limits = self.config().tree;
        let commit = self.core.write(&source, move |tx| tx.collaborate(&request, limits));
        self.core.callers.with_caller(&target, caller, commit).await
    }

    /// Records that the asking agent has the result of `target`.
    ///
    /// A result that is never collected goes to that agent with its next prompt.
    pub async fn collect(&self, target: &SessionKey) -> Result<()> {
        let key = target.clone();
        self.core.write(target, move |tx| tx.collect(&key)).await
    }
}
