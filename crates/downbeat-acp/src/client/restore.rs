//! Takes up an earlier conversation, and tells one that is lost from one that is out of reach.
//!
//! # Invariant: a conversation is called lost only if the agent does not have it
//!
//! `context_lost` invites the user to start over from the transcript, and that would throw away a
//! conversation which is only open elsewhere, or behind a bad proxy.

use downbeat_domain::{FailureCode, ForkPoint};
use serde_json::{Value, json};

use super::conversation::failure;
use super::handshake::{Handshake, HandshakeError};
use crate::Profile;
use crate::rpc::{self, RpcError};

const FORK: &str = "session/fork";

impl Handshake<'_> {
    /// Asks for the conversation `id` by `method`, up to the message `last`. Returns the reply.
    pub(super) async fn restore(
        &mut self,
        method: &'static str,
        id: &str,
        last: Option<&str>,
    ) -> Result<Value, HandshakeError> {
        let error = match self.request(method, self.restore_params(id, last)).await? {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        // A copy that cannot be made costs nothing: the transcript stands in for it.
        let is_lost =
            (method == FORK && !Profile::is_passing(&error)) || self.is_missing(id, &error).await;
        let name = &self.plan.name;
        let (code, context) = match is_lost {
            true if self.plan.inquiry.is_some() => {
                (FailureCode::ContextLost, format!("{name} has no conversation {id:?} here: "))
            }
            true => {
                (FailureCode::ContextLost, format!("{name} could not restore the conversation: "))
            }
            false => (
                FailureCode::ContextUnavailable,
                format!(
                    "{name} could not open the conversation this time, but has not said that it is gone; put this right and try again: "
                ),
            ),
        };
        Err(HandshakeError::Refused(failure(self.profile, &error, code, &context)))
    }

    /// Makes a copy of a conversation that ends at `point`. Returns the agent's reply.
    ///
    /// No flag announces this, and an agent that does not know it copies everything without a
    /// word. So it must first refuse a point that does not exist.
    pub(super) async fn fork_at(&mut self, point: &ForkPoint) -> Result<Value, HandshakeError> {
        let nowhere = self.restore_params(&point.context, Some("no-such-message"));
        if self.request(FORK, nowhere).await?.is_ok() {
            let message = format!("{} can only copy a conversation whole", self.plan.name);
            return Err(HandshakeError::Refused(FailureCode::ContextLost.because(message)));
        }
        self.restore(FORK, &point.context, Some(&point.message)).await
    }

    fn restore_params(&self, id: &str, last: Option<&str>) -> Value {
        let mut params = self.session_params();
        params["sessionId"] = id.into();
        if let Some(message) = last {
            let fork = json!({ "version": 1, "messageId": message });
            params["_meta"]["jetbrains"] = json!({ "air": { "fork": fork } });
        }
        params
    }

    async fn is_missing(&mut self, id: &str, error: &RpcError) -> bool {
        if [rpc::RESOURCE_NOT_FOUND, rpc::METHOD_NOT_FOUND].contains(&error.code)
            || Profile::says_not_found(error)
        {
            return true;
        }
        self.profile.is_some_and(Profile::hides_why_it_cannot_restore)
            && self.list().await.is_ok_and(|listed| listed.iter().all(|it| it.id != id))
    }
}
