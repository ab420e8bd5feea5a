//! Landing a session's work, and following a folder that has moved.

use downbeat_domain::{ClientRequestId, SessionView};

use super::{Client, Result};
use crate::{LandRequest, LandResponse, LandingStopped, MoveRequest};

impl Client {
    /// Commits a worktree session's work onto the tip of a branch, and returns when that has ended.
    /// A repeat with the same `key` joins the same landing.
    ///
    /// # Errors
    ///
    /// `conflict` if the work conflicts with the branch or with edits in its checkout,
    /// `subject_state` if a hook or the check fails, and `turn_active` if the session is working.
    pub async fn land(
        &self,
        session: &str,
        key: &ClientRequestId,
        request: &LandRequest,
    ) -> Result<LandResponse> {
        self.post(&["sessions", session, "land"])?.key(key).body(request)?.json().await
    }

    /// Stops a session's landing, with its check or its fix, and returns when it has ended.
    pub async fn stop_landing(&self, session: &str) -> Result<LandingStopped> {
        self.post(&["sessions", session, "land", "stop"])?.json().await
    }

    /// Tells a session that its folder is now `cwd`. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if there is no such folder, or the old one is still there.
    pub async fn move_session(&self, session: &str, cwd: &str) -> Result<SessionView> {
        let request = MoveRequest { cwd: cwd.to_owned() };
        self.post(&["sessions", session, "move"])?.body(&request)?.json().await
    }
}
