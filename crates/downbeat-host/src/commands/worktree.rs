//! A session's folder: waiting for its worktree, and following it when it has moved.

use std::sync::Arc;

use downbeat_domain::{
    ErrorCode, Failure, FailureCode, Result, Scope, Session, SessionKey, TurnKey,
};
use downbeat_ports::Workspaces;

use crate::Host;

impl Host {
    /// The adapter through which the host reaches the files of sessions.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if the host was [built](crate::HostBuilder::workspaces) without one.
    pub fn workspaces(&self) -> Result<Arc<dyn Workspaces>> {
        self.core.workspaces()
    }

    /// That adapter for the files that the agent of `session` can write. If the session has a
    /// sandbox, it is [confined](Workspaces::confined).
    ///
    /// # Errors
    ///
    /// Those of [`Host::workspaces`] and [`Workspaces::confined`].
    pub fn workspaces_of(&self, session: &Session) -> Result<Arc<dyn Workspaces>> {
        self.core.workspaces_of(session)
    }

    /// Gives a running host `workspaces`, unless it has an adapter already.
    #[doc(hidden)]
    pub fn default_workspaces(&self, workspaces: Arc<dyn Workspaces>) {
        self.core.workspaces.get_or_init(|| workspaces);
    }

    /// Waits until nothing is making a session's worktree. Returns why that failed, if it did.
    ///
    /// # Errors
    ///
    /// `shutting_down` if the host stops first.
    pub async fn wait_for_worktree(&self, session: &SessionKey) -> Result<Option<Failure>> {
        let key = session.clone();
        self.wait_until(Scope::Session(session.clone()), move |store| {
            Ok(match store.worktree_creation(&key)? {
                Some(creation) if creation.is_open() => None,
                ended => Some(ended.and_then(|creation| creation.failure().cloned())),
            })
        })
        .await
    }

    /// Waits for the worktree of a session that the caller has just stored, with its turn `own`.
    ///
    /// # Errors
    ///
    /// `io` if the worktree could not be made, or `invalid_argument` if the user's hook refused it.
    /// The session is then
    /// [deleted again](downbeat_domain::Tx::abandon_session), unless somebody else has used it.
    pub async fn require_worktree(
        &self,
        session: &SessionKey,
        own: Option<&TurnKey>,
    ) -> Result<()> {
        let host = self.clone();
        let session = session.clone();
        let own = own.cloned();
        self.core
            .run_to_completion(async move { host.abandon_on_failure(session, own).await })
            .await
    }

    /// Records that a session's folder is now `cwd`, after it was renamed or moved.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::move_session`](downbeat_domain::Tx::move_session).
    pub async fn move_session(&self, session: &SessionKey, cwd: String) -> Result<()> {
        let key = session.clone();
        self.core.write(session, move |tx| tx.move_session(&key, &cwd)).await
    }

    async fn abandon_on_failure(&self, session: SessionKey, own: Option<TurnKey>) -> Result<()> {
        let Some(failure) = self.wait_for_worktree(&session).await? else { return Ok(()) };
        let key = session.clone();
        let abandoned_at = self.core.callers.next_sequence();
        if self.core.write(&session, move |tx| tx.abandon_session(&key, own.as_ref())).await? {
            self.core.callers.forget(&session, abandoned_at);
        }
        Err(match failure.code {
            FailureCode::WorktreeRefused => ErrorCode::InvalidArgument.because(failure.message),
            _ => ErrorCode::Io.because(failure.message),
        })
    }
}
