//! Starting, awaiting and stopping turns, and the queue in which prompts wait.

use downbeat_domain::{ClientRequestId, Steered, TurnId, TurnView};
use reqwest::Method;

use super::{Client, Result};
use crate::{
    Accepted, CancelRequest, CancelResponse, EditPromptRequest, ImplementRequest, QueueChange,
    SteerRequest, TurnRequest, WaitQuery, Waited,
};

impl Client {
    /// Sends a prompt to `session`, which is made if it is new, or to one that the daemon picks.
    /// It returns once the prompt is on disk. A repeat with the same `key` returns the same turn.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for an empty prompt or an unknown agent or folder, `limit_exceeded` if
    /// it is too large or the queue is full, and `conflict` if `key` was used for another prompt.
    pub async fn submit(
        &self,
        session: Option<&str>,
        key: &ClientRequestId,
        request: &TurnRequest,
    ) -> Result<Accepted> {
        let call = match session {
            Some(session) => self.post(&["sessions", session, "turns"])?,
            None => self.post(&["turns"])?,
        };
        call.key(key).body(request)?.json().await
    }

    /// Gives the running turn of `session` a message, or else makes that the next prompt. It
    /// returns once it is known which. A repeat with the same `key` returns the same.
    ///
    /// # Errors
    ///
    /// Those of [`Client::submit`], and `not_found` if there is no such session.
    pub async fn steer(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &SteerRequest,
    ) -> Result<Steered> {
        self.post(&["sessions", session, "steer"])?.key(key).body(request)?.json().await
    }

    /// One turn, or the prompt that is to become it.
    ///
    /// Here and in every other call, a turn may also be named by a unique prefix of its id, by its
    /// number or as `last`. Those can come to mean another turn, so for a call that has no `key`
    /// and may be sent again, look the id up first.
    pub async fn turn(&self, session: &str, turn: &TurnId) -> Result<TurnView> {
        self.get(&["sessions", session, "turns", turn.as_str()])?.json().await
    }

    /// Waits, for a minute at most, until a turn has ended or the session has nothing to run.
    pub async fn wait(&self, session: &str, query: &WaitQuery) -> Result<Waited> {
        self.get(&["sessions", session, "wait"])?.query(query).without_autostart().json().await
    }

    /// Waits until `turn` has ended, however long that takes, and returns it.
    pub async fn wait_for_turn(&self, session: &str, turn: &TurnId) -> Result<TurnView> {
        let query = WaitQuery { turn: Some(turn.clone()), timeout_ms: None };
        loop {
            if let Some(ended) = self.wait(session, &query).await?.turn {
                return Ok(ended);
            }
        }
    }

    /// Cancels `turn` and those below it. It returns once the turn has settled or the cancel has
    /// failed, which the response tells apart. A repeat finds it settled already.
    ///
    /// The turn is always named, so that a retry cannot hit the next one.
    pub async fn cancel(
        &self,
        session: &str,
        turn: &TurnId,
        force: bool,
    ) -> Result<CancelResponse> {
        let request = CancelRequest { turn: Some(turn.clone()), force, wait: true };
        self.post(&["sessions", session, "cancel"])?.body(&request)?.json().await
    }

    /// Approves a plan, and returns the turn that implements it. A repeat with the same `key` and
    /// the same `request.turn` returns the same turn.
    ///
    /// # Errors
    ///
    /// `subject_state` if the turn made no plan that can be approved.
    pub async fn implement(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &ImplementRequest,
    ) -> Result<Accepted> {
        self.post(&["sessions", session, "implement"])?.key(key).body(request)?.json().await
    }

    /// The prompts that wait, the next one first.
    pub async fn queue(&self, session: &str) -> Result<Vec<TurnView>> {
        self.get(&["sessions", session, "queue"])?.json().await
    }

    /// Like [`Client::queue`], with only the first 160 bytes of each prompt.
    pub async fn brief_queue(&self, session: &str) -> Result<Vec<TurnView>> {
        let query = crate::QueueQuery { brief: Some(true) };
        self.get(&["sessions", session, "queue"])?.query(&query).json().await
    }

    /// Lets paused prompts run. A repeat counts none.
    pub async fn resume_queue(&self, session: &str) -> Result<QueueChange> {
        self.post(&["sessions", session, "queue", "resume"])?.json().await
    }

    /// Replaces the text of a prompt that waits. A repeat with the same `key` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such prompt, and `conflict` if it no longer waits.
    pub async fn edit_queued(
        &self,
        session: &str,
        turn: &TurnId,
        key: &ClientRequestId,
        request: &EditPromptRequest,
    ) -> Result<TurnView> {
        let call = self.post(&["sessions", session, "queue", turn.as_str(), "edit"])?;
        call.key(key).body(request)?.json().await
    }

    /// Removes one prompt that waits. A repeat with the same `key` removes no other.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such prompt, and `conflict` if it has started.
    pub async fn drop_queued(
        &self,
        session: &str,
        turn: &TurnId,
        key: &ClientRequestId,
    ) -> Result<QueueChange> {
        let call = self.call(Method::DELETE, &["sessions", session, "queue", turn.as_str()])?;
        call.key(key).json().await
    }

    /// Removes every prompt that waits. A repeat counts none.
    pub async fn drop_queue(&self, session: &str) -> Result<QueueChange> {
        self.call(Method::DELETE, &["sessions", session, "queue"])?.json().await
    }
}
