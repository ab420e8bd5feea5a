//! Renaming sessions, the trash, and pruning.

use downbeat_domain::{ClientRequestId, DeletedSession, ErrorCode, Pruned, SessionView};
use reqwest::Method;

use super::{Client, Result};
use crate::{PruneRequest, Removed, RenameRequest, RestoreRequest};

impl Client {
    /// Changes a session's name. A repeat with the same `key` changes nothing.
    ///
    /// # Errors
    ///
    /// `conflict` if another session has the name.
    pub async fn rename(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &RenameRequest,
    ) -> Result<SessionView> {
        self.post(&["sessions", session, "rename"])?.key(key).body(request)?.json().await
    }

    /// Closes a session and moves it to the trash, with those below it and their worktrees. A repeat
    /// with the same `key` removes no other.
    ///
    /// # Errors
    ///
    /// Without `force`, it is refused if a worktree has uncommitted work.
    pub async fn trash(
        &self,
        session: &str,
        key: &ClientRequestId,
        force: bool,
    ) -> Result<Removed> {
        self.post(&["sessions", session, "trash"])?.key(key).query(&[("force", force)]).json().await
    }

    /// The sessions in the trash, latest removed first.
    pub async fn deleted_sessions(&self) -> Result<Vec<DeletedSession>> {
        self.get(&["trash"])?.json().await
    }

    /// Brings a session back from the trash. A repeat with the same `key` returns the same one.
    ///
    /// # Errors
    ///
    /// `not_found` if it is not there, and `conflict` if its name has been taken.
    pub async fn restore(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &RestoreRequest,
    ) -> Result<SessionView> {
        self.post(&["trash", session, "restore"])?.key(key).body(request)?.json().await
    }

    /// Erases a session that is in the trash.
    ///
    /// # Errors
    ///
    /// `not_found` if it is not there, and `invalid_argument` if several there have that name.
    pub async fn purge(&self, session: &str) -> Result<Removed> {
        let mut call = self.call(Method::DELETE, &["trash", session])?;
        match call.fetch().await {
            // The first try purged it, and its reply was lost.
            Err(error) if call.is_retry && error.is(ErrorCode::NotFound) => Ok(Removed::default()),
            reply => reply,
        }
    }

    /// Purges the sessions that have long been idle. A repeat finds those gone.
    pub async fn prune(&self, request: &PruneRequest) -> Result<Pruned> {
        self.post(&["prune"])?.body(request)?.json().await
    }
}
