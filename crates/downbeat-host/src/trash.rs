//! Renaming sessions, and keeping the [trash](downbeat_domain::trash).
//!
//! # Invariant: the record says where a worktree belongs before it is moved
//!
//! So after a crash [`Host::run_trash`] finishes a removal, and takes back a restore that was cut off.

use std::time::Duration;

use downbeat_domain::trash::TrashedFiles;
use downbeat_domain::{
    ClientRequestId, Cursor, ErrorCode, EventBody, Result, Scope, Session, SessionKey, SessionName,
    Timestamp, Tx, Worktree,
};

use crate::Host;
use crate::core::{Core, unless_stopped};

/// How long the trash waits after a fault, such as a full disk.
const RETRY_PAUSE: Duration = Duration::from_secs(60);
/// How far back in the log a host that starts looks for a removal.
const RECENT_EVENTS: u16 = 256;

impl Host {
    /// Changes a session's name. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::rename_session`].
    pub async fn rename(
        &self,
        session: &SessionKey,
        name: SessionName,
        request: ClientRequestId,
    ) -> Result<()> {
        let key = session.clone();
        self.core.write(session, move |tx| tx.rename_session(&key, &name, &request)).await
    }

    /// Closes a session, and moves it to the trash with those below it and their worktrees.
    ///
    /// With `idle_since`, it is refused if any of them has been used since then. Returns the branches
    /// that were kept because they hold unmerged commits.
    ///
    /// # Errors
    ///
    /// Those of [`Host::close`] and [`Tx::trash_session`], and `io` if the session is in the trash
    /// but a worktree could not follow yet.
    pub async fn trash(
        &self,
        session: &SessionKey,
        request: ClientRequestId,
        idle_since: Option<Timestamp>,
    ) -> Result<Vec<String>> {
        self.close(session).await?;
        self.give_up_unstored_output(session).await?;
        self.wait_for_last_snapshot(session).await?;
        let (core, key) = (self.core.clone(), session.clone());
        let trash = async move {
            let _moving = core.trash_moves.lock().await;
            let marked = key.clone();
            core.write(&key, move |tx| {
                idle_since.map_or(Ok(()), |since| tx.read().check_idle(&marked, since))?;
                tx.trash_session(&marked, &request)
            })
            .await?;
            core.move_to_trash(&key).await.map_err(|error| {
                ErrorCode::Io.because(format!(
                    "the session is in the trash, but not yet its worktree: {error}"
                ))
            })
        };
        self.core.run_to_completion(trash).await
    }

    /// Brings a session back from the trash with its worktrees, under `name` or its own. It is closed
    /// until its next prompt.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::restore_session`], and `conflict` if something is in a worktree's way.
    pub async fn restore(
        &self,
        session: &SessionKey,
        name: Option<SessionName>,
        request: ClientRequestId,
    ) -> Result<()> {
        let (core, session) = (self.core.clone(), session.clone());
        let restore = async move {
            let _moving = core.trash_moves.lock().await;
            let (key, wanted) = (session.clone(), name.clone());
            core.write(&session, move |tx| tx.begin_restore(&key, wanted.as_ref())).await?;
            let mut restored = Vec::new();
            for worktree in core.trashed_worktrees(&session).await? {
                restored.push(core.workspaces()?.restore_worktree(&worktree).await?);
            }
            let key = session.clone();
            core.write(&session, move |tx| {
                tx.restore_session(&key, name.as_ref(), &restored, &request)
            })
            .await
        };
        self.core.run_to_completion(restore).await
    }

    /// Erases a session that is in the trash, with its worktrees.
    ///
    /// # Errors
    ///
    /// `not_found` if it is not there, and `io` if it is gone but not yet all of its text or files.
    pub async fn purge(&self, session: &SessionKey) -> Result<()> {
        let key = session.clone();
        self.erase(session, move |tx| tx.purge_deleted(&key)).await
    }

    /// Purges this node's sessions as their time in the trash ends, and finishes the removals that a
    /// crash or a fault cut off, until the host stops.
    ///
    /// `refresh` is called before a session is purged for its age, so that a longer `trash_keep` can
    /// be [set](Host::set_config) first. In between this sleeps, on at most one timer.
    pub async fn run_trash<F: Future>(&self, refresh: impl Fn() -> F) {
        let (core, signals) = (&self.core, self.core.store.signals());
        let work = async {
            // The last host may have died between an erasure and its release.
            let mut owes_release = !matches!(self.has_recent_removal().await, Ok(false));
            loop {
                let seen = signals.trash_version();
                let tended = self.tend_trash(&refresh, owes_release).await;
                owes_release = tended.is_err();
                let next = tended.unwrap_or_else(|error| {
                    tracing::warn!(%error, "the trash must wait");
                    Some(core.after(RETRY_PAUSE))
                });
                let changed = async {
                    tokio::select! {
                        biased;
                        () = signals.trash_changed_since(seen) => true,
                        () = core.trash_keep_changed.notified() => false,
                    }
                };
                owes_release |= match next {
                    Some(time) => core.until(time, changed).await.unwrap_or(false),
                    None => changed.await,
                };
            }
        };
        unless_stopped::<()>(core.stopping.clone(), work).await;
    }

