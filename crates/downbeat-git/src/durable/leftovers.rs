//! Removes what git leaves in a repository when the power fails, and then refuses to work beside.
//!
//! # Invariant: a lock is removed only if it is older than the machine's start
//!
//! No process of that time is alive. A newer lock may be the user's, and is left alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use downbeat_domain::Result;

use super::off_thread;
use super::sync::sync_below;
use crate::checkout::common_dir;
use crate::error::cannot;
use crate::worktree::delete_folder;

/// Removes git's stale locks, and its torn records of worktrees that are in `home`.
pub(super) async fn remove(repository: &str, home: &Path) -> Result<()> {
    let repository = repository.to_owned();
    let home = home.to_owned();
    off_thread(move || {
        let common = common_dir(&repository);
        // With its `.git` gone this is the project's own folder, which has files like `Cargo.lock`.
        if !(common.join("HEAD").is_file() && common.join("objects").is_dir()) {
            return Ok(());
        }
        let home = home.canonicalize().map_err(cannot("find", &home))?;
        let records = entries(&common.join("worktrees"));
        for record in &records {
            // With this file empty, most git commands fail in every worktree.
            let is_torn = text_of(&record.join("commondir")).is_empty();
            if is_torn && Path::new(&text_of(&record.join("gitdir"))).starts_with(&home) {
                fs::remove_dir_all(record).map_err(cannot("delete", record))?;
            }
        }

        let Some(boot) = boot_time() else { return Ok(()) };
        let folders = ["", "objects", "reftable"].map(|name| common.join(name));
        let mut files = Vec::from_iter(folders.iter().chain(&records).flat_map(|it| entries(it)));
        let mut branches = entries(&common.join("refs/heads"));
        while let Some(path) = branches.pop() {
            branches.extend(entries(&path));
            files.push(path);
        }
        for lock in files.iter().filter(|file| file.extension().is_some_and(|it| it == "lock")) {
            if lock.metadata().and_then(|it| it.modified()).is_ok_and(|written| written < boot) {
                tracing::info!(lock = %lock.display(), "removing a lock from before the restart");
                fs::remove_file(lock).map_err(cannot("delete", lock))?;
            }
        }
        Ok(())
    })
    .await
}

/// Deletes git's record of the worktree `path`, even one so torn that git does not know it.
pub(crate) async fn forget_worktree(repository: &str, path: &Path) -> Result<()> {
    let common = common_dir(repository);
    if let Some(name) = path.file_name() {
        let record = common.join("worktrees").join(name);
        let place = record.join("gitdir");
        let place = off_thread(move || Ok(text_of(&place))).await?;
        if place.is_empty() || Path::new(place.trim_end()) == path.join(".git") {
            delete_folder(record).await?;
        }
    }
    sync_below(common, ["worktrees"]).await
}

/// When the machine started, where the system says.
fn boot_time() -> Option<SystemTime> {
    let status = fs::read_to_string("/proc/stat").ok()?;
    let seconds = status.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// What is in `folder`, if it is one. A link, which an agent may have made, is not followed.
fn entries(folder: &Path) -> Vec<PathBuf> {
    if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Vec::new();
    }
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Nothing, unless it is a regular file. A pipe would never end.
fn text_of(file: &Path) -> String {
    file.is_file().then(|| fs::read_to_string(file).ok()).flatten().unwrap_or_default()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_old_locks_of_a_repository_are_removed() {
        let project = tempfile::tempdir().unwrap();
        let old = |name: &str| {
            let path = project.path().join(name);
            fs::File::create(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            path
        };
        let clean_up = || remove(project.path().to_str().unwrap(), project.path());
        let own = old("Cargo.lock");
        clean_up().await.unwrap();

        fs::create_dir_all(project.path().join(".git/objects")).unwrap();
        old(".git/HEAD");
        let stale = old(".git/index.lock");
        clean_up().await.unwrap();
        assert_eq!((own.exists(), stale.exists()), (true, false));
    }
}
