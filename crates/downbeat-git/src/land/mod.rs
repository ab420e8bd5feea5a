//! The git side of landing a worktree's work on a branch.

mod branch;
mod follow;
mod stage;

use downbeat_domain::Result;
use downbeat_ports::Environment;

pub(crate) use self::branch::move_branch;
pub(crate) use self::follow::{follow_landing, merge_tip};
pub(crate) use self::stage::{commit_staged, discard_staged, stage};
use crate::error::failed;
use crate::git::{error_output, git};

/// The merge of two commits.
struct MergedTree {
    /// The tree, with markers in the files that conflict.
    tree: String,
    conflicts: Vec<String>,
}

/// Merges in memory. Conflict markers are labeled with the two commit ids.
async fn merge(folder: &str, ours: &str, theirs: &str) -> Result<MergedTree> {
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

/// Makes a commit with no hook, for the session's own branch.
async fn commit_tree(
    folder: &str,
    tree: &str,
    parents: &[&str],
    message: &str,
    environment: &Environment,
) -> Result<String> {
    let parents = parents.iter().flat_map(|parent| ["-p", parent]);
    let commit = git(folder, ["commit-tree", "-m", message, tree]).args(parents);
    commit.environment(environment).text().await
}

async fn tree_of(folder: &str, commit: &str) -> Result<String> {
    git(folder, ["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text().await
}

async fn is_ancestor(folder: &str, earlier: &str, later: &str) -> Result<bool> {
    Ok(git(folder, ["merge-base", "--is-ancestor", earlier, later]).optional().await?.is_some())
}
