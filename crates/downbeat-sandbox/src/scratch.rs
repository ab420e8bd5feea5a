//! The folder that lives as long as one sandbox.
//!
//! Its owner holds a lock on it. One whose owner was killed is deleted when the next is made.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

/// A folder that is younger may be unlocked only because it has just been made.
const SETTLING_TIME: Duration = Duration::from_secs(60);

/// Dropping it deletes the folder, which blocks.
#[derive(Debug)]
pub(crate) struct Scratch {
    dir: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        make_private(parent)?;
        sweep(parent)?;
        let dir = tempfile::Builder::new().prefix("").tempdir_in(parent.canonicalize()?)?;
        let lock = File::open(dir.path())?;
        lock.lock()?;
        Ok(Self { dir, _lock: lock })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }
}

pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn sweep(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)?.flatten() {
        let changed = entry.metadata().and_then(|found| found.modified());
        let is_settled = changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > SETTLING_TIME));
        if is_settled
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            tracing::debug!(%error, "an old sandbox's folder is left");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_whose_owner_is_gone_is_swept() {
        let parent = tempfile::tempdir().unwrap();
        let (live, dead) = (Scratch::new_in(parent.path()).unwrap(), parent.path().join("dead"));
        fs::create_dir(&dead).unwrap();
        for folder in [live.dir.path(), &dead] {
            File::open(folder).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        Scratch::new_in(parent.path()).unwrap();
        assert_eq!((live.dir.path().exists(), dead.exists()), (true, false));
    }
}
