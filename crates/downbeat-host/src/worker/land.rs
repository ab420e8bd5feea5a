//! Lands a worktree session's work. The domain's `Landing` has the steps.
//!
//! Landings in one repository take turns, from the merge until the branch has moved. One that waits
//! for its agent's fix lets the others go first.

use std::sync::Arc;

use downbeat_domain::changes::Overlap;
use downbeat_domain::{
    Candidate, Error, ErrorCode, Failure, FailureCode, Landed, Landing, Lease, Reader, Result,
    Scope, Session, Worktree,
};
use downbeat_ports::{BranchUpdate, Environment, Merge, Workspaces};

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

/// How often one round starts again because somebody else has moved the branch.
const MAX_TRIES: usize = 5;

/// One round of a landing: all that happens between two fixes.
struct Round<'a> {
    core: &'a Arc<Core>,
    lease: &'a Lease,
    landing: Landing,
    session: Session,
    worktree: Worktree,
    workspaces: Arc<dyn Workspaces>,
    environment: Environment,
}

/// A merge that is ready for its branch, or what the agent would have to fix in it.
struct Checked {
    candidate: Candidate,
    problem: Option<Failure>,
}

impl Core {
    pub(super) async fn land(self: &Arc<Self>, lease: &Lease) -> AttemptResult<Landed> {
        loop {
            let landing = self.unless_landing_stops(lease, self.wait_until_free(lease)).await?;
            let key = lease.session.clone();
            let session = self.read(move |store| store.session(&key)).await?;
            let Some(worktree) = session.worktree.clone() else {
                return Err(ErrorCode::SubjectState.because("the session has no worktree").into());
            };
            let environment = self.command_environment(&session).await?;
            let workspaces = self.workspaces_of(&session)?;
            let round =
                Round { core: self, lease, landing, session, worktree, workspaces, environment };
            if let Some(landed) = round.run().await? {
                return Ok(landed);
            }
        }
    }

    async fn wait_until_free(self: &Arc<Self>, lease: &Lease) -> AttemptResult<Landing> {
        loop {
            let key = lease.session.clone();
            let is_free = move |store: Reader<'_>| Ok(store.is_free_to_land(&key)?.then_some(()));
            self.wait_until(Scope::Session(lease.session.clone()), is_free).await?;
            if let Some(landing) = self.write_leased(lease, |tx, it| tx.resume_landing(it)).await? {
                return Ok(landing);
            }
        }
    }

    /// Runs `work`, and drops it if the landing is stopped first.
    ///
    /// A recorded candidate may be on its branch, so the stop waits until that is known.
    async fn unless_landing_stops<T>(
        self: &Arc<Self>,
        lease: &Lease,
        work: impl Future<Output = AttemptResult<T>>,
    ) -> AttemptResult<T> {
        let own = lease.clone();
        let is_stopped = move |store: Reader<'_>| {
            let operation = store.operation(&own.session.workspace, &own.operation)?;
            let progress = operation.landing().map(|landing| &landing.progress);
            Ok(progress.filter(|it| it.stopped && it.candidate.is_none()).map(drop))
        };
        tokio::select! {
            biased;
            stop = self.wait_until(Scope::Session(lease.session.clone()), is_stopped) => {
                stop?;
                Err(stopped())
            }
            result = work => result,
        }
    }
}

