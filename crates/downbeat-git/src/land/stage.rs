//! Merging a worktree's work onto a branch's tip, and committing it, in a checkout of our own.
//!
//! Nothing here changes a file, an index or a branch of the user's or the session's.

use std::fs::File;
use std::path::{Path, PathBuf};

use downbeat_domain::{Candidate, ErrorCode, Result, Worktree};
use downbeat_ports::{Environment, Merge, Staged};
use rustix::fs::{Mode, OFlags};

use super::merge::{MergedTree, bases, marked_files, merge};
use super::submodules::check_submodules;
use super::{commit_tree, names, tree_of};
use crate::checkout::branch_of;
use crate::durable::{lock_and_recover, sync_new_objects, sync_worktree_record};
use crate::error::{cannot, failed};
use crate::git::{error_output, git};
use crate::guarded::Guarded;
use crate::lock::digest;
use crate::worktree::{add_extras, delete_folder, delete_worktree, exists, tip_of};
use crate::{Checkout, GitWorkspaces};

pub(crate) async fn stage(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    into: Option<String>,
    previous: Option<&Candidate>,
    environment: &Environment,
) -> Result<Staged> {
    let repository = &worktree.repository;
    for folder in [repository, &worktree.path] {
        if !exists(folder).await {
            let message = format!("the folder {folder} is gone; if it was moved, move it back");
            return Err(ErrorCode::SubjectState.because(message));
        }
    }
    // A file that a crash has torn must not be taken for the session's work.
    drop(lock_and_recover(workspaces, repository, environment).await?);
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
    let guarded = Guarded::of(worktree).await?;
    for commit in [&candidate.tip, &candidate.head] {
        guarded.check_untracked(repository, commit).await?;
    }
    candidate.work =
        commit_work(workspaces, worktree, &candidate.head, &guarded, environment).await?;
    candidate.bases = bases(worktree, &candidate, previous).await?;

    let Candidate { tip, work, bases, .. } = &candidate;
    let MergedTree { tree, mut conflicts } =
        merge(repository, [tip, work], bases, environment).await?;
    if conflicts.is_empty() {
        conflicts = marked_files(repository, tip, &tree).await?;
    }
    if !conflicts.is_empty() {
        return Ok(Staged::new(candidate, Merge::Conflict(conflicts)));
    }
    guarded.check_unchanged(repository, &candidate, &tree).await?;
    check_submodules(worktree, &candidate.tip, &tree).await?;
    if tree == tree_of(repository, &candidate.tip).await? {
        return Ok(Staged::new(candidate, Merge::Unchanged));
    }

    let folder = staging_folder(workspaces, worktree).await?;
    let lock = workspaces.locks.acquire(repository).await?;
    delete_worktree(repository, &folder, &lock).await?;
    let add = git(repository, ["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
    add.arg(&folder).writing(&folder).arg(&candidate.tip).holding(&lock).run().await?;
    sync_worktree_record(repository, &folder).await?;
    let fill = git(&folder, ["read-tree", "--reset", "-u", "--no-recurse-submodules", &tree]);
    fill.environment(environment).holding(&lock).run().await?;
    drop(lock);
    let mut staged = Staged::new(candidate, Merge::Clean(folder.to_string_lossy().into_owned()));
    staged.missing = add_extras(worktree, &folder).await?;
    Ok(staged)
}

pub(crate) async fn commit_staged(
    folder: &str,
    message: &str,
    environment: &Environment,
) -> Result<String> {
    let hooks = format!("core.hooksPath={}", hooks_folder(folder).await?);
    let commit =
        git(folder, ["-c", &hooks, "commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
    let committed = commit.input(message).environment(environment).output().await?;
    if !committed.status.success() {
        let message = format!("the commit was refused\n{}", error_output(&committed));
        return Err(ErrorCode::SubjectState.because(message.trim_end()));
    }
    // The check must see the commit, and not what a hook or the set-up changed beside it.
    let reset = git(folder, ["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
    reset.environment(environment).run().await?;
    sync_new_objects(folder).await?;
    git(folder, ["rev-parse", "--verify", "HEAD"]).text().await
}

/// The hooks of `folder`, or else of the user's checkout.
///
/// Tools such as husky keep them in an ignored folder, which a fresh checkout lacks.
async fn hooks_folder(folder: &str) -> Result<String> {
    let hooks = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
    let own = git(folder, hooks).text().await?;
    if exists(&own).await {
        return Ok(own);
    }
    git(Checkout::of(folder.as_ref()).await?.repository, hooks).text().await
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

/// A commit of all the worktree's files that are not ignored or guarded, made with a copy of its index.
async fn commit_work(
    workspaces: &GitWorkspaces,
    worktree: &Worktree,
    head: &str,
    guarded: &Guarded,
    environment: &Environment,
) -> Result<String> {
    let path = &worktree.path;
    let index = git(path, ["rev-parse", "--absolute-git-dir"]).text().await? + "/index";
    // A folder of its own, which a sandbox can be granted.
    let scratch = staging_folder(workspaces, worktree).await?.with_extension("work");
    let copy = scratch.join("index");
    let lock = workspaces.locks.acquire(&scratch).await?;
    delete_folder(&scratch).await?;
    let (from, to) = (index.clone(), copy.clone());
    let copied = tokio::task::spawn_blocking(move || copy_index(from.as_ref(), &to)).await;
    copied.map_err(|fault| failed(fault.to_string()))?.map_err(cannot("copy", &index))?;
    let with_copy = |arguments: &[&str]| {
        let git = git(path, arguments).writing(&scratch).env("GIT_INDEX_FILE", &copy);
        git.environment(environment).holding(&lock)
    };
    with_copy(&["--no-literal-pathspecs", "add", "--all", "--"])
        .args(guarded.exclusions())
        .run()
        .await?;
    let tree = with_copy(&["write-tree"]).text().await?;
    delete_folder(&scratch).await?;

    let merging = git(path, ["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]).optional().await?;
    if merging.is_none() && tree == tree_of(path, head).await? {
        return Ok(head.to_owned());
    }
    let parents: Vec<_> = [head].into_iter().chain(merging.as_deref()).collect();
    commit_tree(path, &tree, &parents, "Work in progress", environment).await
}

/// Git trusts an entry only if it is older than the index, so the copy keeps the index's time.
fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    // An agent could make its index a link to a file that its sandbox hides, or a pipe.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut index = File::from(rustix::fs::open(from, flags, Mode::empty())?);
    let written = index.metadata()?.modified()?;
    to.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut copy = File::create_new(to)?;
    std::io::copy(&mut index, &mut copy)?;
    copy.set_modified(written)
}
