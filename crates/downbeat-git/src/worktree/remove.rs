//! Removing a worktree.
//!
//! # Invariant: work is never discarded unless that was asked for
//!
//! Without `force`, a worktree goes only if everything in it is committed on some branch. A branch
//! goes only if git finds it merged.

use std::path::Path;

use downbeat_domain::{ErrorCode, Result, Worktree};

use super::{delete_folder, exists, tip_of, worktrees_dir};
use crate::GitWorkspaces;
use crate::git::git;

pub(crate) async fn check_removable(worktree: &Worktree) -> Result<()> {
    let path = &worktree.path;
    if !exists(path).await {
        return Ok(());
    }
    let changes = git(path, ["status", "--porcelain", "--untracked-files=normal"]).text().await;
    let holders = git(path, ["for-each-ref", "--count=1", "--contains", "HEAD"]).text().await;
    let problem = match (changes, holders) {
        (Ok(changes), _) if !changes.is_empty() => "has uncommitted work".to_owned(),
        (Ok(_), Ok(holders)) if holders.is_empty() => {
            "has commits that are on no branch".to_owned()
        }
        (Ok(_), Ok(_)) => return Ok(()),
        (Err(error), _) | (_, Err(error)) => format!("cannot be checked ({error})"),
    };
    let message = format!("the worktree {path} {problem}; commit it, or discard it with --force");
    Err(ErrorCode::SubjectState.because(message))
}

/// Returns whether the branch was kept.
pub(crate) async fn remove(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    force: bool,
) -> Result<bool> {
    let Worktree { repository, path, branch, .. } = worktree;
    let lock = workspaces.locks.acquire(repository).await?;
    if !force {
        check_removable(worktree).await?;
    }
    let removed = git(repository, ["worktree", "remove", "--force", path]).holding(&lock);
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
    let delete = git(repository, ["branch", "--delete", branch]).holding(&lock);
    Ok(!delete.succeeds().await? && matches!(tip_of(repository, branch).await, Ok(Some(_))))
}
