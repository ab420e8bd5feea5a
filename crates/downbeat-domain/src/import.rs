//! Adopting a conversation that began in the agent's own program.
//!
//! Reading it changes nothing at the agent, and one transaction stores it. So a crash leaves the
//! whole session or none of it, and an import needs no operation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::prompt::slash_command;
use crate::{
    Agent, AgentInfo, ConversationStart, ForkPoint, MessageKind, MessageUpdate, NewSession,
    Outcome, Page, Reader, Result, Session, SessionId, SessionKey, Timestamp, TurnId, TurnKey,
    TurnOrigin, Tx, Usage, WorkspaceId,
};

/// A conversation that an agent keeps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AgentConversation {
    /// The agent's id for it.
    pub id: String,
    /// The agent's title for it.
    pub title: Option<String>,
    /// When it last changed.
    pub updated_at: Option<Timestamp>,
    /// The session that has it, if it was imported or began here.
    pub session: Option<SessionId>,
}

/// A conversation as its agent replayed it.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ImportedConversation {
    /// What the agent said about itself, with its id for the conversation.
    pub info: AgentInfo,
    /// Its turns, oldest first.
    pub turns: Vec<ImportedTurn>,
    /// What it has cost so far, if the agent said.
    pub cost: Option<f64>,
}

/// One turn of an [`ImportedConversation`].
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ImportedTurn {
    /// What the user said.
    pub prompt: String,
    /// What the agent said and did. The ids must be unique in the conversation.
    pub messages: Vec<MessageUpdate>,
    /// Where it ends in the agent's history, if the agent can fork there.
    pub fork_point: Option<ForkPoint>,
}

impl ImportedTurn {
    /// A replay does not say how a turn ended, only whether the agent got as far as an answer.
    fn outcome(&self) -> Outcome {
        match self.messages.iter().rfind(|message| message.kind != MessageKind::Notice) {
            Some(last) if last.kind == MessageKind::Text => Outcome::Completed,
            None if slash_command(&self.prompt).is_some() => Outcome::Completed,
            _ => Outcome::Interrupted,
        }
    }
}

/// # Imports
impl Tx<'_> {
    /// Stores `conversation` as the session `new`, whose next prompt resumes it.
    ///
    /// If `new` is there already, or another session has that conversation, that session is
    /// returned and nothing changes. To be sure of that, lock the whole store.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::create_session`], and `conflict` if two messages share an id.
    pub fn import(
        &mut self,
        new: &NewSession,
        conversation: &ImportedConversation,
    ) -> Result<Session> {
        let context = &conversation.info.context;
        if let Some(earlier) = self.read().earlier_import(new, Some(context))? {
            return Ok(earlier);
        }
        self.create_session(new)?;
        for (index, turn) in conversation.turns.iter().enumerate() {
            let id = TurnId::derived(["import", new.key.id.as_str(), &index.to_string()]);
            self.import_turn(&new.key.turn(&id), turn)?;
        }
        self.edit_session(&new.key, |session| {
            session.imported = Some(context.clone());
            session.context = ConversationStart::Resume(context.clone());
            session.info = Some(conversation.info.clone());
            session.usage = Usage { context_cost: conversation.cost, ..Usage::default() };
        })
    }

    fn import_turn(&mut self, key: &TurnKey, imported: &ImportedTurn) -> Result<()> {
        self.open_turn(key)?;
        self.edit_turn(key, |turn| {
            turn.origin = TurnOrigin::Import;
            turn.fork_point.clone_from(&imported.fork_point);
        })?;
        if !imported.prompt.is_empty() {
            self.record_prompt(key, &imported.prompt)?;
        }
        imported.messages.iter().try_for_each(|message| self.update_message(key, message))?;
        self.end_turn(key, imported.outcome().into()).map(drop)
    }
}

/// # Imports
impl Reader<'_> {
    /// The session that an import would only repeat: `new` itself, or one that has `conversation`.
    ///
    /// # Errors
    ///
    /// `conflict` if `new` is there, and was not imported.
    pub fn earlier_import(
        &self,
        new: &NewSession,
        conversation: Option<&str>,
    ) -> Result<Option<Session>> {
        if let Some(session) = self.find_session(&new.key)? {
            if session.imported.is_none() {
                refuse!(Conflict, "the request id was used for something else; use a new id");
            }
            return Ok(Some(session));
        }
        let Some(conversation) = conversation else { return Ok(None) };
        let workspace = &new.key.workspace;
        match self.sessions_by_conversation(workspace, &new.agent)?.get(conversation) {
            Some(id) => self.find_session(&SessionKey::new(workspace, id)),
            None => Ok(None),
        }
    }

    /// The sessions of `agent`, by its ids for the conversations that they have or came from.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn sessions_by_conversation(
        &self,
        workspace: &WorkspaceId,
        agent: &Agent,
    ) -> Result<BTreeMap<String, SessionId>> {
        let mut found = BTreeMap::new();
        let mut page = Page::oldest(crate::read::BATCH);
        loop {
            let sessions = self.sessions(workspace, &page)?;
            for session in sessions.iter().filter(|session| &session.agent == agent) {
                for id in session.conversation_id().into_iter().chain(session.imported.as_deref()) {
                    found.insert(id.to_owned(), session.id.clone());
                }
            }
            let Some(newest) = sessions.last() else { return Ok(found) };
            page = page.beyond(Some(newest.id.clone()));
        }
    }
}
