//! What is known to be wrong with an open store.
//!
//! # Invariant: nothing is written to a file that is known to be damaged, or is no longer there
//!
//! A write to a damaged file can spread the damage, and one to a deleted file is lost with it.

use std::cell::Cell;
use std::fmt::Display;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use downbeat_domain::{StoreFault, StoreFaultKind};

use crate::connection::with_suffix;
use crate::error::disk_full;
use crate::reserve::Reserve;

/// With less room than this, a batch of an agent's output may not fit.
const LEAST_ROOM: u64 = 2 << 20;

thread_local! {
    /// The damage that this thread's statements have met. A query may pass over it to show the
    /// rest, so its result does not tell.
    static MET: Cell<Option<(StoreFaultKind, String)>> = const { Cell::new(None) };
}

/// The free bytes on the disk of `path`, unless they are so few that a store takes it for full.
#[doc(hidden)]
pub fn spare_room(path: &Path) -> io::Result<Option<u64>> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(Some(disk.f_bavail.saturating_mul(disk.f_frsize)).filter(|free| *free >= LEAST_ROOM))
}

/// Notes damage for [`Condition::watching`].
pub(crate) fn note(kind: StoreFaultKind, cause: &dyn Display) {
    let worse = MET.take().filter(|(kind, _)| *kind == StoreFaultKind::Damaged);
    MET.set(worse.or_else(|| Some((kind, cause.to_string()))));
}

/// A file as it was when the store was opened.
pub(crate) struct OpenFile {
    pub(crate) path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl OpenFile {
    fn at(path: PathBuf) -> Self {
        Self { identity: identity(&path), path }
    }

    pub(crate) fn is_in_place(&self) -> bool {
        identity(&self.path) == self.identity
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    // Without the file's times: once those were read, Linux writes the inode at the next sync.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};

        if let Ok(file) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
            return Some((makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino));
        }
    }
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

pub(crate) struct Condition {
    pub(crate) database: OpenFile,
    pub(crate) log: OpenFile,
    pub(crate) log_index: OpenFile,
    /// An empty file that has the next start check the store before it writes.
    damage_marker: Option<PathBuf>,
    frozen: OnceLock<StoreFault>,
    bad_row: OnceLock<StoreFault>,
    reserve: Option<Mutex<Reserve>>,
    /// Whether the reserve has been drawn on, and the disk has not had room since.
    is_short: AtomicBool,
}

impl Condition {
    pub(crate) fn new(
        database: &Path,
        damage_marker: Option<PathBuf>,
        reserve: Option<Reserve>,
    ) -> Self {
        let condition = Self {
            database: OpenFile::at(database.to_owned()),
            log: OpenFile::at(with_suffix(database, "-wal")),
            log_index: OpenFile::at(with_suffix(database, "-shm")),
            damage_marker,
            frozen: OnceLock::new(),
            bad_row: OnceLock::new(),
            reserve: reserve.map(Mutex::new),
            is_short: AtomicBool::new(false),
        };
        condition.refill();
        condition
    }

    /// Why nothing more may be written, if that is so.
    pub(crate) fn frozen(&self) -> Option<&StoreFault> {
        self.frozen.get()
    }

    pub(crate) fn is_short(&self) -> bool {
        self.is_short.load(Ordering::Relaxed)
    }

    /// How many bytes the reserve can still give up, if there is one.
    pub(crate) fn reserved(&self) -> Option<u64> {
        self.reserve().map(|reserve| reserve.held())
    }

    /// Gives up a step of the reserve. Returns whether it had any.
    pub(crate) fn draw(&self) -> bool {
        self.reserve().is_some_and(|reserve| {
            self.is_short.store(true, Ordering::Relaxed);
            reserve.draw()
        })
    }

    /// Takes back what room there is for the reserve. Returns whether the shortage is over.
    pub(crate) fn refill(&self) -> bool {
        self.reserve().is_none_or(|reserve| {
            let has_room = reserve.fill() && !self.is_disk_full();
            self.is_short.store(!has_room, Ordering::Relaxed);
            has_room
        })
    }

    fn reserve(&self) -> Option<MutexGuard<'_, Reserve>> {
        Some(self.reserve.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Runs `work`, and takes note of any damage that its statements meet.
    pub(crate) fn watching<T>(&self, work: impl FnOnce() -> T) -> T {
        MET.set(None);
        let output = work();
        match MET.take() {
            Some((StoreFaultKind::Damaged, cause)) => self.set_damaged(&cause),
            Some((kind, cause)) => {
                let message = format!("the store is damaged: {cause}, and lists leave it out");
                self.bad_row.get_or_init(|| kind.because(message));
            }
            None => {}
        }
        output
    }

    pub(crate) fn set_damaged(&self, cause: &str) {
        let advice = "restore a backup, or move it away";
        self.freeze(StoreFaultKind::Damaged, &format!("is damaged ({cause})"), advice);
        if let Some(Err(error)) = self.damage_marker.as_ref().map(|marker| fs::write(marker, "")) {
            tracing::warn!(%error, "the next start will not know of the damage");
        }
    }

    /// Stops all writing if the database or its log is no longer the file that is open. It blocks.
    pub(crate) fn check_files(&self) {
        if !(self.database.is_in_place() && self.log.is_in_place()) {
            let advice = "restart the host";
            self.freeze(StoreFaultKind::Missing, "was deleted, moved or replaced", advice);
        }
    }

    /// The worst that is wrong now. It blocks.
    pub(crate) fn fault(&self) -> Option<StoreFault> {
        self.check_files();
        let is_full = self.is_disk_full() || (self.is_short() && !self.refill());
        let full = is_full.then(|| StoreFaultKind::Full.because(disk_full().message));
        self.frozen().cloned().or(full).or_else(|| self.bad_row.get().cloned())
    }

    fn is_disk_full(&self) -> bool {
        spare_room(&self.database.path).is_ok_and(|room| room.is_none())
    }

    fn freeze(&self, kind: StoreFaultKind, what: &str, advice: &str) {
        self.frozen.get_or_init(|| {
            let path = self.database.path.display();
            let message = format!("{path} {what}, so nothing more is written to it; {advice}");
            tracing::error!("{message}");
            kind.because(message)
        });
    }
}
