//! What agents offer.

use downbeat_domain::OptionsView;

use super::{Client, Result};
use crate::OptionsRequest;

impl Client {
    /// The modes, models, options and slash commands that a session's agent last offered.
    pub async fn options(&self, session: &str) -> Result<OptionsView> {
        self.get(&["sessions", session, "options"])?.json().await
    }

    /// Starts an agent only to learn what it offers. Nothing is stored, and a repeat asks again.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for an unknown agent, folder or model, and `subject_state` if the agent
    /// does not start.
    pub async fn options_of_agent(&self, request: &OptionsRequest) -> Result<OptionsView> {
        self.post(&["options"])?.body(request)?.json().await
    }
}
