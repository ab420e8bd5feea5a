//! Renaming sessions, restoring and purging those in the trash, and pruning old ones.

use std::time::Duration;

use downbeat_domain::{
    ClientRequestId, ErrorCode, OldSession, Pruned, Result, SessionId, SessionKey, SessionName,
    Timestamp, WorkspaceId, spelling,
};
use downbeat_host::new_request_id;

use crate::App;
use crate::app::{invalid, session_name};
use crate::nodes::only_on;

impl App {
    /// Gives the session that `session` names the name `name`. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, `invalid_argument` if `name` cannot be a name, and
    /// `conflict` if another session has it.
    pub async fn rename(
        &self,
        workspace: &WorkspaceId,
        session: &str,
        name: &str,
        request: ClientRequestId,
    ) -> Result<SessionKey> {
        let name = session_name(name)?;
        let (workspace, old, new, id) =
            (workspace.clone(), session.to_owned(), name.clone(), request.clone());
        // By the time of a repeat, the old name is gone or another session's.
        let found =
            self.host.read(move |store| match store.changed_by(&workspace, new.as_str(), &id)? {
                Some(renamed) => Ok(renamed),
                None => store.resolve(&workspace, &old),
            });
        let key = found.await?.key();
        self.host.rename(&key, name, request).await.map(|()| key)
    }

    /// Brings back the latest removed session that `session` names, under `name` or its own.
    ///
    /// A repeat of `request` returns the same session.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if its worktrees are on another node, and those of
    /// [`Host::restore`](downbeat_host::Host::restore).
    pub async fn restore(
        &self,
        workspace: &WorkspaceId,
        session: &str,
        name: Option<&str>,
        request: ClientRequestId,
    ) -> Result<SessionKey> {
        let called = name.unwrap_or(session).to_owned();
        let name = name.map(session_name).transpose()?;
        let (workspace, text, id) = (workspace.clone(), session.to_owned(), request.clone());
        let found =
            self.host.read(move |store| match store.changed_by(&workspace, &called, &id)? {
                Some(restored) => Ok(restored),
                None => Ok(store.resolve_deleted(&workspace, &text)?.swap_remove(0)),
            });
        let session = found.await?;
        let key = session.key();
        if !session.is_live() {
            self.reachable_tree(&key, "restore a worktree").await?;
            self.host.restore(&key, name, request).await?;
        }
        Ok(key)
    }

    /// Erases the session in the trash that `session` names. Returns it and those that went with it.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if several there have that name or its worktrees are on another node, and
    /// those of [`Host::purge`](downbeat_host::Host::purge).
    pub async fn purge(&self, workspace: &WorkspaceId, session: &str) -> Result<Vec<SessionId>> {
        let (workspace, text) = (workspace.clone(), session.to_owned());
        let found = self.host.read(move |store| store.resolve_deleted(&workspace, &text)).await?;
        let [only] = found.as_slice() else {
            return Err(invalid(format!(
                "several sessions in the trash are named {session}; give an id"
            )));
        };
        self.purge_deleted(&only.key()).await
    }

    /// Purges each tree of `workspace`, also in the trash, that has been idle for `older_than`.
    ///
    /// One whose worktree holds work that is nowhere else, or is on another node, is skipped.
    ///
    /// # Errors
    ///
    /// Only those of the store and of files. What was purged until then stays so.
    pub async fn prune(
        &self,
        workspace: &WorkspaceId,
        older_than: Duration,
        dry_run: bool,
    ) -> Result<Pruned> {
        let age = spelling::millis(older_than).try_into().unwrap_or(i64::MAX);
        let before = Timestamp::from_millis(self.host.now().millis().saturating_sub(age));
        let asked = workspace.clone();
        let mut report = Pruned::default();
        report.dry_run = dry_run;
        for mut old in self.host.read(move |store| store.old_sessions(&asked, before)).await? {
            match self.prune_one(&SessionKey::new(workspace, &old.id), &old, before, dry_run).await
            {
                Ok(()) => report.pruned.push(old),
                // Another command has removed it meanwhile.
                Err(error) if error.code == ErrorCode::NotFound => {}
                Err(error) if error.is_refusal() => {
                    old.reason = Some(error.message);
                    report.skipped.push(old);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(report)
    }

    /// Empties the trash as its sessions expire, under the user's settings, until the host stops.
    pub async fn run_trash(self) {
        self.host.run_trash(|| self.trash_keep()).await;
    }

    /// How long a session stays in the trash, by the user's settings as they are now.
    pub async fn trash_keep(&self) -> Duration {
        // Reading them gives them to the host.
        if let Err(error) = self.platform.preferences().await {
            tracing::warn!(%error, "the trash keeps to the last good settings");
        }
        self.host.config().trash_keep
    }

    /// The key of the session that `request` makes.
    pub(crate) async fn new_key(
        &self,
        workspace: &WorkspaceId,
        name: Option<&SessionName>,
        request: &ClientRequestId,
    ) -> Result<SessionKey> {
        let wanted = SessionKey::made_by(workspace, name, request);
        self.host.read(move |store| store.key_beside_trash(wanted)).await
    }

    async fn prune_one(
        &self,
        key: &SessionKey,
        old: &OldSession,
        before: Timestamp,
        dry_run: bool,
    ) -> Result<()> {
        if old.deleted {
            let asked = key.clone();
            self.host.read(move |store| store.check_no_trashed_work(&asked)).await?;
        } else {
            self.check_removal(key, false).await?;
        }
        if dry_run {
            return Ok(());
        }
        if !old.deleted {
            // Once here, so that no new turn is canceled, and again as it is removed.
            let asked = key.clone();
            self.host.read(move |store| store.check_idle(&asked, before)).await?;
            self.trash_if_idle(key, false, new_request_id(), Some(before)).await?;
        }
        self.purge_deleted(key).await.map(drop)
    }

    async fn purge_deleted(&self, key: &SessionKey) -> Result<Vec<SessionId>> {
        let sessions = self.reachable_tree(key, "purge a worktree").await?;
        self.host.purge(key).await.map(|()| sessions)
    }

    /// The sessions that went to the trash with `key`, unless `action` needs another node's files.
    async fn reachable_tree(&self, key: &SessionKey, action: &str) -> Result<Vec<SessionId>> {
        let key = key.clone();
        let tree = self.host.read(move |store| store.deleted_tree(&key)).await?;
        if let Some(with_files) = tree.iter().find(|session| session.worktree.is_some())
            && let Some(node) = self.node_with_files(with_files).await?
        {
            return Err(only_on(&node, action));
        }
        Ok(tree.into_iter().map(|session| session.id).collect())
    }
}
