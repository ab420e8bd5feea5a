//! Merging a session's work with a branch's tip, in memory.
//!
//! # Invariant: only what the session changed lands
//!
//! Git's own merge base would also bring the commits that the worktree started on, where the branch
//! lacks them. So those are made ancestors of both sides, and cancel out.

use downbeat_domain::{Candidate, Result, Worktree};
use downbeat_ports::Environment;

use super::{commit_tree, names, tree_of};
use crate::checkout::{has_object, is_ancestor};
use crate::error::failed;
use crate::git::{error_output, git};

/// The start or the end of a conflict that [`merge`] has left, which is labeled with a commit.
const OWN_MARKER: &str = "^(<{7,}|>{7,}) [0-9a-f]{40}";

/// The value of [`Candidate::bases`].
pub(super) async fn bases(
    worktree: &Worktree,
    Candidate { tip, work, .. }: &Candidate,
    previous: Option<&Candidate>,
) -> Result<Vec<String>> {
    let folder = &worktree.repository;
    let mut wanted = Vec::from_iter(worktree.start.as_ref());
    if let Some(previous) = previous {
        let has_followed = is_ancestor(folder, &previous.commit, work).await?;
        let is_kept = has_object(folder, &previous.work).await?;
        match (has_changes_of(folder, tip, previous).await?, has_followed) {
            (true, true) => wanted.push(&previous.commit),
            (true, false) if is_kept => wanted.push(&previous.work),
            // That landing was dropped, or went to another branch. Its tip came with it.
            (false, true) => wanted.push(&previous.tip),
            _ => {}
        }
    }

    let mut bases = Vec::new();
    for base in wanted {
        let is_relevant =
            is_ancestor(folder, base, work).await? || previous.is_some_and(|it| it.work == *base);
        if is_relevant && !is_ancestor(folder, base, tip).await? {
            bases.push(base.clone());
        }
    }
    Ok(bases)
}

/// Whether `tip` has the commit that `landed` made, or else its changes, as after an amend.
async fn has_changes_of(folder: &str, tip: &str, landed: &Candidate) -> Result<bool> {
    if is_ancestor(folder, &landed.commit, tip).await? {
        return Ok(true);
    }
    if !has_object(folder, &landed.commit).await? {
        return Ok(false);
    }
    let merged = merge_commits(folder, tip, &landed.commit).await?;
    Ok(merged.conflicts.is_empty() && merged.tree == tree_of(folder, tip).await?)
}

/// Merges two commits, leaving out the changes of `bases`.
pub(super) async fn merge(
    folder: &str,
    sides: [&str; 2],
    bases: &[String],
    environment: &Environment,
) -> Result<MergedTree> {
    let mut sides = sides.map(str::to_owned);
    for side in sides.iter_mut().filter(|_| !bases.is_empty()) {
        let parents = Vec::from_iter([&*side].into_iter().chain(bases).map(String::as_str));
        let tree = tree_of(folder, side).await?;
        *side = commit_tree(folder, &tree, &parents, "Merge base", environment).await?;
    }
    merge_commits(folder, &sides[0], &sides[1]).await
}

/// The files in which `tree` has conflict markers of ours that `tip` lacks.
pub(super) async fn marked_files(folder: &str, tip: &str, tree: &str) -> Result<Vec<String>> {
    let marked = ["diff-tree", "-r", "-z", "--text", "--name-only", "-G", OWN_MARKER, tip, tree];
    Ok(names(&git(folder, marked).text().await?))
}

/// The merge of two commits.
pub(super) struct MergedTree {
    /// The tree, with markers in the files that conflict.
    pub(super) tree: String,
    pub(super) conflicts: Vec<String>,
}

/// Conflict markers are labeled with the two commit ids.
async fn merge_commits(folder: &str, ours: &str, theirs: &str) -> Result<MergedTree> {
    let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
    let merged = git(folder, merge).output().await?;
    let listed = String::from_utf8_lossy(&merged.stdout);
    let mut fields = listed.split('\0').filter(|field| !field.is_empty()).map(str::to_owned);
    match (merged.status.code(), fields.next()) {
        (Some(0), Some(tree)) => Ok(MergedTree { tree, conflicts: Vec::new() }),
        (Some(1), Some(tree)) => {
            let mut conflicts: Vec<_> = fields.collect();
            // A conflict between renamed folders names no file.
            conflicts.extend(conflicts.is_empty().then(|| "a renamed folder".to_owned()));
            Ok(MergedTree { tree, conflicts })
        }
        (Some(129), _) => Err(failed("landing needs git 2.38 or later")),
        _ => Err(failed(format!("git cannot merge in {folder}: {}", error_output(&merged)))),
    }
}
