//! Bringing a session's worktree up to the branch, so that its next landing starts from there.
//!
//! # Invariant: no commit and no edit of the session is lost
//!
//! Its work is committed on its own branch first, and `git reset --keep` refuses to overwrite an
//! edit that was made since.

use std::path::Path;

use downbeat_domain::{Candidate, ErrorCode, Result, Worktree};
use downbeat_ports::Environment;

use super::merge::{MergedTree, marked_files, merge};
use super::{commit_tree, names, tree_of};
use crate::GitWorkspaces;
use crate::checkout::{branch_of, is_ancestor};
use crate::durable::{Switch, lock_and_recover};
use crate::git::git;

pub(crate) async fn follow_landing(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    candidate: &Candidate,
    environment: &Environment,
) -> Result<()> {
    let path = &worktree.path;
    let Candidate { branch, commit, head, work, .. } = candidate;
    // Any other branch may be the user's.
    if branch_of(path).await?.as_ref() != Some(&worktree.branch) {
        return Ok(());
    }
    // The landed commit holds the files, but not the history of the agent's own commits.
    let own_commits = ["rev-list", "--no-merges", "--invert-grep", "--grep=^Work in progress$"];
    let own_commits = git(path, own_commits).args([head, "--not", commit, "--"]).text().await?;
    let target = if own_commits.is_empty() {
        commit.clone()
    } else {
        let tree = tree_of(path, commit).await?;
        commit_tree(path, &tree, &[work, commit], &format!("Merge {branch}"), environment).await?
    };
    advance(workspaces, worktree, candidate, &target, environment).await
}

pub(crate) async fn merge_tip(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    candidate: &Candidate,
    environment: &Environment,
) -> Result<()> {
    let path = &worktree.path;
    let Candidate { branch, tip, work, bases, .. } = candidate;
    if bases.is_empty() && is_ancestor(path, tip, work).await? {
        return Ok(());
    }
    if branch_of(path).await?.as_ref() != Some(&worktree.branch) {
        let own = &worktree.branch;
        let message =
            format!("the worktree has left its branch {own}, and no other is merged into");
        return Err(ErrorCode::Conflict.because(message));
    }
    let MergedTree { tree, mut conflicts } = merge(path, [work, tip], bases, environment).await?;
    // Once committed, a conflict with no marker would count as settled in the agent's favour.
    let marked = marked_files(path, tip, &tree).await?;
    conflicts.retain(|file| !marked.contains(file));
    if !conflicts.is_empty() {
        return Err(ErrorCode::Conflict.because(format!(
            "these are binary, or were deleted or moved on one side, so merge {branch} in {path} yourself: {}",
            conflicts.join(", ")
        )));
    }
    let message = format!("Merge {branch}");
    let target = commit_tree(path, &tree, &[work, tip], &message, environment).await?;
    advance(workspaces, worktree, candidate, &target, environment).await
}

/// Moves the worktree from the candidate's work to `target`, unless it has moved on since.
async fn advance(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    candidate: &Candidate,
    target: &str,
    environment: &Environment,
) -> Result<()> {
    let path = &worktree.path;
    let lock = lock_and_recover(workspaces, &worktree.repository, environment).await?;
    let now = git(path, ["rev-parse", "--verify", "HEAD"]).text().await?;
    if now != candidate.head && now != candidate.work {
        return Ok(());
    }
    // `--keep` spares edits, but not an ignored file that the target tracks.
    let added =
        ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", &candidate.work, target];
    for file in names(&git(path, added).text().await?) {
        let found = tokio::fs::symlink_metadata(Path::new(path).join(&file)).await;
        if found.is_ok_and(|found| !found.is_dir()) {
            let message =
                format!("{} has a file {file}, and the worktree an ignored one", candidate.branch);
            return Err(ErrorCode::Conflict.because(message));
        }
    }
    let switch = Switch {
        repository: worktree.repository.clone(),
        folder: path.clone(),
        branch: worktree.branch.clone(),
        head: now,
        from: Some(candidate.work.clone()),
        to: target.to_owned(),
    };
    let resets = async {
        for (mode, commit) in [("--mixed", candidate.work.as_str()), ("--keep", target)] {
            let reset = git(path, ["reset", "--quiet", "--refresh", "--no-recurse-submodules"]);
            reset.args([mode, commit, "--"]).environment(environment).holding(&lock).run().await?;
        }
        Ok(())
    };
    switch.run(workspaces, resets).await
}
