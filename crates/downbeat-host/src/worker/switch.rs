//! Ends a session's agent, so that another can take over.

use downbeat_domain::Lease;
use downbeat_domain::operation::AgentEnded;
use downbeat_ports::Stop;

use crate::attempt_error::AttemptResult;
use crate::core::Core;

impl Core {
    pub(super) async fn end_agent(&self, lease: &Lease) -> AttemptResult<AgentEnded> {
        // Under the lease, so that a late attempt cannot find the agent that took over.
        let length = self.timing().lease;
        let found = self.write_leased(lease, move |tx, lease| {
            tx.renew(lease, tx.now() + length)?;
            let session = tx.read().session(&lease.session)?;
            Ok((tx.read().runtime_of(&session)?, session))
        });
        if let (Some(runtime), session) = found.await? {
            // After a restart only this agent's runtime has the environment for the next.
            self.recall_environment(&session).await;
            self.stop_agent(&runtime, Stop::Gently).await?;
        }
        Ok(AgentEnded)
    }
}
