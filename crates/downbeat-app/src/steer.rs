//! Steering a running turn.

use downbeat_domain::{Result, Session, Steered, Submission};
use downbeat_host::Caller;

use crate::App;

impl App {
    /// Gives the running turn of `session` a message, or else makes that the next prompt, under the
    /// user's permission rules. It returns once it is known which.
    ///
    /// A repeat of the request id returns the same, and the agent gets the message at most once.
    ///
    /// # Errors
    ///
    /// Those of [`Host::steer`](downbeat_host::Host::steer).
    pub async fn steer(
        &self,
        session: &Session,
        mut message: Submission,
        caller: Caller,
    ) -> Result<Steered> {
        message.rules.splice(..0, self.platform.preferences().await?.rules);
        let caller =
            if self.other_node(&session.node).is_none() { caller } else { Caller::default() };
        self.host.steer(&session.key(), message, &caller).await
    }
}
