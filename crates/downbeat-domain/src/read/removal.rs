//! What goes, and what stays, when a session is deleted.

use std::path::Path;

use super::{BATCH, Reader};
use crate::{Page, Result, SessionId, SessionKey, Worktree};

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
        let mut sessions = Vec::new();
        let mut worktrees = Vec::new();
        for session in self.subtree(key)? {
            sessions.push(session.id);
            if let Some(worktree) = session.worktree.filter(|it| !worktrees.contains(it)) {
                worktrees.push(worktree);
            }
        }

        let mut shared_worktrees = Vec::new();
        let mut page = Page::newest(BATCH);
        while !worktrees.is_empty() {
            let batch = self.rows.sessions(&key.workspace, &page)?;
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
