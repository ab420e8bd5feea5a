//! Work on the file as a whole: copying it, shrinking it, and bringing an old one up to date.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use downbeat_domain::{ErrorCode, Result};
use downbeat_ports::adapter::unavailable;
use rusqlite::Connection;

use crate::checkpoint::Checkpointer;
use crate::connection::{READ_ONLY, configure_reader, roll_back, run};
use crate::error::{OrStoreError, io_error};
use crate::rows::{Cache, SqlRows};

/// How long a reclaim waits for the reads in progress.
const RECLAIM_WAIT: Duration = Duration::from_secs(5);
/// How long one step of a release waits for them. Writes wait meanwhile.
const RELEASE_WAIT: Duration = Duration::from_millis(10);
/// How many free pages one step of a release gives back.
const RELEASE_STEP: &str = "PRAGMA incremental_vacuum(256)";
/// What `PRAGMA auto_vacuum` says of a file that can shrink page by page.
const INCREMENTAL: i64 = 2;

/// How far a step of a release has got.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Released {
    All,
    Some,
    /// A read keeps the write-ahead log from being emptied.
    Blocked,
}

/// Copies one snapshot of `database`. The file at `target` appears whole or not at all.
pub(crate) fn backup(database: &Path, target: &Path) -> Result<()> {
    let source = Connection::open_with_flags(database, READ_ONLY).or_store_error()?;
    configure_reader(&source).or_store_error()?;
    copy(&source, target)
}

/// Like [`backup`], from a database that is open.
pub(crate) fn copy(source: &Connection, target: &Path) -> Result<()> {
    let target = std::path::absolute(target).map_err(io_error("find", target))?;
    let shown = target.display();
    let already_exists =
        || ErrorCode::Conflict.because(format!("{shown} exists; choose another name"));
    if target.symlink_metadata().is_ok() {
        return Err(already_exists());
    }
    let Some(folder) = target.parent().filter(|folder| folder.is_dir()) else {
        return Err(
            ErrorCode::InvalidArgument.because(format!("the folder for {shown} is missing"))
        );
    };
    let copy = tempfile::Builder::new()
        .prefix(".downbeat-backup-")
        .tempfile_in(folder)
        .map_err(io_error("write in", folder))?;

    source
        .execute("VACUUM INTO CAST(?1 AS TEXT)", [copy.path().as_os_str().as_encoded_bytes()])
        .or_store_error()
        .map_err(|error| error.code.because(format!("cannot back up to {shown}: {error}")))?;

    copy.as_file().sync_all().map_err(io_error("write", &target))?;
    copy.persist_noclobber(&target).map_err(|failed| match failed.error.kind() {
        ErrorKind::AlreadyExists => already_exists(),
        _ => io_error("write", &target)(failed.error),
    })?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(io_error("sync", folder))
}

/// Cuts some free pages off the file, and empties the log, which holds pages as they once were.
pub(crate) fn release_step(
    connection: &Connection,
    checkpointer: &mut Checkpointer,
) -> Result<Released> {
    // The log is emptied first too, which makes room for this step on a disk that is nearly full.
    if !checkpointer.truncate(connection, RELEASE_WAIT)? {
        return Ok(Released::Blocked);
    }
    // A cached page may still have what was scrubbed from the file, and would write it again.
    connection.execute_batch("PRAGMA shrink_memory").or_store_error()?;
    if !can_shrink(connection)? || number(connection, "freelist_count")? == 0 {
        return Ok(Released::All);
    }
    let mut step = connection.prepare(RELEASE_STEP).or_store_error()?;
    step.raw_query().mapped(|_| Ok(())).collect::<rusqlite::Result<()>>().or_store_error()?;
    Ok(Released::Some)
}

/// Rewrites the search index and the database from their live rows, and empties the log.
pub(crate) fn reclaim(connection: &Connection, checkpointer: &mut Checkpointer) -> Result<()> {
    let merged = run(connection, "INSERT INTO terms (terms) VALUES ('optimize')");
    let rewritten = merged.and_then(|()| rewrite(connection));
    // Also after a failure, which may have left a very long log on a disk that is full.
    let truncated = checkpointer.truncate(connection, RECLAIM_WAIT);
    rewritten?;
    if truncated? { Ok(()) } else { Err(unavailable("a long read holds its space; try again")) }
}

/// Finishes what a migration cannot do in SQL: indexes the old messages, and rewrites a file that
/// cannot shrink. Each goes on at the next start if it is cut off or has no room.
pub(crate) fn upgrade(connection: &Connection, path: &Path) -> Result<()> {
    let needs_index = SqlRows::new(connection, &mut Cache::default()).indexed_through()?.is_some();
    if needs_index && let Err(error) = index_old_messages(connection) {
        roll_back(connection);
        tracing::warn!(%error, "search misses older messages until the next start");
    }
    if can_shrink(connection)? {
        return Ok(());
    }
    let rewritten = check_room_to_rewrite(connection, path).and_then(|()| {
        let rewritten = rewrite(connection);
        let emptied = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        rewritten.and(emptied.or_store_error())
    });
    if let Err(error) = rewritten {
        tracing::warn!(%error, "the store cannot give back space until the next start");
    }
    Ok(())
}

fn index_old_messages(connection: &Connection) -> Result<()> {
    loop {
        run(connection, "BEGIN IMMEDIATE")?;
        let has_more = SqlRows::new(connection, &mut Cache::default()).index_old_messages()?;
        run(connection, "COMMIT")?;
        if !has_more {
            return Ok(());
        }
    }
}

/// A rewrite makes a scratch copy and a log, each as large as the store.
fn check_room_to_rewrite(connection: &Connection, path: &Path) -> Result<()> {
    let disk =
        rustix::fs::statvfs(path).map_err(|error| io_error("measure", path)(error.into()))?;
    let size = number(connection, "page_count")? * number(connection, "page_size")?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) / 3 < size.unsigned_abs() {
        return Err(unavailable("rewriting it needs free space of three times its size"));
    }
    Ok(())
}

fn rewrite(connection: &Connection) -> Result<()> {
    // The scratch copy is as large as the store, so it must not be in memory.
    let rewritten = connection
        .execute_batch("PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM;");
    connection
        .execute_batch("PRAGMA temp_store = MEMORY; PRAGMA shrink_memory;")
        .or_store_error()?;
    rewritten.or_store_error()
}

fn can_shrink(connection: &Connection) -> Result<bool> {
    Ok(number(connection, "auto_vacuum")? == INCREMENTAL)
}

fn number(connection: &Connection, pragma: &str) -> Result<i64> {
    connection.pragma_query_value(None, pragma, |row| row.get(0)).or_store_error()
}
