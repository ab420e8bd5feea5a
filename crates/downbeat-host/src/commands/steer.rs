//! Steering a running turn.

use downbeat_domain::{Result, Scope, SessionKey, Steered, Submission};

use super::Caller;
use crate::Host;

impl Host {
    /// Stores `message` against the session's running turn, and waits until it is known how that
    /// reaches the agent. If the agent cannot take it, or no turn is running, it is the next
    /// prompt. It never cancels anything.
    ///
    /// A repeat of its request id returns the same, and the agent gets the message at most once.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::steer`](downbeat_domain::Tx::steer), and `shutting_down` if the host stops
    /// first. The message is then delivered by the next host, if it was stored.
    pub async fn steer(
        &self,
        session: &SessionKey,
        message: Submission,
        caller: &Caller,
    ) -> Result<Steered> {
        let request = message.request.clone();
        let core = self.core.clone();
        let key = session.clone();
        let caller = caller.clone();
        let command = async move {
            let session = key.clone();
            let claim = core.first_claim();
            let commit = core.write(&key, move |tx| {
                let operation = tx.steer(&session, &message)?;
                claim(tx, operation.as_ref())
            });
            if let Some(claimed) = core.callers.with_caller(&key, &caller, commit).await? {
                core.attempt(claimed).await;
            }
            Ok(())
        };
        self.core.run_to_completion(command).await?;
        let key = session.clone();
        self.wait_until(Scope::Session(key.clone()), move |store| store.steered(&key, &request))
            .await
    }
}
