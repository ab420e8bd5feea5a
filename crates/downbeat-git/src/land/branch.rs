//! Moving a branch to a landed commit.
//!
//! # Invariant: the branch and its checkout move together, or not at all
//!
//! One git command does it, and that runs to its end even if the host is killed. It refuses unless
//! the branch is still at the old tip, and unless every uncommitted edit can stay as it is. If the
//! power fails first, the next attempt repairs the checkout.

use std::path::Path;
use std::process::Output;

use downbeat_domain::{Candidate, Result, Worktree};
use downbeat_ports::{BranchUpdate, Environment};

use crate::GitWorkspaces;
use crate::checkout::{branch_of, is_ancestor};
use crate::durable::{Switch, lock_and_recover, sync_branch};
use crate::git::{error_output, git};
use crate::sandbox::GitSandbox;
use crate::worktree::{exists, tip_of};

/// Where a branch is checked out.
enum Use {
    Nowhere,
    CheckedOut(String),
    BeingRebased(String),
}

pub(crate) async fn move_branch(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    candidate: &Candidate,
    environment: &Environment,
) -> Result<BranchUpdate> {
    let repository = &worktree.repository;
    let Candidate { branch, tip, commit, .. } = candidate;
    let lock = lock_and_recover(workspaces, repository, environment).await?;
    if let Some(known) = known_outcome(repository, candidate).await? {
        return Ok(known);
    }

    let reference = format!("refs/heads/{branch}");
    let (folder, updated) = match find_use(repository, &reference).await? {
        Use::BeingRebased(folder) => {
            return Ok(BranchUpdate::Clash(format!(
                "the branch {branch} is being rebased in {folder}"
            )));
        }
        Use::CheckedOut(folder) => {
            if !is_really_on(&folder, branch, repository).await? {
                return Ok(BranchUpdate::Clash(format!(
                    "git's record says that {branch} is checked out in {folder}, but it is not; \
                     `git worktree repair` in its worktree mends that"
                )));
            }
            // A merge writes the files first, so it must not find the branch locked afterwards.
            let probe = git(repository, ["update-ref", "--stdin"]);
            let probed = probe.input(format!("verify {reference} {tip}\n")).output().await?;
            if !probed.status.success() {
                return outcome(repository, candidate, &folder, &probed).await;
            }
            // The user's settings could otherwise stash their edits, or leave the branch behind.
            let merge = git(&folder, ["merge", "--quiet", "--ff-only", "--no-squash"]).args([
                "--no-autostash",
                "--no-overwrite-ignore",
                "--no-verify-signatures",
                commit,
            ]);
            let merge = merge.writing(&folder).env("GIT_REFLOG_ACTION", "downbeat land");
            let merge = merge.environment(environment);
            let switch = Switch {
                repository: repository.clone(),
                folder: folder.clone(),
                branch: branch.clone(),
                head: tip.clone(),
                from: Some(tip.clone()),
                to: commit.clone(),
            };
            (folder, switch.run(workspaces, merge.holding(&lock).output()).await?)
        }
        Use::Nowhere => {
            let update = ["update-ref", "-m", "downbeat land", &reference, commit, tip];
            let update = git(repository, update).environment(environment).holding(&lock);
            (repository.clone(), update.output().await?)
        }
    };
    outcome(repository, candidate, &folder, &updated).await
}

/// Whether `folder` has `branch` checked out. A confined agent can make git's list say so of any.
async fn is_really_on(folder: &str, branch: &str, repository: &str) -> Result<bool> {
    let Some(sandbox) = GitSandbox::current() else { return Ok(true) };
    Ok(sandbox.is_checkout_of(folder, repository).await?
        && branch_of(folder).await?.as_deref() == Some(branch))
}

/// What has become of the branch, after a command in `folder` that ended with `updated`.
async fn outcome(
    repository: &str,
    candidate: &Candidate,
    folder: &str,
    updated: &Output,
) -> Result<BranchUpdate> {
    let branch = &candidate.branch;
    Ok(known_outcome(repository, candidate).await?.unwrap_or_else(|| {
        BranchUpdate::Clash(format!(
            "the branch {branch} cannot move in {folder}: {}",
            error_output(updated)
        ))
    }))
}

/// What has become of the branch, unless it is still at the old tip.
async fn known_outcome(repository: &str, candidate: &Candidate) -> Result<Option<BranchUpdate>> {
    Ok(match tip_of(repository, &candidate.branch).await? {
        Some(now) if is_ancestor(repository, &candidate.commit, &now).await? => {
            sync_branch(repository, &candidate.branch).await?;
            Some(BranchUpdate::Done)
        }
        Some(now) if now == candidate.tip => None,
        _ => Some(BranchUpdate::TipMoved),
    })
}

async fn find_use(repository: &str, reference: &str) -> Result<Use> {
    let list = git(repository, ["worktree", "list", "--porcelain", "-z"]).text().await?;
    let mut folder = "";
    for line in list.split('\0') {
        folder = line.strip_prefix("worktree ").unwrap_or(folder);
        let has_it = line.strip_prefix("branch ") == Some(reference);
        if !((has_it || line == "detached") && exists(Path::new(folder).join(".git")).await) {
            continue;
        }
        if has_it {
            return Ok(Use::CheckedOut(folder.to_owned()));
        }
        let dir = git(folder, ["rev-parse", "--absolute-git-dir"]).text().await?;
        for file in ["rebase-merge/head-name", "rebase-apply/head-name"] {
            let name = tokio::fs::read_to_string(Path::new(&dir).join(file)).await;
            if name.is_ok_and(|name| name.trim_end() == reference) {
                return Ok(Use::BeingRebased(folder.to_owned()));
            }
        }
    }
    Ok(Use::Nowhere)
}
