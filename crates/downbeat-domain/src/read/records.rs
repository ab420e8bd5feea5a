//! Records that may not be there, and plain lists of them.

use super::Reader;
use crate::error::refuse;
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
        Ok(self.rows.session(key)?.filter(Session::is_live))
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
        let mut live = Vec::new();
        let mut next = page.clone();
        loop {
            let batch = self.rows.sessions(workspace, &next)?;
            let is_last = batch.len() < next.limit;
            next.beyond = batch.last().map(|session| session.id.clone());
            live.extend(batch.into_iter().filter(Session::is_live));
            if is_last || live.len() >= page.limit {
                live.truncate(page.limit);
                return Ok(live);
            }
        }
    }

    /// The sessions whose parent is a turn of this one, oldest first.
    pub fn children(&self, key: &SessionKey) -> Result<Vec<Session>> {
        Ok(self.rows.children(key)?.into_iter().filter(Session::is_live).collect())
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

    /// Refuses while a turn or a goal is at work, which would go on in both a store and its copy.
    ///
    /// # Errors
    ///
    /// `subject_state`, which names a session.
    pub fn check_can_be_copied(&self) -> Result<()> {
        let in_turn = self.rows.open_turns()?.pop().map(|turn| turn.key().session);
        let Some(key) = in_turn.or(self.sessions_between_rounds(None)?.pop()) else {
            return Ok(());
        };
        let name = self.session(&key)?.name;
        refuse!(SubjectState, "session {name} is at work; wait for it or cancel it, and copy then")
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
