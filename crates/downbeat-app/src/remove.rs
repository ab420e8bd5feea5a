//! Deleting a session with its worktrees.
//!
//! # Invariant: the record goes last
//!
//! So a removal that is refused or cut off halfway leaves no worktree without a session, and can be
//! repeated.

use std::sync::Arc;

use downbeat_domain::{Removal, Result, SessionId, SessionKey, Worktree};
use downbeat_ports::Workspaces;

use crate::App;
use crate::nodes::only_on;

/// What was deleted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removed {
    /// The session and those below it.
    pub sessions: Vec<SessionId>,
    /// The branches of their worktrees that were kept, because they hold unmerged commits.
    pub kept_branches: Vec<String>,
    /// The worktrees that were kept, because another session works in them.
    pub kept_worktrees: Vec<String>,
}

impl App {
    /// Closes a session, and deletes its record, its worktree and those of the sessions below it.
    ///
    /// `force` discards uncommitted work in the worktrees.
    ///
    /// # Errors
    ///
    /// - `not_found` if there is no such session. That includes a repeat.
    /// - `subject_state` if a worktree has work that would be lost.
    /// - `invalid_argument` if its worktrees are on another node.
    pub async fn remove(&self, key: &SessionKey, force: bool) -> Result<Removed> {
        let lookup = key.clone();
        let session = self.host.read(move |store| store.session(&lookup)).await?;
        if let Some(node) = self.node_with_files(&session).await?
            && !self.removal(key).await?.worktrees.is_empty()
        {
            return Err(only_on(&node, "remove a worktree"));
        }
        // The worktrees of a lost node have gone with it.
        let is_here = self.other_node(&session.node).is_none();
        if is_here {
            let removal = self.removal_once_made(key).await?;
            for worktree in removal.worktrees.iter().filter(|_| !force) {
                self.workspaces_for(key, &removal, worktree)
                    .await?
                    .check_removable(worktree)
                    .await?;
            }
        }
        self.host.close(key).await?;

        // Until the close, an agent could still start a child.
        let removal =
            if is_here { self.removal_once_made(key).await? } else { self.removal(key).await? };
        let mut kept_branches = Vec::new();
        for id in removal.sessions.iter().filter(|_| is_here && !removal.worktrees.is_empty()) {
            self.host.stop_landing(&SessionKey::new(&key.workspace, id)).await?;
        }
        for worktree in removal.worktrees.iter().rev().filter(|_| is_here) {
            let workspaces = self.workspaces_for(key, &removal, worktree).await?;
            if workspaces.remove_worktree(worktree, force).await? {
                kept_branches.push(worktree.branch.clone());
            }
        }
        self.host.remove(key).await?;
        if let Err(error) = self.platform.reclaim().await {
            tracing::warn!(%error, "a deleted session's space is not given back yet");
        }
        let kept_worktrees = removal.shared_worktrees.into_iter().map(|it| it.path).collect();
        Ok(Removed { sessions: removal.sessions, kept_branches, kept_worktrees })
    }

    /// The adapter for `worktree`: a confined one, if a session that works in it has a sandbox.
    async fn workspaces_for(
        &self,
        root: &SessionKey,
        removal: &Removal,
        worktree: &Worktree,
    ) -> Result<Arc<dyn Workspaces>> {
        let keys = removal.sessions.iter().map(|id| SessionKey::new(&root.workspace, id));
        let (keys, worktree) = (Vec::from_iter(keys), worktree.clone());
        let confined = self.host.read(move |store| {
            let sessions: Vec<_> =
                keys.iter().map(|it| store.session(it)).collect::<Result<_>>()?;
            let mut within =
                sessions.into_iter().filter(|it| it.worktree.as_ref() == Some(&worktree));
            Ok(within.find(|it| !it.command_level().is_off()))
        });
        match confined.await? {
            Some(session) => self.host.workspaces_of(&session),
            None => self.host.workspaces(),
        }
    }

    async fn removal(&self, key: &SessionKey) -> Result<Removal> {
        let key = key.clone();
        self.host.read(move |store| store.removal(&key)).await
    }

    /// The removal of `key`, after waiting for any of its worktrees that is being made.
    async fn removal_once_made(&self, key: &SessionKey) -> Result<Removal> {
        let removal = self.removal(key).await?;
        for id in removal.sessions.iter().filter(|_| !removal.worktrees.is_empty()) {
            self.host.wait_for_worktree(&SessionKey::new(&key.workspace, id)).await?;
        }
        Ok(removal)
    }
}
