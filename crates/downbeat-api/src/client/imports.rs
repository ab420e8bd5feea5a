//! Adopting conversations that began in an agent's own program.

use downbeat_domain::{AgentConversation, ClientRequestId, SessionView};

use super::{Client, Result};
use crate::{ConversationSource, ImportRequest};

impl Client {
    /// The conversations that an agent keeps for a folder, newest first. This changes nothing.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for an unknown agent or folder, or an agent that cannot list them.
    pub async fn conversations(
        &self,
        source: &ConversationSource,
    ) -> Result<Vec<AgentConversation>> {
        self.post(&["imports", "list"])?.body(source)?.json().await
    }

    /// Adopts a conversation with its history. A repeat returns the same session, whatever its `key`.
    ///
    /// # Errors
    ///
    /// `not_found` if the agent has no such conversation, and `conflict` if the name is taken.
    pub async fn import(
        &self,
        key: &ClientRequestId,
        request: &ImportRequest,
    ) -> Result<SessionView> {
        self.post(&["imports"])?.key(key).body(request)?.json().await
    }
}
