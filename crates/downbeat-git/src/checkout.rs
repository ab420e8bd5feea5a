//! Finding the checkout that a folder is in.

use std::path::{Path, PathBuf};

use downbeat_domain::{ErrorCode, Result};

use crate::git::{error_output, git};
use crate::worktree::exists;

/// A working tree of a repository.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checkout {
    /// Its top folder. For a bare repository this is the repository.
    pub top: String,
    /// The repository, which all of its worktrees share.
    pub repository: String,
}

impl Checkout {
    /// The checkout that `folder` is in.
    ///
    /// # Errors
    /// `invalid_argument` if it is in no repository.
    pub async fn of(folder: &Path) -> Result<Self> {
        let common = git(folder, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        let found = common.output().await?;
        if !found.status.success() {
            let (folder, cause) = (folder.display(), error_output(&found));
            let message = format!("this needs a git repository in {folder}: {cause}");
            return Err(ErrorCode::InvalidArgument.because(message));
        }
        let common = String::from_utf8_lossy(&found.stdout);
        let common = common.strip_suffix('\n').unwrap_or(&common);
        let repository = common.strip_suffix("/.git").unwrap_or(common).to_owned();
        let has_files = git(folder, ["rev-parse", "--is-inside-work-tree"]).text().await? == "true";
        let top = match has_files {
            true => git(folder, ["rev-parse", "--show-toplevel"]).text().await?,
            false => repository.clone(),
        };
        Ok(Self { top, repository })
    }
}

/// The folder that all worktrees share, of a [`Checkout::repository`].
pub(crate) fn common_dir(repository: &str) -> PathBuf {
    let inner = Path::new(repository).join(".git");
    if inner.is_dir() { inner } else { repository.into() }
}

/// Whether the repository of `folder` has the object `id`.
pub(crate) async fn has_object(folder: impl AsRef<Path>, id: &str) -> Result<bool> {
    git(folder, ["cat-file", "-e", id]).succeeds().await
}

/// The branch that `folder` has checked out, unless its HEAD is detached.
pub(crate) async fn branch_of(folder: &str) -> Result<Option<String>> {
    let reference = git(folder, ["symbolic-ref", "--quiet", "HEAD"]).optional().await?;
    Ok(reference.and_then(|it| it.strip_prefix("refs/heads/").map(str::to_owned)))
}

/// The commit that `folder` has checked out, if it is in a repository that has one.
pub(crate) async fn commit_of(folder: &str) -> Result<Option<String>> {
    let found = git(folder, ["rev-parse", "--verify", "--quiet", "HEAD"]).output().await?;
    Ok(found.status.success().then(|| String::from_utf8_lossy(&found.stdout).trim().to_owned()))
}

/// Whether `earlier` is `later` or in its history. A commit that git has pruned is in none.
pub(crate) async fn is_ancestor(folder: &str, earlier: &str, later: &str) -> Result<bool> {
    if !has_object(folder, earlier).await? {
        return Ok(false);
    }
    Ok(git(folder, ["merge-base", "--is-ancestor", earlier, later]).optional().await?.is_some())
}

/// Whether the folder of a submodule that is not checked out holds files, which git never looks at.
pub(crate) async fn has_stray_files(submodule: &Path) -> bool {
    let Ok(mut entries) = tokio::fs::read_dir(submodule).await else { return false };
    !exists(submodule.join(".git")).await && !matches!(entries.next_entry().await, Ok(None))
}

/// The paths of the submodules and nested repositories in the index of `folder`.
pub(crate) async fn gitlinks(folder: &Path) -> Result<Vec<String>> {
    let entries = git(folder, ["ls-files", "-z", "--stage"]).text().await?;
    let links = entries.split('\0').filter(|entry| entry.starts_with("160000 "));
    Ok(links.filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect())
}
