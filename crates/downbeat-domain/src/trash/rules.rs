//! Renaming a session, moving it to the trash and back, and erasing it in steps.

use super::{Deletion, TrashedFiles};
use crate::error::refuse;
use crate::{
    ClientRequestId, Event, EventBody, FailureCode, Result, Scope, Session, SessionKey,
    SessionName, Tx, Worktree, limits,
};

/// # Upkeep
impl Tx<'_> {
    /// Changes a session's name. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, and `conflict` if another has the name.
    pub fn rename_session(
        &mut self,
        key: &SessionKey,
        name: &SessionName,
        request: &ClientRequestId,
    ) -> Result<()> {
        let mut session = self.read().session(key)?;
        if session.has_seen(request) || &session.name == name {
            return Ok(());
        }
        if self.rows.session_named(&key.workspace, name)?.is_some() {
            refuse!(Conflict, "there is already a session named {name}; choose another name");
        }
        session.name = name.clone();
        session.remember(request);
        self.rows.put_session(&session)?;
        self.emit(key, None, EventBody::SessionRenamed { name: name.clone() })
    }

    /// Hides a session and those below it, and frees their names. Their rows stay.
    ///
    /// Their worktrees are then due to be moved to the trash. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, `subject_state` if one of them is in use,
    /// `conflict` if it has been restored since `request` removed it, and
    /// `invalid_argument` if the store keeps no trash.
    pub fn trash_session(&mut self, key: &SessionKey, request: &ClientRequestId) -> Result<()> {
        if !self.rows.has_trash() {
            refuse!(InvalidArgument, "this store keeps no trash; purge the session instead");
        }
        if self.rows.session(key)?.is_some_and(|it| !it.is_live() && it.has_seen(request)) {
            return Ok(());
        }
        self.read().session(key)?.check_unseen(request)?;
        let tree = self.end_leftover_work(key)?;
        // The top is marked for the worktrees below it too, since only it is looked after.
        let any_has_files = tree.iter().any(|session| session.worktree.is_some());
        for mut session in tree.into_iter().rev() {
            let has_files = session.worktree.is_some() || (any_has_files && session.id == key.id);
            let files = if has_files { TrashedFiles::Moving } else { TrashedFiles::None };
            let deletion = Deletion { at: self.now, top: key.id.clone(), files, erasing: false };
            session.deleted = Some(Box::new(deletion));
            if session.id == key.id {
                session.remember(request);
            }
            self.rows.put_session(&session)?;
            self.announce_removal(&session)?;
        }
        Ok(())
    }

    /// Records where the worktrees of the removed session `key` stand.
    #[doc(hidden)]
    pub fn mark_trashed_files(&mut self, key: &SessionKey, files: TrashedFiles) -> Result<()> {
        for mut session in self.read().deleted_tree(key)? {
            if let Some(deletion) = &mut session.deleted
                && ![TrashedFiles::None, files].contains(&deletion.files)
            {
                deletion.files = files;
                self.rows.put_session(&session)?;
            }
        }
        Ok(())
    }

    /// Checks that a session can be restored, before its worktrees leave the trash. Until it is,
    /// they count as due to be moved there again.
    #[doc(hidden)]
    pub fn begin_restore(&mut self, key: &SessionKey, name: Option<&SessionName>) -> Result<()> {
        self.restorable_tree(key, name)?;
        self.mark_trashed_files(key, TrashedFiles::Moving)
    }

    /// Brings a session back from the trash, with those that went with it, under `name` or its own.
    ///
    /// `worktrees` are theirs as they now stand. A child whose name has been taken is called by its
    /// id. A repeat of `request` changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if it is not in the trash, `conflict` if its name has been taken, and
    /// `subject_state` if its parent is in the trash.
    pub fn restore_session(
        &mut self,
        key: &SessionKey,
        name: Option<&SessionName>,
        worktrees: &[Worktree],
        request: &ClientRequestId,
    ) -> Result<()> {
        if self.read().find_session(key)?.is_some_and(|session| session.has_seen(request)) {
            return Ok(());
        }
        for mut session in self.restorable_tree(key, name)? {
            if session.id == key.id {
                session.name = name.cloned().unwrap_or(session.name);
                session.remember(request);
            } else if self.rows.session_named(&key.workspace, &session.name)?.is_some() {
                session.name = SessionName::new(session.id.as_str())?;
            }
            if let Some(own) = &mut session.worktree
                && let Some(now) = worktrees.iter().find(|now| now.path == own.path)
            {
                own.branch.clone_from(&now.branch);
            }
            session.deleted = None;
            session.was_restored = true;
            self.rows.put_session(&session)?;
            self.emit(&session.key(), None, EventBody::SessionRestored { name: session.name })?;
        }
        Ok(())
    }

    /// Hides a live session for good, with all below it. Returns whether they are erased already;
    /// if not, [`Tx::erase_step`] does the rest. Their worktrees are left where they are.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, and `subject_state` if one of them is in use.
    pub fn purge_session(&mut self, key: &SessionKey) -> Result<bool> {
        if !self.rows.has_trash() {
            return self.remove_session(key).map(|()| true);
        }
        self.end_leftover_work(key)?;
        self.begin_erasing(self.read().session(key)?)
    }

    /// Like [`Tx::purge_session`], for a session in the trash.
    ///
    /// # Errors
    ///
    /// `not_found` if it is not there.
    pub fn purge_deleted(&mut self, key: &SessionKey) -> Result<bool> {
        match self.rows.session(key)?.filter(|session| session.own_deletion().is_some()) {
            Some(top) => self.begin_erasing(top),
            None => refuse!(NotFound, "there is no session {} in the trash", key.id),
        }
    }

    /// Erases a bounded part of a session that was purged. Returns whether nothing of it is left.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn erase_step(&mut self, key: &SessionKey) -> Result<bool> {
        let is_erasing = |it: &Session| it.deleted.as_ref().is_some_and(|it| it.erasing);
        let Some(top) = self.rows.session(key)?.filter(is_erasing) else { return Ok(true) };
        let mut budget = limits::ERASE_STEP;
        for session in self.read().stored_tree(top)?.into_iter().rev() {
            budget = self.rows.erase(&session.key(), budget)?;
            if budget == 0 {
                return Ok(false);
            }
            self.rows.delete_session(&session.key())?;
            self.announce_removal(&session)?;
        }
        Ok(true)
    }

    pub(crate) fn announce_removal(&mut self, session: &Session) -> Result<()> {
        let root = session.root().clone();
        self.rows.append(Event::new(self.now, session.key(), root, None, EventBody::SessionRemoved))
    }

    fn begin_erasing(&mut self, top: Session) -> Result<bool> {
        let key = top.key();
        let mut has_files = false;
        let mut tree = self.read().stored_tree(top)?;
        for session in &mut tree {
            let files = session.deleted.as_ref().map_or(TrashedFiles::None, |it| it.files);
            has_files |= files != TrashedFiles::None;
            let deletion = Deletion { at: self.now, top: key.id.clone(), files, erasing: true };
            session.deleted = Some(Box::new(deletion));
            self.rows.put_session(session)?;
        }
        // Only these rows know of their worktrees, so those must go first.
        if !has_files && self.erase_step(&key)? {
            return Ok(true);
        }
        for session in tree.iter().rev() {
            if self.rows.session(&session.key())?.is_some() {
                self.announce_removal(session)?;
            }
        }
        Ok(false)
    }

    /// Ends the operations that a closed tree still has, such as timers, and returns its sessions.
    fn end_leftover_work(&mut self, key: &SessionKey) -> Result<Vec<Session>> {
        let failure = FailureCode::Rejected.because("the session was removed");
        for session in self.read().subtree(key)? {
            self.read().check_unused(&session)?;
            if !self.rows.queue(&session.key())?.is_empty() || session.active_goal().is_some() {
                refuse!(SubjectState, "session {} is in use; close it first", session.name);
            }
            let scope = Scope::Session(session.key());
            for operation in self.rows.open_operations(&scope)? {
                let kind = operation.subject.kind;
                // These hold up the queue until they are failed by their own rules.
                if kind.is_about_files() {
                    kind.fail(self, operation, &failure)?;
                }
            }
            for operation in self.rows.open_operations(&scope)? {
                self.end_as_failed(operation, &failure)?;
            }
        }
        self.collect(key)?;
        self.read().subtree(key)
    }

    fn restorable_tree(
        &self,
        key: &SessionKey,
        name: Option<&SessionName>,
    ) -> Result<Vec<Session>> {
        let tree = self.read().deleted_tree(key)?;
        let Some(top) = tree.first().filter(|top| top.is_restorable()) else {
            refuse!(NotFound, "session {} has been purged", key.id);
        };
        if let Some(parent) = top.parent_key()
            && let Some(parent) = self.rows.session(&parent.session)?.filter(|it| !it.is_live())
        {
            let (own, above) = (&top.name, &parent.name);
            refuse!(
                SubjectState,
                "{own} is a child of {above}, which is removed; restore that first"
            );
        }
        let name = name.unwrap_or(&top.name);
        if self.rows.session_named(&key.workspace, name)?.is_some() {
            refuse!(Conflict, "another session is named {name} now; restore this one with --name");
        }
        Ok(tree)
    }
}
