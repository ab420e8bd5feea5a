//! Finding removed sessions, their worktrees, and the sessions that are old enough to prune.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::{DeletedSession, OldSession, TrashedFiles};
use crate::error::refuse;
use crate::read::{BATCH, SHORTEST_PREFIX};
use crate::{
    ClientRequestId, ErrorCode, Event, EventBody, NodeId, NodeStatus, Page, Reader, Result, Scope,
    Session, SessionId, SessionKey, Timestamp, WorkspaceId, Worktree,
};

/// # The trash
impl Reader<'_> {
    /// The sessions that can be restored, latest removed first. The trash holds each for `keep`.
    pub fn trash(&self, workspace: &WorkspaceId, keep: Duration) -> Result<Vec<DeletedSession>> {
        let mut views = Vec::new();
        for session in self.restorable(workspace)? {
            let deleted_at = session.deleted.as_ref().map_or(session.updated_at, |it| it.at);
            let last = session.last_turn.as_ref().map(|id| self.turn(&session.key().turn(id)));
            let task =
                match last.transpose().and_then(|last| self.task(&session, last.as_ref(), &[])) {
                    Err(error) if error.code == ErrorCode::StoreDamaged => None,
                    task => task?,
                };
            views.push(DeletedSession {
                parent: session.lineage.map(|lineage| lineage.parent.session),
                task: session.title.or(task),
                id: session.id,
                name: session.name,
                agent: session.agent.name,
                cwd: session.cwd,
                worktree: session.worktree,
                node: session.node,
                deleted_at,
                expires_at: deleted_at + keep,
            });
        }
        Ok(views)
    }

    /// The sessions in the trash that `text` is the name, the id or a prefix of the id of, latest
    /// removed first.
    ///
    /// # Errors
    ///
    /// `not_found` if there is none, and `invalid_argument` if several ids start so.
    pub fn resolve_deleted(&self, workspace: &WorkspaceId, text: &str) -> Result<Vec<Session>> {
        let mut found = self.restorable(workspace)?;
        found.retain(|session| is_called(session, text));
        let is_exact = |it: &Session| it.name.as_str() == text || it.id.as_str() == text;
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        } else if found.len() > 1 {
            refuse!(InvalidArgument, "several ids in the trash start with {text:?}; give more");
        }
        if found.is_empty() {
            refuse!(NotFound, "there is no session {text:?} in the trash of {workspace}");
        }
        Ok(found)
    }

    /// The session in the trash, called `text`, that `request` has acted on before.
    pub fn deleted_by(
        &self,
        workspace: &WorkspaceId,
        text: &str,
        request: &ClientRequestId,
    ) -> Result<Option<Session>> {
        let mut trash = self.restorable(workspace)?.into_iter();
        Ok(trash.find(|session| is_called(session, text) && session.has_seen(request)))
    }

    /// The live session called `text`, if `request` has renamed or restored it before.
    pub fn changed_by(
        &self,
        workspace: &WorkspaceId,
        text: &str,
        request: &ClientRequestId,
    ) -> Result<Option<Session>> {
        match self.resolve(workspace, text) {
            Err(error) if error.is_refusal() => Ok(None),
            found => Ok(Some(found?).filter(|session| session.has_seen(request))),
        }
    }

    /// A removed session, and those below it that went with it, each before its children.
    ///
    /// # Errors
    ///
    /// `not_found` unless that session was itself removed, and has not been erased.
    pub fn deleted_tree(&self, key: &SessionKey) -> Result<Vec<Session>> {
        let Some(top) = self.rows.session(key)?.filter(|it| it.own_deletion().is_some()) else {
            refuse!(NotFound, "there is no session {} in the trash", key.id);
        };
        let mut tree = self.stored_tree(top)?;
        tree.retain(|session| session.deleted.as_ref().is_some_and(|it| it.top == key.id));
        Ok(tree)
    }

    /// The removed sessions that `node` is to look after: its own, and those of lost nodes.
    #[doc(hidden)]
    pub fn trash_of(&self, node: Option<&NodeId>) -> Result<Vec<Session>> {
        let mut own = Vec::new();
        for session in self.rows.deleted_sessions()? {
            let is_own = node.is_none() || session.node.is_none() || session.node.as_ref() == node;
            if session.own_deletion().is_some()
                && (is_own || self.node_status(&session)? == NodeStatus::Lost)
            {
                own.push(session);
            }
        }
        Ok(own)
    }

    /// The worktrees that the removed session `key` brought along, and that no live session uses.
    #[doc(hidden)]
    pub fn trashed_worktrees(&self, key: &SessionKey) -> Result<Vec<Worktree>> {
        let mut tree = self.deleted_tree(key)?;
        tree.retain(|it| it.deleted.as_ref().is_some_and(|it| it.files != TrashedFiles::None));
        Ok(self.removal_of(&key.workspace, tree)?.worktrees)
    }

    /// Refuses to prune the removed session `key` if the trash may hold the only copy of its work.
    #[doc(hidden)]
    pub fn check_no_trashed_work(&self, key: &SessionKey) -> Result<()> {
        if !self.trashed_worktrees(key)?.is_empty() {
            refuse!(SubjectState, "its worktree is in the trash, until that expires or is purged");
        }
        Ok(())
    }

    /// Whether a session that can still be restored worked in `worktree`.
    #[doc(hidden)]
    pub fn is_needed_by_trash(&self, worktree: &Worktree) -> Result<bool> {
        Ok(self.rows.deleted_sessions()?.iter().any(|session| {
            session.deleted.as_ref().is_some_and(|deletion| !deletion.erasing)
                && session.worktree.as_ref().is_some_and(|own| own.path == worktree.path)
        }))
    }

    /// The key for a new session that would be `wanted`: that, unless a removed session has it.
    ///
    /// A request id starts afresh once its session is removed, and a repeat gets the same key.
    pub fn key_beside_trash(&self, wanted: SessionKey) -> Result<SessionKey> {
        let mut key = wanted;
        while self.rows.session(&key)?.is_some_and(|session| !session.is_live()) {
            key.id = SessionId::derived([key.id.as_str(), "again"]);
        }
        Ok(key)
    }

    /// The roots, also in the trash, whose trees have been idle since `before`. Oldest made first.
    pub fn old_sessions(
        &self,
        workspace: &WorkspaceId,
        before: Timestamp,
    ) -> Result<Vec<OldSession>> {
        let mut old = Vec::new();
        let mut page = Page::oldest(BATCH);
        loop {
            let batch = self.rows.sessions(workspace, &page)?;
            let Some(last) = batch.last() else { return Ok(old) };
            page = page.beyond(Some(last.id.clone()));
            for root in batch.into_iter().filter(|it| it.lineage.is_none()) {
                if root.updated_at < before
                    && (root.is_live() || root.is_restorable())
                    && let Some(updated_at) = self.idle_since(&root)?.filter(|at| *at < before)
                {
                    let deleted = !root.is_live();
                    let Session { id, name, .. } = root;
                    old.push(OldSession { id, name, updated_at, deleted, reason: None });
                }
            }
        }
    }

    /// Refuses unless the tree of `key` has been idle since `before`.
    #[doc(hidden)]
    pub fn check_idle(&self, key: &SessionKey, before: Timestamp) -> Result<()> {
        let session = self.session(key)?;
        if self.idle_since(&session)?.is_none_or(|at| at >= before) {
            refuse!(SubjectState, "session {} has been used meanwhile", session.name);
        }
        Ok(())
    }

    /// Takes out the events of removed sessions, and the removals that a restore took back.
    pub(crate) fn hide_deleted(&self, events: Vec<Event>) -> Result<Vec<Event>> {
        let mut sessions = BTreeMap::new();
        let mut shown = Vec::with_capacity(events.len());
        for event in events {
            let key = event.session_key();
            if !sessions.contains_key(&key) {
                let session = match self.rows.session(&key) {
                    Err(error) if error.code == ErrorCode::StoreDamaged => None,
                    found => found?,
                };
                sessions.insert(key.clone(), session);
            }
            let is_removal = event.body == EventBody::SessionRemoved;
            let is_shown = match sessions.get(&key) {
                Some(Some(session)) if !session.is_live() => is_removal,
                Some(Some(session)) if session.was_restored => !is_removal,
                _ => true,
            };
            shown.extend(is_shown.then_some(event));
        }
        Ok(shown)
    }

    /// `top` and all below it, removed or not, each before its children.
    pub(crate) fn stored_tree(&self, top: Session) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        let mut unvisited = vec![top];
        while let Some(session) = unvisited.pop() {
            unvisited.extend(self.rows.children(&session.key())?.into_iter().rev());
            sessions.push(session);
        }
        Ok(sessions)
    }

    /// When the tree of `top` was last used, unless it has work that is open or waits.
    fn idle_since(&self, top: &Session) -> Result<Option<Timestamp>> {
        let mut latest = top.updated_at;
        for session in self.stored_tree(top.clone())? {
            let key = session.key();
            if session.active_turn.is_some()
                || session.goal.as_ref().is_some_and(|goal| goal.status.is_open())
                || !self.rows.queue(&key)?.is_empty()
                || !self.rows.open_operations(&Scope::Session(key))?.is_empty()
            {
                return Ok(None);
            }
            latest = latest.max(session.updated_at);
        }
        Ok(Some(latest))
    }

    fn restorable(&self, workspace: &WorkspaceId) -> Result<Vec<Session>> {
        let mut sessions = self.rows.deleted_sessions()?;
        sessions.retain(|session| &session.workspace == workspace && session.is_restorable());
        sessions.sort_by_key(|it| Reverse((it.deleted.as_ref().map(|it| it.at), it.id.clone())));
        Ok(sessions)
    }
}

fn is_called(session: &Session, text: &str) -> bool {
    let id = session.id.as_str();
    let is_prefix = text.len() >= SHORTEST_PREFIX && id.starts_with(text);
    session.name.as_str() == text || id == text || is_prefix
}
