//! Syncs files that git has written.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use downbeat_domain::Result;

use super::off_thread;
use crate::checkout::common_dir;
use crate::error::cannot;
use crate::git::git;

/// More files than this are synced at once, with their whole file system. That is quicker than one
/// by one, but also waits for what other programs have written.
const MOST_SYNCED_SINGLY: usize = 256;

/// Syncs those of `paths` that exist below `top`, and each folder from there up to `top`.
pub(super) async fn sync_below(
    top: impl Into<PathBuf>,
    paths: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    let top = top.into();
    let mut all = BTreeSet::new();
    for path in paths {
        all.extend(path.as_ref().ancestors().map(|part| top.join(part)));
    }
    off_thread(move || sync_all(&top, &Vec::from_iter(all))).await
}

/// Syncs `top` with all that is in it, and its own name.
pub(crate) async fn sync_tree(top: impl Into<PathBuf>) -> Result<()> {
    let top = top.into();
    off_thread(move || {
        let mut all = vec![top.clone()];
        let mut next = 0;
        while let Some(path) = all.get(next).cloned()
            && !(cfg!(target_os = "linux") && all.len() > MOST_SYNCED_SINGLY)
        {
            if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                for entry in fs::read_dir(&path).map_err(cannot("read", &path))? {
                    all.push(entry.map_err(cannot("read", &path))?.path());
                }
            }
            next += 1;
        }
        all.splice(..0, top.parent().map(Path::to_owned));
        sync_all(&top, &all)
    })
    .await
}

/// Syncs the place of `branch`, and its log.
pub(crate) async fn sync_branch(repository: &str, branch: &str) -> Result<()> {
    let places = ["refs/heads", "logs/refs/heads"].map(|within| format!("{within}/{branch}"));
    let places = places.into_iter().chain(["reftable".to_owned()]);
    sync_below(common_dir(repository), places).await
}

/// Syncs git's record of the checkout `folder`: its index, its HEAD and where it is.
pub(crate) async fn sync_worktree_record(repository: &str, folder: &Path) -> Result<()> {
    let own = git(folder, ["rev-parse", "--absolute-git-dir"]).text().await?;
    let files = ["index", "HEAD", "commondir", "gitdir", "reftable"];
    sync_below(own, files).await?;
    sync_below(common_dir(repository), ["worktrees"]).await
}

/// Syncs the objects that the last commit in `folder` has added.
///
/// Git does not write again what is there already, and an agent's `git add` syncs nothing.
pub(crate) async fn sync_new_objects(folder: &str) -> Result<()> {
    let objects = ["rev-parse", "--path-format=absolute", "--git-path", "objects"];
    let objects = git(folder, objects).text().await?;
    let ids = ["rev-list", "--objects", "--no-object-names", "HEAD^!", "--"];
    let ids = git(folder, ids).text().await?;
    let loose = ids.lines().filter_map(|id| id.split_at_checked(2));
    sync_below(objects, Vec::from_iter(loose.map(|(first, rest)| Path::new(first).join(rest))))
        .await
}

/// `paths` has each folder before what is in it, and is synced from its end.
fn sync_all(top: &Path, paths: &[PathBuf]) -> Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > MOST_SYNCED_SINGLY {
        let synced = File::open(top).and_then(|top| Ok(rustix::fs::syncfs(top)?));
        return synced.map_err(cannot("sync", top));
    }
    paths.iter().rev().try_for_each(|path| sync(path).map_err(cannot("sync", top.join(path))))
}

/// A link is saved with its folder, and a file that is gone needs no saving.
fn sync(path: &Path) -> io::Result<()> {
    let synced =
        path.symlink_metadata().and_then(|found| match found.is_file() || found.is_dir() {
            true => File::open(path)?.sync_all(),
            false => Ok(()),
        });
    match synced.as_ref().map_err(io::Error::kind) {
        Err(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
        _ => synced,
    }
}
