//! Making a planned worktree, and discarding one that nobody has used.
//!
//! # Invariant: only a branch that was made for this worktree, and has not moved, is discarded
//!
//! The branch is made together with a reflog entry that names the worktree's folder. So after a
//! crash it can be told from a branch of the same name that somebody else has made since the plan.
//! A power cut can lose that entry, so a branch at the planned commit with no entry at all counts too.

use std::path::Path;

use downbeat_domain::{ErrorCode, Result, Worktree};
use downbeat_ports::{Environment, WorktreePlan};

use super::losses::first_loss;
use super::{delete_folder, exists, tip_of};
use crate::GitWorkspaces;
use crate::durable::{Switch, forget_worktree, lock_and_recover};
use crate::error::{cannot, failed};
use crate::git::{error_output, git};
use crate::guarded::Guarded;
use crate::lock::Lock;
use crate::sandbox::GitSandbox;

pub(crate) async fn create(
    workspaces: &GitWorkspaces,
    plan: &WorktreePlan,
    environment: &Environment,
) -> Result<()> {
    let worktree = &plan.worktree;
    let Worktree { repository, path, branch, .. } = worktree;
    // The origin may be an agent's worktree, and git must not get more than that agent has there.
    let is_confined = GitSandbox::current().is_some();
    let origin = worktree.origin.as_ref().filter(|_| !is_confined).unwrap_or(repository);
    let lock = lock_and_recover(workspaces, repository, environment).await?;
    if has_been_worked_in(worktree).await? {
        return Ok(());
    }
    discard_locked(worktree, &lock).await?;
    if tip_of(repository, branch).await?.is_some() {
        let message = format!("the branch {branch} has just been taken; try again");
        return Err(ErrorCode::Conflict.because(message));
    }
    let start = worktree.start.as_deref().unwrap_or("HEAD");
    Guarded::hidden().check_untracked(repository, start).await?;
    git(origin, ["update-ref", "--create-reflog", "-m", &reflog_mark(worktree)])
        .args([&format!("refs/heads/{branch}"), start, ""])
        .environment(environment)
        .holding(&lock)
        .run()
        .await?;
    workspaces.planned.forget(worktree);

    let start = git(origin, ["rev-parse", "--verify", start]).text().await?;
    let switch = Switch {
        repository: repository.clone(),
        folder: path.clone(),
        branch: branch.clone(),
        head: start.clone(),
        from: None,
        to: start,
    };
    switch.run(workspaces, check_out(plan, origin, environment, &lock)).await
}

async fn check_out(
    plan: &WorktreePlan,
    origin: &str,
    environment: &Environment,
    lock: &Lock,
) -> Result<()> {
    let Worktree { repository, path, branch, .. } = &plan.worktree;
    let is_confined = GitSandbox::current().is_some();
    let add = git(origin, ["worktree", "add", "--quiet", path, branch]).writing(path);
    let mut added = add.environment(environment).holding(lock).output().await?;
    let is_checked_out = added.status.success() || exists(Path::new(path).join(".git")).await;
    if is_confined && added.status.success() {
        // A sandbox runs no hook in the repository, so this one runs in the worktree.
        let head = git(path, ["rev-parse", "HEAD"]).text().await?;
        let hook = git(path, ["hook", "run", "--ignore-missing", "post-checkout", "--"]);
        let hook = hook.args([&"0".repeat(head.len()), &head, "1"]);
        added = hook.environment(environment).holding(lock).output().await?;
    }
    if !added.status.success() {
        let cause = error_output(&added);
        // Git removes the folder again unless all that failed is the hook, which runs last.
        return Err(if is_checked_out {
            let message = format!("the post-checkout hook of {repository} failed: {cause}");
            ErrorCode::InvalidArgument.because(message)
        } else {
            failed(format!("git could not make a worktree of {repository}: {cause}"))
        });
    }
    // A folder with nothing committed in it is not checked out.
    tokio::fs::create_dir_all(&plan.cwd).await.map_err(cannot("make", &plan.cwd))
}

/// Whether an earlier attempt finished the checkout, and somebody has changed it since.
async fn has_been_worked_in(worktree: &Worktree) -> Result<bool> {
    let path = &worktree.path;
    if !exists(Path::new(path).join(".git")).await {
        return Ok(false);
    }
    // Git writes the index once all files are checked out.
    let index = git(path, ["rev-parse", "--path-format=absolute", "--git-path", "index"]);
    match index.text().await {
        Ok(index) if exists(&index).await => {
            let head = git(path, ["rev-parse", "HEAD"]).text().await?;
            Ok(Some(&head) != worktree.start.as_ref() || first_loss(worktree).await?.is_some())
        }
        _ => Ok(false),
    }
}

pub(crate) async fn discard(workspaces: &GitWorkspaces, worktree: &Worktree) -> Result<()> {
    workspaces.planned.forget(worktree);
    discard_locked(worktree, &workspaces.locks.acquire(&worktree.repository).await?).await
}

async fn discard_locked(worktree: &Worktree, lock: &Lock) -> Result<()> {
    let Worktree { repository, path, branch, .. } = worktree;
    delete_worktree(repository, Path::new(path), lock).await?;
    let Some(tip) = tip_of(repository, branch).await? else { return Ok(()) };
    let reference = format!("refs/heads/{branch}");
    let reflog = git(repository, ["log", "--walk-reflogs", "--format=%gs", &reference, "--"]);
    let is_unmoved = worktree.start.as_ref().is_none_or(|start| *start == tip);
    let is_ours = |first_entry: Option<&str>| {
        first_entry.map_or(worktree.start.is_some(), |entry| entry == reflog_mark(worktree))
    };
    if is_unmoved && is_ours(reflog.text().await?.lines().last()) {
        git(repository, ["update-ref", "-d", &reference, &tip]).holding(lock).run().await?;
    }
    Ok(())
}

/// Deletes a worktree in whatever state a crash has left it, and git's record of it.
pub(crate) async fn delete_worktree(repository: &str, path: &Path, lock: &Lock) -> Result<()> {
    delete_folder(path).await?;
    // This fails when git has no such worktree, which is the usual case.
    let forget = git(repository, ["worktree", "remove", "--force", "--force"]).arg(path);
    forget.holding(lock).output().await?;
    forget_worktree(repository, path).await
}

fn reflog_mark(worktree: &Worktree) -> String {
    let folder = Path::new(&worktree.path).file_name().unwrap_or_default();
    format!("downbeat: made for the worktree {}", folder.display())
}
