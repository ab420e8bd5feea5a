//! Removing a session with its worktrees: to the trash, or for good.
//!
//! # Invariant: when a live session is deleted for good, its record goes last
//!
//! So a removal that is refused or cut off halfway leaves no worktree without a session, and can be
//! repeated.

use std::sync::Arc;

use downbeat_domain::{
    ClientRequestId, Removal, Result, SessionId, SessionKey, Timestamp, Worktree,
};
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
        let (removal, is_here) = self.close_for_removal(key, force).await?;
        let mut kept_branches = Vec::new();
        for worktree in removal.worktrees.iter().rev().filter(|_| is_here) {
            let workspaces = self.workspaces_for(key, &removal, worktree).await?;
            let asked = worktree.clone();
            let is_kept =
                match self.host.read(move |store| store.is_needed_by_trash(&asked)).await? {
                    true => workspaces.trash_worktree(worktree).await?,
                    false => workspaces.remove_worktree(worktree, force).await?,
                };
            kept_branches.extend(is_kept.then(|| worktree.branch.clone()));
        }
        self.host.remove(key).await?;
        if let Err(error) = self.platform.reclaim().await {
            tracing::warn!(%error, "a deleted session's space is not given back yet");
        }
        let kept_worktrees = removal.shared_worktrees.into_iter().map(|it| it.path).collect();
        Ok(Removed { sessions: removal.sessions, kept_branches, kept_worktrees })
    }

    /// Closes a session, and moves it to the trash with those below it and their worktrees.
    ///
    /// Work that is only in a worktree needs `force`, since the trash is emptied in time.
    ///
    /// # Errors
    ///
    /// Those of [`App::remove`] and [`Host::trash`](downbeat_host::Host::trash).
    pub async fn trash(
        &self,
        key: &SessionKey,
        force: bool,
        request: ClientRequestId,
    ) -> Result<Removed> {
        let lookup = key.clone();
        self.host.read(move |store| store.session(&lookup)).await?.check_unseen(&request)?;
        self.trash_if_idle(key, force, request, None).await
    }

    pub(crate) async fn trash_if_idle(
        &self,
        key: &SessionKey,
        force: bool,
        request: ClientRequestId,
        idle_since: Option<Timestamp>,
    ) -> Result<Removed> {
        let (removal, _) = self.close_for_removal(key, force).await?;
        let kept_branches = self.host.trash(key, request, idle_since).await?;
        let kept_worktrees = removal.shared_worktrees.into_iter().map(|it| it.path).collect();
        Ok(Removed { sessions: removal.sessions, kept_branches, kept_worktrees })
    }

    /// Refuses a removal that would lose work or needs another node. Returns whether the session's
    /// files are on this machine.
    pub(crate) async fn check_removal(&self, key: &SessionKey, force: bool) -> Result<bool> {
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
        Ok(is_here)
    }

    /// Stops all work in a tree that may be removed. Returns what goes, and whether it is here.
    async fn close_for_removal(&self, key: &SessionKey, force: bool) -> Result<(Removal, bool)> {
        let is_here = self.check_removal(key, force).await?;
        self.host.close(key).await?;

        // Until the close, an agent could still start a child.
        let removal =
            if is_here { self.removal_once_made(key).await? } else { self.removal(key).await? };
        for id in removal.sessions.iter().filter(|_| is_here && !removal.worktrees.is_empty()) {
            self.host.stop_landing(&SessionKey::new(&key.workspace, id)).await?;
        }
        Ok((removal, is_here))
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
