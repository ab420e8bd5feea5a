//! A file that holds room on the disk, for the writes that stop and remove work when it is full.

use std::fs::File;
use std::path::Path;

use downbeat_domain::Result;
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::io::Errno;

use crate::connection::private_file;
use crate::error::io_error;

/// Enough for a checkpoint of the usual log, and some commits after it.
const BYTES: u64 = 6 << 20;
/// Room is given up in small steps, since any program may take what the store does not.
const STEP_BYTES: u64 = 128 << 10;

pub(crate) struct Reserve {
    file: File,
    /// Its size when it is whole.
    size: u64,
}

impl Reserve {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = private_file().create(true).open(path).map_err(io_error("open", path))?;
        let disk = fstatvfs(&file).map_err(|error| io_error("measure", path)(error.into()))?;
        Ok(Self { file, size: BYTES.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 4) })
    }

    /// How many bytes it can still give up.
    pub(crate) fn held(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    /// Takes back as much room as there is. Returns `false` if the disk has too little.
    pub(crate) fn fill(&self) -> bool {
        for start in (self.held()..self.size).step_by(STEP_BYTES as usize) {
            let length = STEP_BYTES.min(self.size - start);
            match fallocate(&self.file, FallocateFlags::empty(), start, length) {
                Ok(()) => {}
                Err(Errno::NOSPC | Errno::DQUOT) => return false,
                Err(error) => {
                    tracing::warn!(%error, "no room can be kept in reserve for a full disk");
                    break;
                }
            }
        }
        true
    }

    /// Gives up one step of room. Returns whether it had any.
    pub(crate) fn draw(&self) -> bool {
        let held = self.held();
        held > 0 && self.file.set_len(held.saturating_sub(STEP_BYTES)).is_ok()
    }
}
