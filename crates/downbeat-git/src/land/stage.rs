//! Merging a worktree's work onto a branch's tip, and committing it, in a checkout of our own.
//!
//! Nothing here changes a file, an index or a branch of the user's or the session's.

use std::path::{Path, PathBuf};

use downbeat_domain::{Candidate, ErrorCode, Result, Worktree};
use downbeat_ports::{Environment, Merge, Staged};

use super::{MergedTree, commit_tree, merge, tree_of};
use crate::GitWorkspaces;
use crate::checkout::branch_of;
use crate::error::{cannot, failed};
use crate::git::{error_output, git};
use crate::lock::digest;
use crate::worktree::{add_extras, delete_worktree, origin_top, tip_of};

/// The start of a conflict that `merge_tip` has left for the agent, which is labeled with a commit.
const OWN_MARKER: &str = "^(<{7}|>{7}) [0-9a-f]{40}";

pub(crate) async fn stage(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    into: Option<String>,
    environment: &Environment,
) -> Result<Staged> {
    let repository = &worktree.repository;
    let mut candidate = Candidate::default();
    (candidate.branch, candidate.tip) = target(worktree, into).await?;
    candidate.commit = candidate.tip.clone();
    candidate.head = git(&worktree.path, ["rev-parse", "--verify", "HEAD"]).text().await?;
    let unmerged = git(&worktree.path, ["diff", "--name-only", "-z", "--diff-filter=U"]);
    if let files @ [_, ..] = &names(&unmerged.text().await?)[..] {
        let (path, files) = (&worktree.path, files.join(", "));
        let message = format!("a merge is unfinished in {path}; resolve and `git add` {files}");
        return Err(ErrorCode::SubjectState.because(message));
    }
    candidate.work = commit_work(workspaces, worktree, &candidate.head, environment).await?;

    let MergedTree { tree, mut conflicts } =
        merge(repository, &candidate.tip, &candidate.work).await?;
    if conflicts.is_empty() {
        let marked = ["diff-tree", "-r", "-z", "--name-only", "-G", OWN_MARKER];
        conflicts = names(&git(repository, marked).args([&candidate.tip, &tree]).text().await?);
    }
    if !conflicts.is_empty() {
        return Ok(Staged::new(candidate, Merge::Conflict(conflicts)));
    }
    check_submodules(worktree, &candidate.tip, &tree).await?;
    if tree == tree_of(repository, &candidate.tip).await? {
        return Ok(Staged::new(candidate, Merge::Unchanged));
    }

    let folder = staging_folder(workspaces, worktree).await?;
    let lock = workspaces.locks.acquire(repository).await?;
    delete_worktree(repository, &folder, &lock).await?;
    let add = git(repository, ["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
    add.arg(&folder).arg(&candidate.tip).holding(&lock).run().await?;
    let fill = git(&folder, ["read-tree", "--reset", "-u", "--no-recurse-submodules", &tree]);
    fill.environment(environment).holding(&lock).run().await?;
    drop(lock);
    add_extras(worktree, &folder).await?;
    Ok(Staged::new(candidate, Merge::Clean(folder.to_string_lossy().into_owned())))
}

pub(crate) async fn commit_staged(
    folder: &str,
    message: &str,
    environment: &Environment,
) -> Result<String> {
    let commit = git(folder, ["commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
    let committed = commit.input(message).environment(environment).output().await?;
    if !committed.status.success() {
        let message = format!("the commit was refused\n{}", error_output(&committed));
        return Err(ErrorCode::SubjectState.because(message.trim_end()));
    }
    // The check must see the commit, and not what a hook or the set-up changed beside it.
    let reset = git(folder, ["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
    reset.environment(environment).run().await?;
    git(folder, ["rev-parse", "--verify", "HEAD"]).text().await
}

pub(crate) async fn discard_staged(workspaces: &GitWorkspaces, worktree: &Worktree) -> Result<()> {
    let folder = staging_folder(workspaces, worktree).await?;
    let lock = workspaces.locks.acquire(&worktree.repository).await?;
    delete_worktree(&worktree.repository, &folder, &lock).await
}

/// One for each repository, since its landings take turns. So a crash leaves at most one behind.
async fn staging_folder(workspaces: &GitWorkspaces, worktree: &Worktree) -> Result<PathBuf> {
    let dir = workspaces.home.join("landing");
    tokio::fs::create_dir_all(&dir).await.map_err(cannot("make", &dir))?;
    let dir = tokio::fs::canonicalize(&dir).await.map_err(cannot("find", &dir))?;
    Ok(dir.join(digest(Path::new(&worktree.repository))))
}

/// The branch to land on, and its tip.
async fn target(worktree: &Worktree, into: Option<String>) -> Result<(String, String)> {
    let invalid = |message: String| Err(ErrorCode::InvalidArgument.because(message));
    let repository = &worktree.repository;
    let mut branch = into.or_else(|| worktree.base.clone());
    // A session of format 1 has neither a base nor a start.
    if let (None, None, Some(origin)) = (&branch, &worktree.start, &worktree.origin) {
        branch = branch_of(origin).await?;
    }
    let Some(branch) = branch else {
        return invalid("the branch that it came from is not known; name one with --into".into());
    };
    let is_valid = git(repository, ["check-ref-format", &format!("refs/heads/{branch}")]);
    let tip = if is_valid.succeeds().await? { tip_of(repository, &branch).await? } else { None };
    let Some(tip) = tip else {
        return invalid(format!("{repository} has no branch {branch:?}; name one with --into"));
    };
    if branch_of(&worktree.path).await?.as_ref() == Some(&branch) {
        return invalid(format!("the worktree itself is on {branch}; name another with --into"));
    }
    Ok((branch, tip))
}

/// A commit of all the worktree's files that are not ignored, made with a copy of its index.
async fn commit_work(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    head: &str,
    environment: &Environment,
) -> Result<String> {
    let path = &worktree.path;
    let index = ["rev-parse", "--path-format=absolute", "--git-path", "index"];
    let index = git(path, index).text().await?;
    let copy = staging_folder(workspaces, worktree).await?.with_extension("index");
    let lock = workspaces.locks.acquire(&copy).await?;
    let (from, to) = (index.clone(), copy.clone());
    let copied = tokio::task::spawn_blocking(move || copy_index(from.as_ref(), &to)).await;
    copied.map_err(|fault| failed(fault.to_string()))?.map_err(cannot("copy", &index))?;
    let with_copy = |arguments: &[&str]| {
        git(path, arguments).env("GIT_INDEX_FILE", &copy).environment(environment).holding(&lock)
    };
    with_copy(&["add", "--all"]).run().await?;
    let tree = with_copy(&["write-tree"]).text().await?;
    tokio::fs::remove_file(&copy).await.map_err(cannot("delete", &copy))?;

    let merging = git(path, ["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]).optional().await?;
    if merging.is_none() && tree == tree_of(path, head).await? {
        return Ok(head.to_owned());
    }
    let parents: Vec<_> = [head].into_iter().chain(merging.as_deref()).collect();
    commit_tree(path, &tree, &parents, "Work in progress", environment).await
}

/// Git trusts an entry only if it is older than the index, so the copy keeps the index's time.
fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    match std::fs::remove_file(to.with_extension("index.lock")) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let written = from.metadata()?.modified()?;
    std::fs::copy(from, to)?;
    std::fs::File::options().write(true).open(to)?.set_modified(written)
}

/// Refuses work in a submodule that the commit would leave out, or would point at in vain.
async fn check_submodules(worktree: &Worktree, tip: &str, tree: &str) -> Result<()> {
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

    let origin = origin_top(worktree).await?;
    let changes = git(&worktree.repository, ["diff-tree", "-r", "-z", tip, tree]).text().await?;
    let fields: Vec<_> = changes.split('\0').collect();
    for change in fields.chunks_exact(2) {
        let [_, "160000", _, commit, _] = change[0].split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let path = change[1];
        let own = Path::new(&worktree.path).join(path);
        let pushed = git(&own, ["for-each-ref", "--count=1", "--contains", commit, "refs/remotes"]);
        let is_pushed = !pushed.output().await?.stdout.is_empty();
        if !(is_pushed || git(origin.join(path), ["cat-file", "-e", commit]).succeeds().await?) {
            return refuse(format!(
                "the work points {path} at the commit {commit:.12}, which is only in {}; push it",
                own.display()
            ));
        }
    }
    Ok(())
}

fn names(list: &str) -> Vec<String> {
    list.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
