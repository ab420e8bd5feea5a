//! The port through which the host reaches the files that agents work on.

use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{
    Candidate, Error, ErrorCode, Result, SandboxSpec, SessionKey, SessionName, Worktree,
};

use crate::{BranchUpdate, Environment, Staged};

/// The files of sessions, and their version control.
///
/// The host may repeat any call, and may die during one. So a call that changes something finishes
/// or redoes what an earlier one left.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Workspaces: Send + Sync {
    /// The same adapter for a session in `sandbox`. No file that its agent wrote can make this one
    /// run a program outside a sandbox.
    ///
    /// # Errors
    /// `subject_state` if the adapter cannot promise that, as by default.
    fn confined(&self, _sandbox: &SandboxSpec) -> Result<Arc<dyn Workspaces>> {
        Err(ErrorCode::SubjectState.because("this host's workspaces have no sandbox"))
    }

    /// The real path of `folder`, with no link in it.
    ///
    /// # Errors
    /// `invalid_argument` unless it is the absolute path of a folder that exists.
    async fn resolve_folder(&self, folder: &str) -> Result<String>;

    /// The names of at most `limit` of the folders in `folder`, in any order. By default none.
    ///
    /// # Errors
    /// `invalid_argument` if it cannot be read.
    async fn list_folders(&self, _folder: &str, _limit: usize) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Chooses the folder and the branch of a new worktree. It changes nothing.
    ///
    /// # Errors
    /// `invalid_argument` if the folder is in no repository, or there is no commit to start from.
    async fn plan_worktree(&self, request: &WorktreeRequest) -> Result<WorktreePlan>;

    /// Makes a planned worktree. The repository's hooks run with `environment`.
    ///
    /// A repeat starts again from nothing, unless somebody has worked in the folder since.
    ///
    /// # Errors
    /// `io` if git or a hook of the repository fails, and `conflict` if the branch has been
    /// taken since the plan. What was made so far stays until [`Workspaces::discard_worktree`].
    async fn create_worktree(&self, plan: &WorktreePlan, environment: &Environment) -> Result<()>;

    /// Removes whatever [`Workspaces::create_worktree`] has made of a worktree that nobody used.
    async fn discard_worktree(&self, worktree: &Worktree) -> Result<()>;

    /// Checks that removing `worktree` would lose no work.
    ///
    /// # Errors
    /// `subject_state`, which names the work.
    async fn check_removable(&self, worktree: &Worktree) -> Result<()>;

    /// Removes a worktree, and its branch if that is merged. Returns whether the branch was kept.
    ///
    /// # Errors
    /// As [`Workspaces::check_removable`], unless `force` is set.
    async fn remove_worktree(&self, worktree: &Worktree, force: bool) -> Result<bool>;

    /// Moves a worktree to the trash with all that it holds, and removes its branch if that is
    /// merged. Returns whether the branch was kept. By default the worktree stays where it is.
    async fn trash_worktree(&self, _worktree: &Worktree) -> Result<bool> {
        Ok(false)
    }

    /// Brings a worktree back from the trash, and returns it as it now stands. It is on another
    /// branch if its own has been taken or moved meanwhile.
    async fn restore_worktree(&self, worktree: &Worktree) -> Result<Worktree> {
        Ok(worktree.clone())
    }

    /// Deletes what [`Workspaces::trash_worktree`] has kept of a worktree.
    async fn purge_worktree(&self, worktree: &Worktree) -> Result<()> {
        self.remove_worktree(worktree, true).await.map(drop)
    }

    /// Gives a new worktree its submodules and the ignored files that it is to have. Returns a
    /// sentence for each thing that it could not be given.
    async fn complete_worktree(&self, _worktree: &Worktree) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The branch that a worktree is on now, if that can be told.
    async fn present_branch(&self, _worktree: &Worktree) -> Result<Option<String>> {
        Ok(None)
    }

    /// The commit that `folder` has checked out, if it is in a repository that has one.
    async fn present_commit(&self, _folder: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Merges all of a worktree's work onto the tip of the branch `into`, or of its base.
    ///
    /// Its work is what it has changed since it was made, less what the branch has of its
    /// `previous` landing.
    ///
    /// It changes nothing of the user's. A repository has one staged checkout, so the caller must
    /// let its landings take turns until [`Workspaces::discard_staged`].
    ///
    /// # Errors
    /// `invalid_argument` if there is no such branch, and `subject_state` if a commit could not
    /// hold all the work.
    async fn stage(
        &self,
        _worktree: &Worktree,
        _into: Option<String>,
        _previous: Option<Candidate>,
        _environment: &Environment,
    ) -> Result<Staged> {
        Err(cannot_land())
    }

    /// Commits the staged checkout `folder`, with the user's hooks and identity. Returns the commit.
    ///
    /// # Errors
    /// `subject_state` if git or a hook refuses.
    async fn commit_staged(
        &self,
        _folder: &str,
        _message: &str,
        _environment: &Environment,
    ) -> Result<String> {
        Err(cannot_land())
    }

    /// Removes the staged checkout of a worktree's repository, if there is one.
    async fn discard_staged(&self, _worktree: &Worktree) -> Result<()> {
        Ok(())
    }

    /// Moves the candidate's branch from its tip to its commit, with any checkout of that branch.
    async fn move_branch(
        &self,
        _worktree: &Worktree,
        _candidate: &Candidate,
        _environment: &Environment,
    ) -> Result<BranchUpdate> {
        Err(cannot_land())
    }

    /// Brings a worktree up to the commit that has landed its work.
    async fn follow_landing(
        &self,
        _worktree: &Worktree,
        _candidate: &Candidate,
        _environment: &Environment,
    ) -> Result<()> {
        Ok(())
    }

    /// Merges the candidate's tip into a worktree, and leaves markers in the files that conflict.
    ///
    /// # Errors
    /// `conflict` if that cannot be done safely, and nothing has changed.
    async fn merge_tip(
        &self,
        _worktree: &Worktree,
        _candidate: &Candidate,
        _environment: &Environment,
    ) -> Result<()> {
        Err(cannot_land())
    }
}

fn cannot_land() -> Error {
    ErrorCode::SubjectState.because("this host's workspaces cannot land work")
}

/// What a new worktree is for, and where it comes from.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct WorktreeRequest {
    /// The session that will work in it.
    pub session: SessionKey,
    /// That session's name, which its folder and its branch are named after.
    pub name: Option<SessionName>,
    /// A folder in the checkout that it is made from.
    pub origin: String,
    /// The branch, tag or commit to start from; by default the one that `origin` has checked out.
    pub from: Option<String>,
}

impl WorktreeRequest {
    /// A worktree for `session`, from the present commit of the folder `origin`.
    pub fn new(session: SessionKey, origin: impl Into<String>) -> Self {
        Self { session, name: None, origin: origin.into(), from: None }
    }
}

/// A worktree that is yet to be made.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct WorktreePlan {
    /// The worktree.
    pub worktree: Worktree,
    /// The session's folder: the same part of the repository as the request's `origin`.
    pub cwd: String,
}

impl WorktreePlan {
    /// The plan to work in `cwd`, inside `worktree`.
    pub fn new(worktree: Worktree, cwd: String) -> Self {
        Self { worktree, cwd }
    }
}
