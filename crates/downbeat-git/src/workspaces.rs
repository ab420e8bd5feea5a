//! The port's methods, each handed to the module that does the work.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{Candidate, ErrorCode, Result, SandboxSpec, Worktree};
use downbeat_ports::{
    BranchUpdate, Environment, Staged, Workspaces, WorktreePlan, WorktreeRequest,
};

use crate::lock::Locks;
use crate::sandbox::GitSandbox;
use crate::worktree::PlannedBranches;
use crate::{checkout, land, worktree};

/// [`Workspaces`] that runs the `git` program.
#[derive(Debug)]
pub struct GitWorkspaces {
    pub(crate) home: PathBuf,
    pub(crate) locks: Arc<Locks>,
    pub(crate) planned: Arc<PlannedBranches>,
    sandbox: Option<Arc<GitSandbox>>,
}

impl GitWorkspaces {
    /// Keeps worktrees and its own files under the private folder `home`.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        let locks = Arc::new(Locks::new(home.join("locks")));
        Self { locks, planned: Arc::default(), home, sandbox: None }
    }

    /// Runs `work` with git in this adapter's sandbox, if it has one. Only work that never has git
    /// look at files, and so runs nothing that an agent could name, may do without.
    async fn scoped<T>(&self, work: impl Future<Output = T>) -> T {
        GitSandbox::scope(self.sandbox.clone(), work).await
    }
}

#[async_trait]
impl Workspaces for GitWorkspaces {
    fn confined(&self, spec: &SandboxSpec) -> Result<Arc<dyn Workspaces>> {
        let (home, locks, planned) = (self.home.clone(), self.locks.clone(), self.planned.clone());
        let sandbox = Some(Arc::new(GitSandbox { spec: spec.clone(), home: home.clone() }));
        Ok(Arc::new(Self { home, locks, planned, sandbox }))
    }

    async fn resolve_folder(&self, folder: &str) -> Result<String> {
        let unusable = |why: &dyn Display| {
            ErrorCode::InvalidArgument
                .because(format!("cannot work in the folder {folder:?}: {why}"))
        };
        if !Path::new(folder).is_absolute() {
            return Err(unusable(&"its path must be absolute"));
        }
        // The trailing dot makes a file fail as well.
        let real = tokio::fs::canonicalize(format!("{folder}/.")).await;
        let real = real.map_err(|error| unusable(&error))?.into_os_string();
        real.into_string().map_err(|_| unusable(&"its real path is not valid Unicode"))
    }

    async fn list_folders(&self, folder: &str, limit: usize) -> Result<Vec<String>> {
        let path = PathBuf::from(folder);
        let listed = tokio::task::spawn_blocking(move || {
            let folders = std::fs::read_dir(path)?.flatten().filter(|entry| entry.path().is_dir());
            // No session can work in a folder whose name is not Unicode.
            let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
            Ok(names.take(limit).collect())
        });
        listed.await.unwrap_or_else(|fault| Err(std::io::Error::other(fault))).map_err(|error| {
            ErrorCode::InvalidArgument
                .because(format!("cannot read the folder {folder:?}: {error}"))
        })
    }

    async fn plan_worktree(&self, request: &WorktreeRequest) -> Result<WorktreePlan> {
        self.scoped(worktree::plan(self, request)).await
    }

    async fn create_worktree(&self, plan: &WorktreePlan, environment: &Environment) -> Result<()> {
        self.scoped(worktree::create(self, plan, environment)).await
    }

    async fn discard_worktree(&self, worktree: &Worktree) -> Result<()> {
        self.scoped(GitSandbox::scope(None, worktree::discard(self, worktree))).await
    }

    async fn check_removable(&self, worktree: &Worktree) -> Result<()> {
        self.scoped(worktree::check_removable(worktree)).await
    }

    async fn remove_worktree(&self, worktree: &Worktree, force: bool) -> Result<bool> {
        self.scoped(worktree::remove(self, worktree, force)).await
    }

    async fn trash_worktree(&self, worktree: &Worktree) -> Result<bool> {
        GitSandbox::outside(worktree::trash::put(self, worktree)).await
    }

    async fn restore_worktree(&self, worktree: &Worktree) -> Result<Worktree> {
        GitSandbox::outside(worktree::trash::restore(self, worktree)).await
    }

    async fn purge_worktree(&self, worktree: &Worktree) -> Result<()> {
        GitSandbox::outside(worktree::trash::purge(self, worktree)).await
    }

    async fn complete_worktree(&self, worktree: &Worktree) -> Result<Vec<String>> {
        self.scoped(worktree::complete(worktree)).await
    }

    async fn present_branch(&self, worktree: &Worktree) -> Result<Option<String>> {
        checkout::branch_of(&worktree.path).await
    }

    async fn present_commit(&self, folder: &str) -> Result<Option<String>> {
        checkout::commit_of(folder).await
    }

    async fn stage(
        &self,
        worktree: &Worktree,
        into: Option<String>,
        previous: Option<Candidate>,
        environment: &Environment,
    ) -> Result<Staged> {
        self.scoped(land::stage(self, worktree, into, previous.as_ref(), environment)).await
    }

    async fn commit_staged(
        &self,
        folder: &str,
        message: &str,
        environment: &Environment,
    ) -> Result<String> {
        self.scoped(land::commit_staged(folder, message, environment)).await
    }

    async fn discard_staged(&self, worktree: &Worktree) -> Result<()> {
        self.scoped(GitSandbox::scope(None, land::discard_staged(self, worktree))).await
    }

    async fn move_branch(
        &self,
        worktree: &Worktree,
        candidate: &Candidate,
        environment: &Environment,
    ) -> Result<BranchUpdate> {
        self.scoped(land::move_branch(self, worktree, candidate, environment)).await
    }

    async fn follow_landing(
        &self,
        worktree: &Worktree,
        candidate: &Candidate,
        environment: &Environment,
    ) -> Result<()> {
        self.scoped(land::follow_landing(self, worktree, candidate, environment)).await
    }

    async fn merge_tip(
        &self,
        worktree: &Worktree,
        candidate: &Candidate,
        environment: &Environment,
    ) -> Result<()> {
        self.scoped(land::merge_tip(self, worktree, candidate, environment)).await
    }
}
