//! Showing changes to files, and taking them back.

use downbeat_domain::operation::{UndoKind, UndoReport};
use downbeat_domain::{Changeset, ClientRequestId};

use super::call::Call;
use super::{Client, Result};
use crate::{ChangesQuery, TakeBackRequest};

impl Client {
    /// What a session or one of its turns changed in `paths`, or with none in all its folder.
    ///
    /// # Errors
    ///
    /// `subject_state` if no snapshot was taken, and `invalid_argument` if a path lies outside the
    /// session's folder.
    pub async fn changes(
        &self,
        session: &str,
        query: &ChangesQuery,
        paths: &[String],
    ) -> Result<Changeset> {
        with_paths(self.get(&["sessions", session, "changes"])?.query(query), paths).json().await
    }

    /// What [`Client::changes`] finds, as a patch that `git apply` takes.
    ///
    /// # Errors
    ///
    /// Those of [`Client::changes`].
    pub async fn patch(
        &self,
        session: &str,
        query: &ChangesQuery,
        paths: &[String],
    ) -> Result<Vec<u8>> {
        with_paths(self.get(&["sessions", session, "patch"])?.query(query), paths).bytes().await
    }

    /// Carries out an undo, a redo or a rewind. A repeat with the same `key` returns the same
    /// report, and changes nothing.
    ///
    /// # Errors
    ///
    /// `conflict` if later edits clash with it or the changes may be another's, `turn_active` if
    /// the session is at work, and `subject_state` if there is nothing to take back.
    pub async fn take_back(
        &self,
        session: &str,
        kind: UndoKind,
        key: &ClientRequestId,
        request: &TakeBackRequest,
    ) -> Result<UndoReport> {
        self.post(&["sessions", session, &kind.to_string()])?.key(key).body(request)?.json().await
    }
}

fn with_paths<'a>(call: Call<'a>, paths: &[String]) -> Call<'a> {
    call.query(&Vec::from_iter(paths.iter().map(|path| ("path", path))))
}