impl Round<'_> {
    /// Returns `None` if the agent has been asked for a fix.
    async fn run(&self) -> AttemptResult<Option<Landed>> {
        let Self { core, lease, .. } = *self;
        let queue = core.merge_queues.of(&self.worktree.repository);
        let _turn = core.unless_landing_stops(lease, async { Ok(queue.lock().await) }).await?;
        let _files = core.lock_files(lease).await?;
        // An attempt that was still moving the branch has ended by now.
        let own = lease.clone();
        let stored =
            core.read(move |store| store.operation(&own.session.workspace, &own.operation));
        if let Some(candidate) =
            stored.await?.landing().and_then(|it| it.progress.candidate.clone())
            && self.move_branch(&candidate).await?
        {
            return Ok(Some(Landed));
        }

        for _ in 0..MAX_TRIES {
            let checked = core.unless_landing_stops(lease, self.merge_and_check()).await;
            if let Err(error) = self.workspaces.discard_staged(&self.worktree).await {
                tracing::warn!(%error, "a landing's checkout is left until the next one");
            }
            let Checked { candidate, problem } = checked?;
            if let Some(problem) = problem {
                return self.ask_for_fix(&candidate, problem).await.map(|()| None);
            }
            let recorded = candidate.clone();
            if !core.write_leased(lease, move |tx, it| tx.record_candidate(it, &recorded)).await? {
                return Err(stopped());
            }
            if self.move_branch(&candidate).await? {
                return Ok(Some(Landed));
            }
        }
        let message = format!("the branch moved {MAX_TRIES} times during the check; try again");
        Err(AttemptError::Permanent(FailureCode::MergeConflict.because(message)))
    }

    async fn merge_and_check(&self) -> AttemptResult<Checked> {
        let into = self.landing.into.clone();
        let previous = self.session.landed.as_deref().cloned();
        let staged = self.workspaces.stage(&self.worktree, into, previous, &self.environment).await;
        let staged = staged.map_err(stage_error)?;
        let mut candidate = staged.candidate;
        let problem = match staged.merge {
            Merge::Clean(folder) => {
                let mut problem = self.commit_and_check(&mut candidate, &folder).await?;
                if let Some(Failure { message, .. }) = &mut problem {
                    message.extend(staged.missing.iter().map(|missing| format!("\n{missing}")));
                }
                problem
            }
            Merge::Conflict(files) => {
                let (branch, files) = (&candidate.branch, files.join(", "));
                let message = format!("the work conflicts with {branch} in: {files}");
                Some(FailureCode::MergeConflict.because(message))
            }
            _ => None,
        };
        Ok(Checked { candidate, problem })
    }

    /// Sets the checkout `folder` up, commits it as `candidate` and checks it. Returns what failed.
    async fn commit_and_check(
        &self,
        candidate: &mut Candidate,
        folder: &str,
    ) -> Result<Option<Failure>> {
        let failed = |message| Ok(Some(FailureCode::CheckFailed.because(message)));
        if let Some(setup) = &self.landing.setup
            && let Some(failure) =
                self.core.run_command(&self.session, setup, folder, folder).await?
        {
            return failed(format!("the project's set-up {failure}"));
        }

        let key = self.session.key();
        let message = match self.landing.message.clone() {
            Some(message) => message,
            None => self.core.read(move |store| store.default_commit_message(&key)).await?,
        };
        match self.workspaces.commit_staged(folder, &message, &self.environment).await {
            Ok(commit) => candidate.commit = commit,
            Err(error) if error.code == ErrorCode::SubjectState => return failed(error.message),
            Err(error) => return Err(error),
        }

        let Some(check) = &self.landing.check else { return Ok(None) };
        let within = self.session.cwd.strip_prefix(&self.worktree.path).filter(|_| !check.at_top);
        let cwd = format!("{folder}{}", within.unwrap_or_default());
        match self.core.run_command(&self.session, &check.command, folder, &cwd).await? {
            Some(failure) => failed(format!("the check {failure}")),
            None => Ok(None),
        }
    }

    /// Returns `false` if the branch has moved elsewhere. The candidate is then forgotten.
    async fn move_branch(&self, candidate: &Candidate) -> AttemptResult<bool> {
        let Self { worktree, environment, workspaces, .. } = self;
        self.mark_turns_in_origin().await?;
        // After an error nobody knows where the branch is, and the next attempt finds out.
        let update = workspaces.move_branch(worktree, candidate, environment).await;
        match update.map_err(|error| AttemptError::transient(error.message))? {
            BranchUpdate::Done => {
                if let Err(error) =
                    workspaces.follow_landing(worktree, candidate, environment).await
                {
                    tracing::warn!(%error, "a landed worktree stays on its old commit");
                }
                Ok(true)
            }
            BranchUpdate::Clash(message) => {
                Err(AttemptError::Permanent(FailureCode::MergeConflict.because(message)))
            }
            _ => {
                self.core.write_leased(self.lease, |tx, lease| tx.forget_candidate(lease)).await?;
                Ok(false)
            }
        }
    }

    /// The branch's checkout is about to change, so the turns that run there must not be credited.
    async fn mark_turns_in_origin(&self) -> Result<()> {
        let key = self.session.key();
        let origin = self.session.started_in().to_owned();
        let neighbors = self.core.read(move |store| store.neighbors_in(&key, &origin)).await?;
        self.core
            .mark_overlap(&neighbors.affected, &Overlap::Landing(self.session.name.clone()))
            .await
    }

    /// Has the agent fix `problem`, or fails with it if no fix is left.
    async fn ask_for_fix(&self, candidate: &Candidate, problem: Failure) -> AttemptResult<()> {
        let key = self.session.key();
        let landing = self.landing.clone();
        if !self.core.read(move |store| store.may_ask_for_fix(&key, &landing)).await? {
            return Err(AttemptError::Permanent(problem));
        }
        match self.workspaces.merge_tip(&self.worktree, candidate, &self.environment).await {
            Err(error) if error.code == ErrorCode::Conflict => {
                let message = format!("{}\nNo fix was asked for: {error}", problem.message);
                return Err(AttemptError::Permanent(problem.code.because(message)));
            }
            merged => merged?,
        }
        let advice = match problem.code {
            FailureCode::MergeConflict => {
                "Edit those files so that both sides' changes work together, and remove every \
                 conflict marker."
            }
            _ => "Fix the cause.",
        };
        let text = format!(
            "Your work could not be landed: {problem}\n\nThe latest {} has been merged into your \
             folder. {advice} You need not commit. Landing is tried again when you finish.",
            candidate.branch
        );
        let asked = self.core.write_leased(self.lease, move |tx, it| tx.ask_for_fix(it, &text));
        if asked.await? { Ok(()) } else { Err(AttemptError::Permanent(problem)) }
    }
}

fn stage_error(error: Error) -> AttemptError {
    match error.code {
        ErrorCode::InvalidArgument => {
            AttemptError::Permanent(FailureCode::NoSuchBranch.because(error.message))
        }
        _ => error.into(),
    }
}

fn stopped() -> AttemptError {
    let message = "the landing was stopped, and the branch has not moved";
    AttemptError::Permanent(FailureCode::Stopped.because(message))
}
