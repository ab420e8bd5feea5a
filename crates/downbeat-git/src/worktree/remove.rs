//! Removing a worktree.
//!
//! # Invariant: work is never discarded unless that was asked for
//!
//! Without `force`, a worktree goes only if all that it holds is also somewhere else. A branch
//! goes only if git finds it merged.

use std::path::Path;

use downbeat_domain::{ErrorCode, Result, Worktree};

use super::losses::first_loss;
use super::{delete_folder, exists, tip_of, worktrees_dir};
use crate::GitWorkspaces;
use crate::durable::forget_worktree;
use crate::git::git;
use crate::lock::Lock;
use crate::sandbox::GitSandbox;

pub(crate) async fn check_removable(worktree: &Worktree) -> Result<()> {
    let path = &worktree.path;
    if !exists(path).await {
        return Ok(());
    }
    let problem = match first_loss(worktree).await {
        Ok(None) => return Ok(()),
        Ok(Some(loss)) => loss,
        Err(error) => format!("cannot be checked ({error})"),
    };
    let message =
        format!("the worktree {path} {problem}; keep what you need, or discard it with --force");
    Err(ErrorCode::SubjectState.because(message))
}

/// Returns whether the branch was kept.
pub(crate) async fn remove(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    force: bool,
) -> Result<bool> {
    let lock = workspaces.locks.acquire(&worktree.repository).await?;
    if !force {
        check_removable(worktree).await?;
    }
    // What follows looks at no file in the worktree, and a sandbox could not delete its folder.
    GitSandbox::scope(None, delete(workspaces, worktree, force, &lock)).await
}

async fn delete(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    force: bool,
    lock: &Lock,
) -> Result<bool> {
    let Worktree { repository, path, .. } = worktree;
    let removed = git(repository, ["worktree", "remove", "--force", path]).holding(lock);
    if let Err(error) = removed.run().await
        && exists(path).await
    {
        // Its repository may be gone. Only a folder that we made is ever deleted directly.
        let is_ours = Path::new(path).parent() == Some(&worktrees_dir(workspaces).await?);
        if !(force && is_ours) {
            return Err(error);
        }
        delete_folder(path).await?;
    }
    forget_worktree(repository, path.as_ref()).await?;
    delete_branch_if_merged(worktree, lock).await
}

/// Returns whether the branch was kept.
pub(super) async fn delete_branch_if_merged(worktree: &Worktree, lock: &Lock) -> Result<bool> {
    let Worktree { repository, branch, .. } = worktree;
    let delete = git(repository, ["branch", "--delete", branch]).holding(lock);
    Ok(!delete.succeeds().await? && matches!(tip_of(repository, branch).await, Ok(Some(_))))
}
