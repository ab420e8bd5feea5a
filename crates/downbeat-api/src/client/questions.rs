//! Reading and answering what agents ask.

use downbeat_domain::{Interaction, InteractionId};

use super::{Client, Result};
use crate::AnswerRequest;

impl Client {
    /// The open questions of the workspace, or of `session` and those below it.
    pub async fn pending(&self, session: Option<&str>) -> Result<Vec<Interaction>> {
        self.get(&["interactions"])?.query(&[("session", session)]).json().await
    }

    /// A session's questions, open or not.
    pub async fn interactions(&self, session: &str) -> Result<Vec<Interaction>> {
        self.get(&["sessions", session, "interactions"])?.json().await
    }

    /// One question.
    pub async fn interaction(&self, id: &InteractionId) -> Result<Interaction> {
        self.get(&["interactions", id.as_str()])?.json().await
    }

    /// Answers a question. A repeat of the same answer succeeds, and changes nothing.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for a choice that is not on offer or a value that does not fit, and
    /// `conflict` if another answer came first.
    pub async fn answer(&self, id: &InteractionId, request: &AnswerRequest) -> Result<Interaction> {
        self.post(&["interactions", id.as_str(), "answer"])?.body(request)?.json().await
    }
}
