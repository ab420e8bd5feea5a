//! Putting a copy of a store in its place. Everything here blocks.
//!
//! # Invariant: no database is opened with the write-ahead log of another
//!
//! SQLite does not check that, and would mix the pages of the two.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use downbeat_domain::{ErrorCode, Result};
use downbeat_ports::adapter::damaged;
use rusqlite::Connection;

use crate::condition::Condition;
use crate::connection::{open_for_inspection, resolve, with_suffix};
use crate::error::{OrStoreError, io_error, with_path};
use crate::lock::ProcessLock;
use crate::{check, maintenance, migrations};

/// How a database with no write-ahead log begins, but for the two bytes of its page size.
const BACKUP_HEADER: (&[u8], &[u8]) = (b"SQLite format 3\0", &[1, 1]);

/// Whether the file at `path` was made by [`backup`](crate::SqliteStore::backup), and has not been
/// opened as a store since. Ask before you open it: closing a file drops SQLite's locks on it.
pub fn is_backup(path: impl AsRef<Path>) -> bool {
    let mut header = [0; 20];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut header));
    read.is_ok() && header.starts_with(BACKUP_HEADER.0) && header.ends_with(BACKUP_HEADER.1)
}

/// Replaces the store at `path` with a copy of `backup`, for which [`is_backup`] then holds.
///
/// The store that was there is kept beside it, and this returns its new path. Start the next host
/// with `HostBuilder::restored`, or it will do again what was done after the backup.
///
/// # Errors
/// `not_found`, `store_damaged` or `store_too_new` if `backup` cannot be used, and `store_locked`
/// if a host has the store. Each leaves the store as it was.
pub fn restore(backup: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
    let (backup, path) = (resolve(backup.as_ref())?, resolve(path.as_ref())?);
    if backup == path {
        return Err(ErrorCode::InvalidArgument.because("that is the store itself; name a backup"));
    }
    check_backup(&backup)?;
    let _lock = ProcessLock::take(&path)?;
    let draft = with_suffix(&path, ".restoring");
    remove_if_present(&draft)?;
    maintenance::backup(&backup, &draft)?;

    // Linked and not moved, so that a crash leaves a store at `path`.
    let kept = unused_name(&path, "replaced");
    let was_there = if_present(fs::hard_link(&path, &kept)).map_err(io_error("keep", &path))?;
    set_log_aside(&path, &kept)?;
    fs::rename(&draft, &path).map_err(io_error("replace", &path))?;
    sync_folder(&path)?;
    Ok(was_there.then_some(kept))
}

/// Refuses a file that is not a sound store which this version can open.
#[doc(hidden)]
pub fn check_backup(backup: &Path) -> Result<()> {
    if let Some(problem) = check(backup)?.problems.first() {
        return Err(with_path(backup)(damaged(problem)));
    }
    let recorded = migrations::recorded(&open_for_inspection(backup)?)?;
    if recorded.is_empty() {
        return Err(with_path(backup)(damaged("it is empty")));
    }
    migrations::SCRIPTS.pending(&recorded).map(drop).map_err(with_path(backup))
}

/// Sets aside the log of an earlier store, if a backup was copied over that store.
pub(crate) fn set_foreign_log_aside(path: &Path) -> Result<()> {
    let has_log = with_suffix(path, "-wal").metadata().is_ok_and(|log| log.len() > 0);
    if has_log && is_backup(path) {
        return set_log_aside(path, &unused_name(path, "replaced"));
    }
    Ok(())
}

/// Writes out a store whose file was deleted, from a connection that still has it open.
///
/// It goes back in its place, or beside whatever has taken that. Returns where it went.
pub(crate) fn rescue(source: &Connection, condition: &Condition) -> Result<PathBuf> {
    let path = &condition.database.path;
    let copy = unused_name(path, "rescued");
    maintenance::copy(source, &copy)?;
    // It has all that was acknowledged, and must not be taken for a backup.
    let marked =
        Connection::open(&copy).and_then(|it| it.pragma_update(None, "journal_mode", "wal"));
    marked.or_store_error()?;
    for stale in [&condition.log, &condition.log_index].into_iter().filter(|it| it.is_in_place()) {
        remove_if_present(&stale.path)?;
    }
    match fs::hard_link(&copy, path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(copy),
        linked => linked.map_err(io_error("write", path))?,
    }
    remove_if_present(&copy)?;
    sync_folder(path).map(|()| path.clone())
}

/// Makes the log of `path` that of `other`.
fn set_log_aside(path: &Path, other: &Path) -> Result<()> {
    let log = with_suffix(path, "-wal");
    if_present(fs::rename(&log, with_suffix(other, "-wal"))).map_err(io_error("move", &log))?;
    remove_if_present(&with_suffix(path, "-shm"))?;
    sync_folder(path)
}

/// A name beside `path` such as `replaced-1798761600.db`, which neither a file nor a log has.
fn unused_name(path: &Path, label: &str) -> PathBuf {
    let mut seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    loop {
        let name = path.with_file_name(format!("{label}-{seconds}.db"));
        if !name.exists() && !with_suffix(&name, "-wal").exists() {
            return name;
        }
        seconds += 1;
    }
}

fn sync_folder(file: &Path) -> Result<()> {
    let folder = file.with_file_name("");
    File::open(&folder).and_then(|folder| folder.sync_all()).map_err(io_error("sync", &folder))
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    if_present(fs::remove_file(path)).map(drop).map_err(io_error("delete", path))
}

/// Whether there was a file to act on.
fn if_present(result: io::Result<()>) -> io::Result<bool> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true),
    }
}
