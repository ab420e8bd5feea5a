//! What a landed commit cannot hold of a worktree's submodules.

use std::path::Path;

use downbeat_domain::{ErrorCode, Result, Worktree};

use crate::checkout::{gitlinks, has_object, has_stray_files};
use crate::git::git;
use crate::worktree::{origin_top, registered_submodules};

/// Refuses work in a submodule that the commit would leave out, or would point at in vain.
pub(super) async fn check_submodules(worktree: &Worktree, tip: &str, tree: &str) -> Result<()> {
    let refuse = |message: String| Err(ErrorCode::SubjectState.because(message));
    let status = ["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none"];
    for entry in git(&worktree.path, status).text().await?.split('\0') {
        // The third field is `S` with a letter each for new commits, edits and new files.
        let fields: Vec<_> = entry.splitn(9, ' ').collect();
        if let ["1", _, state, .., path] = fields[..]
            && state.starts_with('S')
            && !state.ends_with("..")
        {
            return refuse(format!("the submodule {path} has uncommitted work; commit it there"));
        }
    }

    let top = Path::new(&worktree.path);
    for path in gitlinks(top).await? {
        if has_stray_files(&top.join(&path)).await {
            return refuse(format!("the submodule {path} is not checked out, but holds files"));
        }
    }

    let registered = registered_submodules(top).await?;
    let origin = origin_top(worktree).await?;
    let changes = git(&worktree.repository, ["diff-tree", "-r", "-z", tip, tree]).text().await?;
    let fields: Vec<_> = changes.split('\0').collect();
    for change in fields.chunks_exact(2) {
        let [_, "160000", _, commit, _] = change[0].split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let path = change[1];
        if !registered.iter().any(|(_, registered)| registered == path) {
            return refuse(format!(
                "{path} is a repository of its own; ignore it, or add it with `git submodule add`"
            ));
        }
        let own = top.join(path);
        let pushed = git(&own, ["for-each-ref", "--count=1", "--contains", commit, "refs/remotes"]);
        let is_pushed = !pushed.output().await?.stdout.is_empty();
        if !(is_pushed || has_object(origin.join(path), commit).await?) {
            return refuse(format!(
                "the work points {path} at the commit {commit:.12}, which is only in {}; push it",
                own.display()
            ));
        }
    }
    Ok(())
}
