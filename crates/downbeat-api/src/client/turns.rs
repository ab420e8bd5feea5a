//! Starting, awaiting and stopping turns, and the queue in which prompts wait.

use downbeat_domain::{ClientRequestId, TurnId, TurnView};
use reqwest::Method;

use super::{Client, Result};
use crate::{
    Accepted, CancelRequest, CancelResponse, ImplementRequest, QueueChange, TurnRequest, WaitQuery,
    Waited,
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

    /// One turn, or the prompt that is to become it.
    pub async fn turn(&self, session: &str, turn: &TurnId) -> Result<TurnView> {
        self.get(&["sessions", session, "turns", turn.as_str()])?.json().await
    }

    /// Waits, for a minute at most, until a turn has ended or the session has nothing to run.
    pub async fn wait(&self, session: &str, query: &WaitQuery) -> Result<Waited> {
        self.get(&["sessions", session, "wait"])?.query(query).waiting_out_a_stop().json().await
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

    /// Lets paused prompts run. A repeat counts none.
    pub async fn resume_queue(&self, session: &str) -> Result<QueueChange> {
        self.post(&["sessions", session, "queue", "resume"])?.json().await
    }

    /// Removes every prompt that waits. A repeat counts none.
    pub async fn drop_queue(&self, session: &str) -> Result<QueueChange> {
        self.call(Method::DELETE, &["sessions", session, "queue"])?.json().await
    }
}
