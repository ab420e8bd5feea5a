//! The git side of landing a worktree's work on a branch.

mod branch;
mod follow;
mod merge;
mod stage;
mod submodules;

use downbeat_domain::Result;
use downbeat_ports::Environment;

pub(crate) use self::branch::move_branch;
pub(crate) use self::follow::{follow_landing, merge_tip};
pub(crate) use self::stage::{commit_staged, discard_staged, stage};
use crate::git::git;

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

/// The names in a list that git has printed with `-z`.
fn names(list: &str) -> Vec<String> {
    list.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
