//! A git worktree and a branch for a session.

mod copy;
mod create;
mod extras;
mod losses;
mod plan;
mod remove;
pub(crate) mod trash;

use std::io;
use std::path::{Path, PathBuf};

use downbeat_domain::{Result, Worktree};

pub(crate) use self::create::{create, delete_worktree, discard};
pub(crate) use self::extras::{add_extras, complete, registered_submodules};
pub(crate) use self::plan::{PlannedBranches, plan};
pub(crate) use self::remove::{check_removable, remove};
use crate::error::cannot;
use crate::git::git;
use crate::{Checkout, GitWorkspaces};

/// The real path of the folder that holds the worktrees.
async fn worktrees_dir(workspaces: &GitWorkspaces) -> Result<PathBuf> {
    let dir = workspaces.home.join("worktrees");
    tokio::fs::create_dir_all(&dir).await.map_err(cannot("make", &dir))?;
    tokio::fs::canonicalize(&dir).await.map_err(cannot("find", &dir))
}

/// The top of the checkout that `worktree` was made from, or its repository if that is gone.
pub(crate) async fn origin_top(worktree: &Worktree) -> Result<PathBuf> {
    match &worktree.origin {
        Some(origin) if exists(origin).await => Ok(Checkout::of(origin.as_ref()).await?.top.into()),
        _ => Ok(worktree.repository.clone().into()),
    }
}

/// The commit at the tip of `branch`, if there is such a branch.
pub(crate) async fn tip_of(repository: &str, branch: &str) -> Result<Option<String>> {
    let reference = format!("refs/heads/{branch}");
    git(repository, ["rev-parse", "--verify", "--quiet", &reference]).optional().await
}

pub(crate) async fn exists(path: impl AsRef<Path>) -> bool {
    tokio::fs::symlink_metadata(path).await.is_ok()
}

/// Deletes a folder that this crate made, if it is there.
pub(crate) async fn delete_folder(path: impl AsRef<Path>) -> Result<()> {
    match tokio::fs::remove_dir_all(&path).await {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("delete", path)(error)),
        _ => Ok(()),
    }
}
