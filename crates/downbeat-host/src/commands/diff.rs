//! Showing what a session or a turn changed.

use downbeat_domain::operation::{Comparison, DiffAnswer, DiffFormat};
use downbeat_domain::{Changeset, Error, ErrorCode, Result, Scope, SessionKey};

use super::new_request_id;
use crate::Host;

/// Which changes to show.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct DiffRequest {
    /// The session.
    pub session: SessionKey,
    /// One turn, as [`Reader::resolve_turn`](downbeat_domain::Reader::resolve_turn) takes it. By
    /// default the whole session, less what has been undone.
    pub turn: Option<String>,
    /// The files and folders to show, from the session's folder. By default all.
    pub paths: Vec<String>,
    /// Whether [`Host::diff`] gives each file's changed lines.
    pub hunks: bool,
}

impl DiffRequest {
    /// All the changes of `session`.
    pub fn new(session: SessionKey) -> Self {
        Self { session, turn: None, paths: Vec::new(), hunks: false }
    }
}

impl Host {
    /// What a session or one of its turns changed, file by file. For a turn that is still open,
    /// that is what it has changed so far.
    ///
    /// # Errors
    ///
    /// - `not_found` if there is no such session or turn, or the snapshots have been pruned.
    /// - `subject_state` if no snapshot was taken, or they are on a node that does not answer.
    /// - `invalid_argument` if a path lies outside the session's folder.
    /// - `limit_exceeded` if the changes are too large to be shown at once.
    pub async fn diff(&self, request: &DiffRequest) -> Result<Changeset> {
        let format = if request.hunks { DiffFormat::Hunks } else { DiffFormat::Files };
        match self.compare(request, format).await? {
            DiffAnswer::Files(changeset) => Ok(changeset),
            other => Err(error_in(other)),
        }
    }

    /// What [`Host::diff`] finds, as a patch that `git apply` takes.
    ///
    /// # Errors
    ///
    /// Those of [`Host::diff`].
    pub async fn patch(&self, request: &DiffRequest) -> Result<Vec<u8>> {
        match self.compare(request, DiffFormat::Patch).await? {
            DiffAnswer::Patch(patch) => Ok(patch),
            other => Err(error_in(other)),
        }
    }

    async fn compare(&self, request: &DiffRequest, format: DiffFormat) -> Result<DiffAnswer> {
        let mut comparison = Comparison::new(new_request_id(), format);
        comparison.turn.clone_from(&request.turn);
        comparison.paths.clone_from(&request.paths);
        let key = request.session.clone();
        match self.read(move |store| store.session(&key)).await?.node {
            Some(node) if Some(&node) != self.node().as_ref() => {
                // The answer is taken out of the store even if the caller has left by then.
                let host = self.clone();
                let session = request.session.clone();
                let asked = async move { host.ask_its_node(&session, comparison).await };
                self.core.run_to_completion(asked).await
            }
            _ => self.core.compare(&request.session, &comparison).await,
        }
    }

    async fn ask_its_node(&self, session: &SessionKey, question: Comparison) -> Result<DiffAnswer> {
        let key = session.clone();
        let stored = self.core.write(session, move |tx| {
            Ok(tx.prepare_for_session(&key, None, question.clone())?.operation.id)
        });
        let id = stored.await?;

        let workspace = session.workspace.clone();
        let operation = id.clone();
        let ended = self.wait_until(Scope::Session(session.clone()), move |store| {
            Ok((!store.operation(&workspace, &operation)?.is_open()).then_some(()))
        });
        let limit = self.config().snapshots.timeout.saturating_add(self.core.timing().call_timeout);
        let late = || ErrorCode::SubjectState.because("the session's node did not answer in time");
        self.core.until(self.core.after(limit), ended).await.ok_or_else(late)??;

        let key = session.clone();
        self.core.write(session, move |tx| tx.take_comparison(&key, &id)).await
    }
}

fn error_in(answer: DiffAnswer) -> Error {
    match answer {
        DiffAnswer::Error { code, message } => code.because(message),
        _ => ErrorCode::Internal.because("a comparison gave another format than was asked for"),
    }
}