    /// Commits `begin`, which marks `session` as being erased, and then erases it.
    pub(crate) async fn erase(
        &self,
        session: &SessionKey,
        begin: impl Fn(&mut Tx<'_>) -> Result<bool> + Send + 'static,
    ) -> Result<()> {
        let (core, key) = (self.core.clone(), session.clone());
        let erase = async move {
            let is_erased = core.write(&key, begin).await?;
            let rest = if is_erased {
                core.store.release_space().await
            } else {
                core.finish_erasing(&key).await
            };
            rest.map_err(|error| {
                ErrorCode::Io.because(format!(
                    "the session is gone, but not yet all of its text and files, which will be tried again: {error}"
                ))
            })
        };
        self.core.run_to_completion(erase).await
    }

    /// Whether the log ends with a removal, or nearly so.
    async fn has_recent_removal(&self) -> Result<bool> {
        self.read(|store| {
            let mut after = Cursor(store.head()?.0.saturating_sub(u64::from(RECENT_EVENTS)));
            loop {
                let page = store.events(&Scope::Store, after, usize::from(RECENT_EVENTS))?;
                let has_removal = page.events.iter().any(|it| it.body == EventBody::SessionRemoved);
                if has_removal || page.events.is_empty() {
                    return Ok(has_removal);
                }
                after = page.cursor;
            }
        })
        .await
    }

    /// Does what is due in the trash. Returns when the next session expires.
    async fn tend_trash<F: Future>(
        &self,
        refresh: &impl Fn() -> F,
        owes_release: bool,
    ) -> Result<Option<Timestamp>> {
        let node = self.node();
        let trash = self.read(move |store| store.trash_of(node.as_ref())).await?;
        let expiry =
            |session: &Session| session.own_deletion().map(|it| it.at + self.config().trash_keep);
        if trash.iter().filter_map(expiry).any(|expiry| expiry <= self.now()) {
            refresh().await;
        }
        let mut next = None::<Timestamp>;
        let mut result = Ok(());
        for session in &trash {
            let (Some(deletion), Some(expiry)) = (session.own_deletion(), expiry(session)) else {
                continue;
            };
            let key = session.key();
            let done = if deletion.erasing {
                self.core.finish_erasing(&key).await
            } else if expiry <= self.now() {
                self.purge(&key).await
            } else {
                next = Some(next.map_or(expiry, |next| next.min(expiry)));
                if deletion.files != TrashedFiles::Moving {
                    continue;
                }
                let _moving = self.core.trash_moves.lock().await;
                self.core.move_to_trash(&key).await.map(drop)
            };
            match done {
                // A command has restored or purged it meanwhile.
                Err(error) if error.code == ErrorCode::NotFound => {}
                // One that fails must not hold up the others.
                done => result = result.and(done),
            }
        }
        if owes_release {
            self.core.store.release_space().await?;
        }
        result.map(|()| next)
    }

    /// Waits for the closing snapshot of a turn that a close has just ended, so that it can be undone
    /// after a restore.
    async fn wait_for_last_snapshot(&self, session: &SessionKey) -> Result<()> {
        let (key, node) = (session.clone(), self.node());
        self.wait_until(Scope::Session(session.clone()), move |store| {
            let session = store.session(&key)?;
            let last =
                session.last_turn.filter(|_| session.closed && session.active_turn.is_none());
            let is_over = last.map_or(Ok(true), |last| store.is_over(&key.turn(&last)))?;
            Ok((is_over || !store.is_run_by(node.as_ref(), &key)?).then_some(()))
        })
        .await
    }
}

impl Core {
    /// The worktrees of the removed session `key` that lie on this machine, and that nobody uses.
    async fn trashed_worktrees(&self, key: &SessionKey) -> Result<Vec<Worktree>> {
        let (key, node) = (key.clone(), self.node());
        self.read(move |store| match store.is_run_by(node.as_ref(), &key)? {
            true => store.trashed_worktrees(&key),
            false => Ok(Vec::new()),
        })
        .await
    }

    /// Moves the worktrees of `key` that are due to the trash, and returns the branches that stay.
    /// The caller holds `trash_moves`.
    async fn move_to_trash(&self, session: &SessionKey) -> Result<Vec<String>> {
        let (key, node) = (session.clone(), self.node());
        let is_due = self.read(move |store| {
            let is_moving = |it: &Session| {
                it.deleted.as_ref().is_some_and(|it| it.files == TrashedFiles::Moving)
            };
            Ok(store.deleted_tree(&key)?.iter().any(is_moving)
                && store.is_run_by(node.as_ref(), &key)?)
        });
        let mut kept_branches = Vec::new();
        if is_due.await? {
            for worktree in self.trashed_worktrees(session).await?.into_iter().rev() {
                if self.workspaces()?.trash_worktree(&worktree).await? {
                    kept_branches.push(worktree.branch);
                }
            }
            let key = session.clone();
            self.write(session, move |tx| tx.mark_trashed_files(&key, TrashedFiles::Kept)).await?;
        }
        Ok(kept_branches)
    }

    async fn finish_erasing(&self, session: &SessionKey) -> Result<()> {
        match self.purge_worktrees(session).await {
            // Somebody else has finished it.
            Err(error) if error.code == ErrorCode::NotFound => {}
            purged => purged?,
        }
        // A release after each step makes the room that the next one needs.
        let mut releases = true;
        loop {
            if releases && let Err(error) = self.store.release_space().await {
                tracing::debug!(%error, "space is given back only at the end of this erasure");
                releases = false;
            }
            let key = session.clone();
            if self.write(session, move |tx| tx.erase_step(&key)).await? {
                return self.store.release_space().await;
            }
        }
    }

    async fn purge_worktrees(&self, session: &SessionKey) -> Result<()> {
        let _moving = self.trash_moves.lock().await;
        self.move_to_trash(session).await?;
        for worktree in self.trashed_worktrees(session).await? {
            let asked = worktree.clone();
            if !self.read(move |store| store.is_needed_by_trash(&asked)).await? {
                self.workspaces()?.purge_worktree(&worktree).await?;
            }
        }
        Ok(())
    }
}
