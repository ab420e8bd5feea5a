//! Making, changing, closing and deleting sessions.

use super::Tx;
use crate::error::refuse;
use crate::{
    CancelReason, ChildKind, ConversationStart, EventBody, Lineage, NewSession, Operation,
    OptionValues, Policy, Result, Session, SessionKey, SessionName, TurnKey, Usage,
};

/// How much of its id an unnamed session is called by.
const SHORT_NAME_CHARS: usize = 8;

/// # Sessions
impl Tx<'_> {
    /// Makes a root session.
    ///
    /// # Errors
    ///
    /// `conflict` if its id or its name is taken, and `subject_state` if its node is lost.
    pub fn create_session(&mut self, new: &NewSession) -> Result<Session> {
        self.create_session_with(new, Policy::default())
    }

    /// Makes a root session whose approvals follow `policy`.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::create_session`].
    pub fn create_session_with(&mut self, new: &NewSession, policy: Policy) -> Result<Session> {
        let session = Session { policy, ..self.build_session(new)? };
        self.check_node(&session)?;
        let session = self.insert_session(session)?;
        self.prepare_worktree(new, None)?;
        Ok(session)
    }

    /// Records that a caller has given `key` an environment, which it would miss if that were lost.
    #[doc(hidden)]
    pub fn note_caller_environment(&mut self, key: &SessionKey) -> Result<()> {
        self.edit_session(key, |session| session.uses_host_environment = false).map(drop)
    }

    /// Marks a session and those below it closed, drops their queues and cancels their work.
    ///
    /// Returns the cancel, if a turn was open.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn close_session(&mut self, key: &SessionKey) -> Result<Option<Operation>> {
        for session in self.read().subtree(key)? {
            self.drop_queue(&session.key())?;
            if session.goal.is_some() {
                self.request_goal_cancel(&session.key(), crate::goal::Stop::requested())?;
            }
            if session.worktree.is_some() {
                self.stop_landing(&session.key())?;
            }
            self.edit_session(&session.key(), |session| session.closed = true)?;
        }
        match self.read().session(key)?.active_turn_key() {
            Some(turn) => self.cancel(&turn, CancelReason::SessionClosed, false),
            None => Ok(None),
        }
    }

    /// Deletes a session and those below it. None may have an open turn or a live agent.
    ///
    /// It is one transaction however large they are; [`Tx::purge_session`] goes in steps.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, and `subject_state` if one of them is in use or
    /// its worktree is being made.
    pub fn remove_session(&mut self, key: &SessionKey) -> Result<()> {
        for session in self.read().stored_tree(self.read().session(key)?)?.into_iter().rev() {
            self.read().check_unused(&session)?;
            self.rows.delete_session(&session.key())?;
            self.announce_removal(&session)?;
        }
        Ok(())
    }

    /// Records that a session's folder is now `cwd`, for it and those below it that share the folder.
    ///
    /// If they worked in a worktree, that counts as a plain folder from now on.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, and `subject_state` if one of them is in use.
    pub fn move_session(&mut self, key: &SessionKey, cwd: &str) -> Result<()> {
        let old = self.read().session(key)?.cwd;
        for session in self.read().subtree(key)?.into_iter().filter(|session| session.cwd == old) {
            if !self.read().is_at_rest(&session.key())? || session.runtime.is_some() {
                refuse!(SubjectState, "session {} is in use; close it first", session.name);
            }
            let moved = self.edit_session(&session.key(), |session| {
                session.cwd = cwd.to_owned();
                session.worktree = None;
            })?;
            self.emit(&session.key(), None, settings_event(&moved))?;
        }
        Ok(())
    }

    /// A child of `parent` that is not stored yet. It has its parent's node and permissions.
    pub(crate) fn build_child(
        &mut self,
        new: &NewSession,
        parent: &TurnKey,
        kind: ChildKind,
        made_by: &str,
    ) -> Result<Session> {
        self.read().admit_child(parent)?;
        let above = self.read().session(&parent.session)?;
        let permissions = self.read().permissions(parent)?;
        let lineage = Lineage {
            kind,
            root: above.lineage.as_ref().map_or(parent.to_ref(), |lineage| lineage.root.clone()),
            parent: parent.to_ref(),
            made_by: made_by.to_owned(),
            depth: above.depth().saturating_add(1),
        };
        Ok(Session {
            lineage: Some(lineage),
            node: above.node,
            policy: permissions.policy,
            read_only: permissions.read_only,
            sandbox: permissions.sandbox,
            ..self.build_session(new)?
        })
    }

    /// A root that is not stored yet. It is refused if its id or its name is taken.
    pub(crate) fn build_session(&self, new: &NewSession) -> Result<Session> {
        let SessionKey { workspace, id } = new.key.clone();
        match self.rows.session(&new.key)? {
            Some(known) if known.is_live() => {
                refuse!(Conflict, "there is already a session with the id {id}")
            }
            Some(_) => refuse!(Conflict, "the session {id} is in the trash; use a new request id"),
            None => {}
        }
        let is_taken =
            |name| self.rows.session_named(&workspace, name).map(|found| found.is_some());
        let short =
            SessionName::new(id.as_str().chars().take(SHORT_NAME_CHARS).collect::<String>())?;
        let name = match &new.name {
            Some(name) => name.clone(),
            None if is_taken(&short)? => SessionName::new(id.as_str())?,
            None => short.clone(),
        };
        if is_taken(&name)? {
            refuse!(Conflict, "there is already a session named {name}; choose another name");
        }
        Ok(Session {
            workspace,
            id,
            name,
            agent: new.agent.clone(),
            cwd: new.cwd.clone(),
            node: new.node.clone().or_else(|| self.node.clone()),
            worktree: new.worktree.clone(),
            lineage: None,
            policy: Policy::default(),
            read_only: false,
            sandbox: new.sandbox,
            sandbox_waived: false,
            mode: None,
            mode_before_plan: None,
            reported_mode: None,
            answered_plan: None,
            uses_host_environment: new.uses_host_environment,
            model: None,
            agent_set_model: false,
            options: OptionValues::new(),
            commands: Default::default(),
            title: None,
            owes_seed: false,
            info: None,
            context: ConversationStart::Fresh,
            imported: None,
            has_output: false,
            runtime: None,
            runtimes_started: 0,
            active_turn: None,
            last_turn: None,
            hold_removed_at: None,
            failed_turn: None,
            task: None,
            reservations: Vec::new(),
            queue_edits: Vec::new(),
            landed: None,
            undos: Vec::new(),
            notes: Vec::new(),
            schedule: None,
            goal: None,
            race: None,
            former_agents: Vec::new(),
            closed: false,
            deleted: None,
            was_restored: false,
            upkeep_requests: Vec::new(),
            usage: Usage::default(),
            created_at: self.happened_at,
            updated_at: self.now,
        })
    }

    pub(crate) fn insert_session(&mut self, session: Session) -> Result<Session> {
        self.rows.put_session(&session)?;
        let body = EventBody::SessionCreated {
            name: session.name.clone(),
            agent: session.agent.name.clone(),
            cwd: session.cwd.clone(),
            parent: session.lineage.as_ref().map(|lineage| lineage.parent.clone()),
        };
        self.emit(&session.key(), None, body)?;
        let has_choices =
            session.mode.is_some() || session.model.is_some() || !session.options.is_empty();
        if has_choices || session.policy != Policy::default() {
            self.emit(&session.key(), None, settings_event(&session))?;
        }
        Ok(session)
    }

    /// Changes a session, with an event if its settings changed.
    pub(crate) fn edit_session(
        &mut self,
        key: &SessionKey,
        edit: impl FnOnce(&mut Session),
    ) -> Result<Session> {
        let before = self.read().session(key)?;
        let mut session = before.clone();
        edit(&mut session);
        if session != before {
            self.rows.put_session(&session)?;
        }
        if settings_event(&session) != settings_event(&before) {
            self.emit(key, None, settings_event(&session))?;
        }
        Ok(session)
    }
}

fn settings_event(session: &Session) -> EventBody {
    EventBody::SessionChanged {
        approve: session.policy,
        mode: session.mode.clone(),
        model: session.model.clone(),
        options: session.options.clone(),
        closed: session.closed,
    }
}
