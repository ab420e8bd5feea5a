//! Sending a prompt again, and withdrawing one that starts a session.

use downbeat_domain::{ClientRequestId, SessionView};

use super::{Client, Result};
use crate::{Accepted, AgainRequest, WithdrawRequest};

impl Client {
    /// Sends the prompt of `turn` again, with its attachments and its settings. A repeat with the
    /// same `key` returns the same new turn.
    ///
    /// # Errors
    ///
    /// `subject_state` if the turn is open or had no prompt, and those of [`Client::submit`].
    pub async fn send_again(
        &self,
        session: &str,
        turn: &str,
        key: &ClientRequestId,
        request: &AgainRequest,
    ) -> Result<Accepted> {
        let call = self.post(&["sessions", session, "turns", turn, "again"])?;
        call.key(key).body(request)?.json().await
    }

    /// Closes the new session that [`Client::submit`] makes for `key`, even before that returns.
    ///
    /// # Errors
    ///
    /// `not_found` if that request has made no session so far.
    pub async fn withdraw(
        &self,
        key: &ClientRequestId,
        request: &WithdrawRequest,
    ) -> Result<SessionView> {
        self.post(&["turns", "withdraw"])?.key(key).body(request)?.json().await
    }
}
