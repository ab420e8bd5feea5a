//! Asks an agent which conversations it keeps, or what one of them holds, and then ends it.

use std::sync::Arc;

use downbeat_domain::{AgentConversation, AgentInfo, FailureCode, ImportedConversation};
use downbeat_ports::{RuntimeResult, Stop};
use serde::Deserialize;
use serde_json::{Value, json};

use super::handshake::{Handshake, HandshakeError};
use super::replay::Replay;
use super::{Client, wire};
use crate::call::{Inquiry, LaunchPlan};
use crate::helper::Helper;
use crate::limits;

/// The answer to an [`Inquiry`].
#[derive(Default)]
pub struct Findings {
    pub listed: Vec<AgentConversation>,
    pub read: ImportedConversation,
}

/// Kills an agent whose caller has stopped waiting.
struct StopOnDrop(Arc<Client>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.ask_to_stop(Stop::Now);
    }
}

impl Client {
    /// Starts an agent for the inquiry of `plan`, and returns once it is dead again.
    pub async fn inquire(helper: Helper, plan: Box<LaunchPlan>) -> RuntimeResult<Findings> {
        let client = StopOnDrop(Self::new(helper));
        let started = client.0.start(Ok(plan)).await;
        client.0.stop(Stop::Gently).await;
        started.map(|_| client.0.update(|state| std::mem::take(&mut state.findings)))
    }
}

impl Handshake<'_> {
    /// Carries out `inquiry`, given the agent's reply to `initialize`.
    pub(super) async fn inquire(
        &mut self,
        inquiry: &Inquiry,
        about: &Value,
    ) -> Result<AgentInfo, HandshakeError> {
        let mut findings = Findings::default();
        match inquiry {
            Inquiry::List
                if about["agentCapabilities"]["sessionCapabilities"]["list"].is_object() =>
            {
                findings.listed = self.list().await?;
            }
            Inquiry::List => {
                return Err(self.unsupported("cannot list its conversations; give the id of one"));
            }
            Inquiry::Read(id) => findings.read = self.read(id, about).await?,
        }
        self.client.update(|state| state.findings = findings);
        Ok(AgentInfo::default())
    }

    /// The agent's conversations of its folder. A page may be empty and still not be the last.
    pub(super) async fn list(&mut self) -> Result<Vec<AgentConversation>, HandshakeError> {
        let mut params = json!({ "cwd": self.plan.program.cwd });
        let mut listed = Vec::new();
        for _ in 0..limits::LIST_PAGES {
            let page = self.call("session/list", params.clone()).await?;
            listed.extend(wire::items(&page["sessions"]).filter_map(conversation));
            match wire::string(&page["nextCursor"]) {
                Some(cursor) => params["cursor"] = cursor.into(),
                None => return Ok(listed),
            }
        }
        Err(self.unusable("never came to the end of its list of conversations"))
    }

    async fn read(
        &mut self,
        id: &str,
        about: &Value,
    ) -> Result<ImportedConversation, HandshakeError> {
        if self.profile.is_some_and(|profile| profile.takes_for_an_alias(id)) {
            return Err(
                self.unsupported("needs the whole id, which its own list shows in brackets")
            );
        }
        let capabilities = &about["agentCapabilities"];
        // Unlike a load, a read works while the agent's own program has the conversation open.
        let method = match about["_meta"]["sessionRead"]["supported"].as_bool() {
            Some(true) => "_session/read",
            _ if capabilities["loadSession"] == true => "session/load",
            _ => {
                return Err(
                    self.unsupported("cannot replay a conversation, so none can be imported")
                );
            }
        };
        let replay = Replay::new(id, self.profile);
        self.client.update(|state| state.conversation.replay = Some(replay));
        let reply = self.restore(method, id, None).await?;
        let replay = self.client.update(|state| state.conversation.replay.take());
        let Some(mut read) = replay.and_then(Replay::finish) else {
            let limit = limits::IMPORT_BYTES >> 20;
            return Err(self
                .unsupported(&format!("replayed over {limit} MiB, which is too much to import")));
        };
        read.info = self.describe(id, capabilities, &super::settings::Settings::read(&reply));
        Ok(read)
    }

    fn unsupported(&self, why: &str) -> HandshakeError {
        HandshakeError::Refused(
            FailureCode::Unsupported.because(format!("{} {why}", self.plan.name)),
        )
    }
}

fn conversation(entry: &Value) -> Option<AgentConversation> {
    let mut conversation = AgentConversation::default();
    conversation.id = wire::string(&entry["sessionId"])?;
    conversation.title = wire::string(&entry["title"]);
    conversation.updated_at = Deserialize::deserialize(&entry["updatedAt"]).ok();
    Some(conversation)
}
