//! What goes, and what stays, when a session is deleted.

use std::path::Path;

use super::{BATCH, Reader};
use crate::error::refuse;
use crate::{
    OperationKind, Page, Result, Scope, Session, SessionId, SessionKey, WorkspaceId, Worktree,
};

/// What deleting a session would take with it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Removal {
    /// The session and those below it, each before its children.
    pub sessions: Vec<SessionId>,
    /// Their worktrees that no other session works in, in the same order.
    pub worktrees: Vec<Worktree>,
    /// Their worktrees that stay, because another session works in them.
    pub shared_worktrees: Vec<Worktree>,
}

/// # Deleting sessions
impl Reader<'_> {
    /// What deleting the session `key` would take with it.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn removal(&self, key: &SessionKey) -> Result<Removal> {
        self.removal_of(&key.workspace, self.subtree(key)?)
    }

    /// Refuses to delete a session that has an open turn, a live agent or work on its files.
    pub(crate) fn check_unused(&self, session: &Session) -> Result<()> {
        if session.active_turn.is_some() || session.runtime.is_some() {
            refuse!(SubjectState, "session {} is in use; close it first", session.name);
        }
        self.check_no_worktree_pending(session)?;
        let open = self.rows.open_operations(&Scope::Session(session.key()))?;
        if open.iter().any(|operation| operation.subject.kind == OperationKind::Undo) {
            refuse!(SubjectState, "an undo of {} is under way; try again", session.name);
        }
        Ok(())
    }

    pub(crate) fn removal_of(
        &self,
        workspace: &WorkspaceId,
        tree: Vec<Session>,
    ) -> Result<Removal> {
        let mut sessions = Vec::new();
        let mut worktrees = Vec::new();
        for session in tree {
            sessions.push(session.id);
            if let Some(worktree) = session.worktree.filter(|it| !worktrees.contains(it)) {
                worktrees.push(worktree);
            }
        }

        let mut shared_worktrees = Vec::new();
        let mut page = Page::newest(BATCH);
        while !worktrees.is_empty() {
            let batch = self.sessions(workspace, &page)?;
            for staying in batch.iter().filter(|other| !sessions.contains(&other.id)) {
                let is_used = |it: &mut Worktree| Path::new(&staying.cwd).starts_with(&it.path);
                shared_worktrees.extend(worktrees.extract_if(.., is_used));
            }
            let Some(last) = batch.last() else { break };
            page = page.beyond(Some(last.id.clone()));
        }
        Ok(Removal { sessions, worktrees, shared_worktrees })
    }
}
