//! The lock that gives a store to one host at a time.

use std::fs::{File, TryLockError};
use std::path::Path;

use downbeat_domain::{ErrorCode, Result};

use crate::connection::{private_file, with_suffix};
use crate::error::io_error;

/// A lock on a file of its own: closing any handle on the database would drop SQLite's locks.
#[derive(Debug)]
pub(crate) struct ProcessLock(File);

impl ProcessLock {
    pub(crate) fn take(database: &Path) -> Result<Self> {
        let path = with_suffix(database, ".lock");
        let file = private_file().create(true).open(&path).map_err(io_error("open", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(ErrorCode::StoreLocked.because(format!(
                "another host is using {}; use that host, or stop it first",
                database.display()
            ))),
            Err(TryLockError::Error(error)) => Err(io_error("lock", &path)(error)),
        }
    }
}

impl Drop for ProcessLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between `fork` and `exec` shares the handle.
        if let Err(error) = self.0.unlock() {
            tracing::warn!(%error, "could not release the store's lock");
        }
    }
}
