//! Taking turns at a repository. Git fails, rather than waits, when two commands want its locks.
//!
//! # Invariant: a git command that outlives its host still has its turn
//!
//! A lock is an `flock` on a file of our own, and [`Git::holding`](crate::git::Git::holding) gives
//! git the same open file. So after `kill -9` the next host waits for that command to end, and no
//! lock is ever stale.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use downbeat_domain::Result;
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::error::{cannot, failed};
use crate::git::GIT_TIMEOUT;

/// How often to look whether another process has let go.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// One lock for each path that is asked for.
#[derive(Debug)]
pub(crate) struct Locks {
    dir: PathBuf,
    /// The waiters of this process, so that they go in order and do not poll.
    queues: Queues,
}

/// One queue of this process's tasks for each path that is asked for.
#[derive(Debug, Default)]
pub(crate) struct Queues(Mutex<HashMap<PathBuf, Weak<tokio::sync::Mutex<()>>>>);

impl Queues {
    /// Waits until all who entered the queue of `key` earlier have dropped their guards.
    pub(crate) async fn enter(&self, key: &Path) -> OwnedMutexGuard<()> {
        self.queue(key).lock_owned().await
    }

    fn queue(&self, key: &Path) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(key).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(key.to_owned(), Arc::downgrade(&queue));
        queue
    }
}

/// Held until it is dropped, and every git command that was given it has ended.
pub(crate) struct Lock {
    file: File,
    _first_in_queue: OwnedMutexGuard<()>,
}

impl Locks {
    /// Locks whose files are kept in `dir`.
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, queues: Queues::default() }
    }

    /// Waits for the lock of `key`, such as a repository's path.
    pub(crate) async fn acquire(&self, key: impl AsRef<Path>) -> Result<Lock> {
        let key = key.as_ref();
        let first_in_queue = self.queues.enter(key).await;
        let path = self.dir.join(digest(key));
        tokio::fs::create_dir_all(&self.dir).await.map_err(cannot("make", &self.dir))?;
        let mut options = tokio::fs::OpenOptions::new();
        let file = options.read(true).append(true).create(true).open(&path).await;
        let file = file.map_err(cannot("open", &path))?.into_std().await;
        let deadline = Instant::now() + GIT_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock { file, _first_in_queue: first_in_queue }),
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path)(error)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(failed(format!(
                        "a git command from before a restart still runs in {}; end it",
                        key.display()
                    )));
                }
            }
        }
    }
}

impl Lock {
    /// The lock's empty file, opened so that whoever has it holds the lock too.
    pub(crate) fn share(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

/// A short file name that stands for `path`.
pub(crate) fn digest(path: &Path) -> String {
    let digest = Sha256::digest(path.as_os_str().as_encoded_bytes());
    digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_lock_holds_up_its_own_key_only_and_lasts_while_it_is_shared() {
        let dir = tempfile::tempdir().unwrap();
        let locks = Locks::new(dir.path().into());
        let first = locks.acquire("/a").await.unwrap();
        locks.acquire("/b").await.unwrap();

        let orphan = first.share().unwrap();
        drop(first);
        let file = File::open(dir.path().join(digest(Path::new("/a")))).unwrap();
        assert!(matches!(file.try_lock(), Err(TryLockError::WouldBlock)));
        drop(orphan);
        locks.acquire("/a").await.unwrap();
    }
}
