//! Opens the database file for writing, reading or inspection.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use downbeat_domain::Result;
use downbeat_ports::adapter::{damaged, unavailable};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::error::{OrStoreError, io_error};
use crate::file_hooks::{gather, scrub};
use crate::migrations;

/// How long to wait for another program, such as the `sqlite3` shell, that has the file locked.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const READ_ONLY: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);
const READ_WRITE: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);
/// More than there are statements, so that none is prepared twice.
pub(crate) const CACHED_STATEMENTS: usize = 160;
/// Half of the default. A write changes a few bytes in each of many pages, and syncs them whole.
const PAGE_BYTES: i64 = 2048;
const WRITER_CACHE_KIB: i64 = 2048;
const READER_CACHE_KIB: i64 = 512;
const MIN_DATABASE_BYTES: u64 = 512;

/// The canonical form of `path`, so that two spellings of it share a lock.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(io_error("find", path))
}

/// The path of `database` with `suffix` added.
pub(crate) fn with_suffix(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Options for a file that only its owner may read. SQLite's own files copy the database's mode.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes an empty file at `path`, unless it or its write-ahead log exists.
pub(crate) fn create_if_missing(path: &Path) -> Result<()> {
    if file_size(&with_suffix(path, "-wal")) > 0 {
        return Ok(());
    }
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(io_error("create", path)(error))
        }
        _ => Ok(()),
    }
}

/// A connection that leaves the files as it found them.
pub(crate) fn open_for_inspection(path: &Path) -> Result<Connection> {
    // SQLite would take either of these for a new database, and write over it.
    let wal = with_suffix(path, "-wal");
    match file_size(path) {
        0 if file_size(&wal) > 0 => return Err(damaged("its -wal file is all that is left of it")),
        1..MIN_DATABASE_BYTES => return Err(damaged("file is not a database")),
        _ => {}
    }
    // Only a writable connection removes the -wal and -shm files that it had to make.
    let flags = if wal.exists() { READ_ONLY } else { READ_WRITE };
    let connection = Connection::open_with_flags(path, flags).or_store_error()?;
    configure_reader(&connection).or_store_error()?;
    connection.pragma_update(None, "query_only", true).or_store_error()?;
    Ok(connection)
}

/// The connection that writes, on a schema that is up to date.
pub(crate) fn open_for_writing(path: &Path) -> Result<Connection> {
    let pending =
        migrations::SCRIPTS.pending(&migrations::recorded(&open_for_inspection(path)?)?)?;
    let mut connection = Connection::open_with_flags(path, READ_WRITE).or_store_error()?;
    configure(&connection, WRITER_CACHE_KIB).or_store_error()?;
    // A new file takes these up only before its first write.
    if file_size(path) == 0 {
        connection.pragma_update(None, "page_size", PAGE_BYTES).or_store_error()?;
        connection.pragma_update(None, "auto_vacuum", "incremental").or_store_error()?;
    }
    let mode: String = connection
        .pragma_update_and_check(None, "journal_mode", "wal", |row| row.get(0))
        .or_store_error()?;
    if mode != "wal" {
        return Err(unavailable("its file system cannot hold a write-ahead log; use a local disk"));
    }
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
             PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;",
        )
        .or_store_error()?;
    scrub::install(&connection)?;
    pending.into_iter().try_for_each(|script| migrations::apply(script, &mut connection))?;
    // A read opens the log.
    connection.pragma_query(None, "schema_version", |_| Ok(())).or_store_error()?;
    gather::install(&connection)?;
    Ok(connection)
}

pub(crate) fn configure_reader(connection: &Connection) -> rusqlite::Result<()> {
    configure(connection, READER_CACHE_KIB)
}

fn configure(connection: &Connection, cache_kib: i64) -> rusqlite::Result<()> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // Plans then do not depend on bound values, so the tested plans are the ones that run.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.pragma_update(None, "cache_size", -cache_kib)
}

/// Runs a statement that has no parameters and gives no rows.
pub(crate) fn run(connection: &Connection, sql: &str) -> Result<()> {
    connection.prepare_cached(sql).and_then(|mut it| it.execute([])).map(drop).or_store_error()
}

/// Ends the open transaction, if there still is one, without committing it.
pub(crate) fn roll_back(connection: &Connection) {
    if !connection.is_autocommit()
        && let Err(error) = run(connection, "ROLLBACK")
    {
        tracing::error!(%error, "could not roll back");
    }
}

fn file_size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}
