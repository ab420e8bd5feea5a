//! Landing a worktree session's work.

use downbeat_domain::{
    Error, ErrorCode, Failure, FailureCode, Landing, Operation, Reader, Result, Scope, SessionKey,
};

use super::Caller;
use crate::Host;

/// Work that is on its branch.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LandReport {
    /// The commit that holds it.
    pub commit: String,
    /// The branch.
    pub branch: String,
    /// Whether the branch moved. If not, it had all of the work already.
    pub moved: bool,
    /// How many times the agent was asked for a fix.
    pub fixes: usize,
}

impl Host {
    /// Commits a worktree session's work onto the tip of a branch, and waits until that has ended.
    ///
    /// It goes on if the caller stops waiting. A repeat of its request id joins the same landing.
    /// Hooks and commands run with the environment of `caller`.
    ///
    /// # Errors
    ///
    /// The branch has not moved after any of these:
    ///
    /// - `invalid_argument` if the session has no worktree, or there is no such branch.
    /// - `turn_active` if the session is working.
    /// - `conflict` if the work conflicts with the branch, or with edits in that branch's checkout.
    /// - `subject_state` if a hook or the check fails, or the landing is stopped.
    pub async fn land(
        &self,
        session: &SessionKey,
        landing: Landing,
        caller: &Caller,
    ) -> Result<LandReport> {
        loop {
            let key = session.clone();
            let task = landing.clone();
            let commit = self.core.write(session, move |tx| {
                let earlier = tx.read().find_landing(&key, &task.request)?;
                match earlier.or(tx.read().open_landing(&key)?) {
                    Some(operation) => Ok(operation),
                    None => Ok(tx.prepare_for_session(&key, None, task.clone())?.operation),
                }
            });
            let operation = self.core.callers.with_caller(session, caller, commit).await?;
            let is_own = operation.landing().is_none_or(|it| it.request == landing.request);
            let ended = self.wait_for_end(operation).await?;
            if is_own {
                return report(&ended);
            }
        }
    }

    /// Stops a session's landing with its check or its fix, and waits until it has ended. Returns whether
    /// there was one. A landing whose branch is moving already is finished.
    pub async fn stop_landing(&self, session: &SessionKey) -> Result<bool> {
        let key = session.clone();
        let Some(open) = self.core.write(session, move |tx| tx.stop_landing(&key)).await? else {
            return Ok(false);
        };
        let ended = self.wait_for_end(open).await?;
        if let Some(fix) = ended.landing().and_then(|landing| landing.progress.fixes.last()) {
            self.cancel_and_wait(&session.turn(fix), false).await?;
        }
        Ok(true)
    }

    async fn wait_for_end(&self, operation: Operation) -> Result<Operation> {
        let scope = Scope::Session(operation.session().clone());
        let has_ended = move |store: Reader<'_>| {
            let now = store.operation(&operation.session().workspace, &operation.id)?;
            Ok((!now.is_open()).then_some(now))
        };
        self.wait_until(scope, has_ended).await
    }
}

fn report(ended: &Operation) -> Result<LandReport> {
    let progress = ended.landing().map(|landing| landing.progress.clone()).unwrap_or_default();
    match (ended.failure(), progress.candidate) {
        (None, Some(candidate)) => Ok(LandReport {
            moved: candidate.commit != candidate.tip,
            commit: candidate.commit,
            branch: candidate.branch,
            fixes: progress.fixes.len(),
        }),
        (Some(failure), _) => Err(error_for(failure)),
        (None, None) => Err(ErrorCode::StoreDamaged.because("the landing's commit cannot be read")),
    }
}

fn error_for(failure: &Failure) -> Error {
    let code = match failure.code {
        FailureCode::MergeConflict => ErrorCode::Conflict,
        FailureCode::NoSuchBranch => ErrorCode::InvalidArgument,
        FailureCode::CheckFailed | FailureCode::Stopped | FailureCode::Rejected => {
            ErrorCode::SubjectState
        }
        _ => {
            let message = format!("{failure}; `git log` shows whether the branch has moved");
            return ErrorCode::Io.because(message);
        }
    };
    code.because(&failure.message)
}
