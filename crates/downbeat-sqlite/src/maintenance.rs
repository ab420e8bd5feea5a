//! Work on the file as a whole: copying it and shrinking it.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use downbeat_domain::{ErrorCode, Result};
use downbeat_ports::adapter::unavailable;
use rusqlite::Connection;

use crate::checkpoint::Checkpointer;
use crate::connection::{READ_ONLY, configure_reader};
use crate::error::{OrStoreError, io_error};

/// How long a reclaim waits for the reads in progress.
const RECLAIM_WAIT: Duration = Duration::from_secs(5);

/// Copies one snapshot of `database`. The file at `target` appears whole or not at all.
pub(crate) fn backup(database: &Path, target: &Path) -> Result<()> {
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

    let source = Connection::open_with_flags(database, READ_ONLY).or_store_error()?;
    configure_reader(&source).or_store_error()?;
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

/// Rewrites the search index and the database from their live rows, and empties the log.
pub(crate) fn reclaim(connection: &Connection, checkpointer: &mut Checkpointer) -> Result<()> {
    // The scratch copy is as large as the store, so it must not be in memory.
    let rewritten = connection.execute_batch(
        "INSERT INTO search (search) VALUES ('optimize'); PRAGMA temp_store = FILE; VACUUM;",
    );
    connection
        .execute_batch("PRAGMA temp_store = MEMORY; PRAGMA shrink_memory;")
        .or_store_error()?;
    // Also after a failure, which may have left a very long log on a disk that is full.
    let truncated = checkpointer.truncate(connection, RECLAIM_WAIT);
    rewritten.or_store_error()?;
    if truncated? { Ok(()) } else { Err(unavailable("a long read holds its space; try again")) }
}
