//! Runs a goal's check: captures the folder, looks at the protected paths, and runs the command.

use std::sync::Arc;

use downbeat_domain::goal::{CheckResult, Goal};
use downbeat_domain::operation::Checked;
use downbeat_domain::{
    Changeset, FailureCode, FileChange, FileStatus, Lease, Reader, Scope, Session, SnapshotId, Span,
};
use downbeat_ports::CommandCall;

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

impl Core {
    /// Dropping the work, once its goal no longer waits for it, kills the command.
    pub(super) async fn check_goal(self: &Arc<Self>, lease: &Lease) -> AttemptResult<Checked> {
        let own = lease.clone();
        let is_withdrawn = move |store: Reader<'_>| {
            Ok(store.goal_awaiting(&own.session, &own.operation)?.is_none().then_some(()))
        };
        tokio::select! {
            biased;
            withdrawn = self.wait_until(Scope::Session(lease.session.clone()), is_withdrawn) => {
                Ok(withdrawn.map(|()| Checked::Withdrawn)?)
            }
            checked = self.check_if_awaited(lease) => checked,
        }
    }

    async fn check_if_awaited(&self, lease: &Lease) -> AttemptResult<Checked> {
        // An attempt that has lost its lease may still be running the command.
        let lock = self.file_locks.of(&lease.session);
        let _files = lock.lock().await;
        let own = lease.clone();
        let found = self.read(move |store| {
            Ok((store.session(&own.session)?, store.goal_awaiting(&own.session, &own.operation)?))
        });
        match found.await? {
            (session, Some(goal)) => self.run_check(&session, &goal).await.map(Checked::Found),
            (_, None) => Ok(Checked::Withdrawn),
        }
    }

    async fn run_check(&self, session: &Session, goal: &Goal) -> AttemptResult<CheckResult> {
        let Some(command) = goal.spec.until.clone() else {
            return Err(AttemptError::Permanent(
                FailureCode::Rejected.because("it has no command"),
            ));
        };
        let mut result = CheckResult::default();
        let found = self.capture(&session.cwd).await;
        result.violations = self.violations(goal, &found, |_| true).await?;
        result.snapshot = found.ok();
        if !result.violations.is_empty() {
            return Ok(result);
        }

        let environment = self.command_environment(session).await?;
        let timeout = goal.spec.check_timeout().unwrap_or(self.timing().command_timeout);
        let call = CommandCall::new(command, session.cwd.clone(), environment, timeout);
        let outcome = self.run_in(self.command_sandbox(session), &call).await.map_err(|error| {
            AttemptError::Permanent(FailureCode::CheckFailed.because(error.message))
        })?;
        result.failure = outcome.failure;
        result.output = outcome.beginning + &outcome.output;

        // The command runs the agent's code, which could rewrite a test as it goes. What it adds,
        // such as a cache, was not there to help it pass.
        if result.has_passed() && !goal.spec.protect.is_empty() {
            let left = self.capture(&session.cwd).await;
            result.violations =
                self.violations(goal, &left, |file| file.status != FileStatus::Added).await?;
        }
        Ok(result)
    }

    /// A snapshot of `folder`, or why there is none.
    async fn capture(&self, folder: &str) -> Result<SnapshotId, String> {
        let settings = self.config().snapshots;
        let Some(snapshots) = self.snapshots.as_deref().filter(|_| settings.enabled) else {
            return Err("snapshots are off".to_owned());
        };
        Ok(self.in_time(snapshots.capture(folder, &settings)).await?.id)
    }

    /// The protected paths whose change from the goal's baseline to `now` is one that `counts`.
    ///
    /// If that cannot be told, the check fails for good: it must not pass on trust.
    async fn violations(
        &self,
        goal: &Goal,
        now: &Result<SnapshotId, String>,
        counts: fn(&FileChange) -> bool,
    ) -> AttemptResult<Vec<String>> {
        if goal.spec.protect.is_empty() {
            return Ok(Vec::new());
        }
        let unknown = |reason: &str| {
            let message = format!("the protected paths cannot be compared: {reason}");
            AttemptError::Permanent(FailureCode::FilesUnavailable.because(message))
        };
        let before = goal.baseline().ok_or_else(|| unknown("its first turn has no snapshot"))?;
        let span = Span::new(before.clone(), now.clone().map_err(|reason| unknown(&reason))?);
        if span.is_empty() {
            return Ok(Vec::new());
        }
        let compared = self.in_time(self.snapshots()?.compare(&[span], &[], false)).await;
        let Changeset { mut files, no_longer_captured, .. } =
            compared.map_err(|reason| unknown(&reason))?;
        // Or an agent could hide an edit, by ignoring the file or making it large.
        files.extend(
            no_longer_captured.into_iter().map(|it| FileChange::new(it, FileStatus::Modified)),
        );
        files.retain(counts);
        Ok(goal.spec.protected_among(&files)?)
    }
}
