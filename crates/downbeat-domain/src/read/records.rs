//! Records that may not be there, and plain lists of them.

use super::Reader;
use crate::{
    Collaboration, Cursor, Event, Interaction, Node, Page, Phase, Prompt, PromptState, Result,
    Runtime, RuntimeId, Scope, Session, SessionId, SessionKey, SessionName, Turn, TurnKey,
    WorkspaceId,
};

/// How much open work a store has.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Workload {
    /// The phase of each open turn.
    pub open_turns: Vec<Phase>,
    /// How many questions wait for an answer.
    pub pending_interactions: usize,
    /// How many operations have not ended.
    pub open_operations: usize,
    /// How many agent processes there are.
    pub agents: usize,
}

/// # Optional records and lists
///
/// These fail only with an error of the store.
impl Reader<'_> {
    /// The end of the log.
    pub fn head(&self) -> Result<Cursor> {
        self.rows.head()
    }

    /// A session, if it is there.
    pub fn find_session(&self, key: &SessionKey) -> Result<Option<Session>> {
        self.rows.session(key)
    }

    /// The session with exactly this name, if there is one.
    pub fn find_session_named(
        &self,
        workspace: &WorkspaceId,
        name: &SessionName,
    ) -> Result<Option<Session>> {
        self.rows.session_named(workspace, name)
    }

    /// A turn, if it has been opened.
    pub fn find_turn(&self, key: &TurnKey) -> Result<Option<Turn>> {
        self.rows.turn(key)
    }

    /// The prompt that has, or will have, this turn, if one was accepted.
    pub fn find_prompt(&self, key: &TurnKey) -> Result<Option<Prompt>> {
        self.rows.prompt(key)
    }

    /// A runtime, unless it has ended and been forgotten.
    pub fn find_runtime(&self, id: &RuntimeId) -> Result<Option<Runtime>> {
        self.rows.runtime(id)
    }

    /// The collaboration that made the session `target`, if one did.
    pub fn find_collaboration(&self, target: &SessionKey) -> Result<Option<Collaboration>> {
        self.rows.collaboration(target)
    }

    /// A page of the sessions of a workspace.
    pub fn sessions(
        &self,
        workspace: &WorkspaceId,
        page: &Page<SessionId>,
    ) -> Result<Vec<Session>> {
        self.rows.sessions(workspace, page)
    }

    /// The sessions whose parent is a turn of this one, oldest first.
    pub fn children(&self, key: &SessionKey) -> Result<Vec<Session>> {
        self.rows.children(key)
    }

    /// The questions in `scope` that wait for an answer, oldest first.
    pub fn pending_interactions(&self, scope: &Scope) -> Result<Vec<Interaction>> {
        self.rows.pending_interactions(scope)
    }

    /// How many of a session's waiting prompts are paused.
    pub fn paused_prompts(&self, key: &SessionKey) -> Result<usize> {
        let queue = self.rows.queue(key)?;
        Ok(queue.iter().filter(|prompt| prompt.state == PromptState::Paused).count())
    }

    /// Every node that has ever shared the store.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        self.rows.nodes()
    }

    /// The first `limit` events that have yet to be [acknowledged](crate::Tx::acknowledge).
    pub fn outbox(&self, limit: usize) -> Result<Vec<Event>> {
        self.rows.outbox(None, limit)
    }

    /// How much open work the whole store has.
    pub fn workload(&self) -> Result<Workload> {
        Ok(Workload {
            open_turns: self.rows.open_turns()?.iter().map(Turn::phase).collect(),
            pending_interactions: self.rows.pending_interactions(&Scope::Store)?.len(),
            open_operations: self.rows.open_operations(&Scope::Store)?.len(),
            agents: self.rows.runtimes()?.len(),
        })
    }
}
