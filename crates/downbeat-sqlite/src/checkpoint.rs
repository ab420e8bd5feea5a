//! Keeps the write-ahead log short.
//!
//! SQLite's own checkpoints run inside a commit, and never catch up while reads overlap. These run
//! after the callers have their answers, and past a limit they wait for the reads in progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use downbeat_domain::Result;
use rusqlite::Connection;

use crate::connection::BUSY_TIMEOUT;
use crate::error::OrStoreError;

/// The log is copied to the database each time it has grown by this much.
const STEP_BYTES: i32 = 4 << 20;
/// From this length on, the writer waits for readers so that it can empty the log.
const LIMIT_BYTES: i32 = 16 << 20;
/// The size that the file keeps when the log restarts. Overwriting syncs faster than growing.
const KEPT_BYTES: i64 = 6 << 20;
/// The wait is in slices because SQLite notices only between them that a reader has moved on.
const WAIT_SLICE: Duration = Duration::from_millis(20);
/// A reader that outlasts this, such as a backup, is left to finish.
const ROUTINE_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Checkpointer {
    pages: Arc<AtomicI32>,
    pages_when_last_tried: i32,
    page_bytes: i32,
}

impl Checkpointer {
    /// Takes over from SQLite's automatic checkpoints.
    pub(crate) fn install(connection: &mut Connection) -> Result<Self> {
        connection.pragma_update(None, "journal_size_limit", KEPT_BYTES).or_store_error()?;
        let pages = Arc::new(AtomicI32::new(0));
        let seen = Arc::clone(&pages);
        connection
            .wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, pages| {
                seen.store(pages, Ordering::Relaxed);
                Ok(())
            }))
            .or_store_error()?;
        let page_bytes = connection.pragma_query_value(None, "page_size", |row| row.get(0));
        Ok(Self { pages, pages_when_last_tried: 0, page_bytes: page_bytes.or_store_error()? })
    }

    /// Runs a checkpoint if one is due. A failure loses nothing: the log just stays longer.
    pub(crate) fn run_if_due(&mut self, connection: &Connection) {
        let pages = self.pages.load(Ordering::Relaxed);
        if pages < self.pages_when_last_tried {
            self.pages_when_last_tried = 0;
        }
        let has_grown = pages - self.pages_when_last_tried >= STEP_BYTES / self.page_bytes;
        if has_grown {
            self.pages_when_last_tried = pages;
        }
        let done = match (has_grown, pages >= LIMIT_BYTES / self.page_bytes) {
            (false, false) => return,
            (true, false) => {
                checkpoint(connection, "PRAGMA wal_checkpoint(PASSIVE)").or_store_error()
            }
            (true, true) => self.truncate(connection, ROUTINE_WAIT),
            // The read that was in the way may have ended.
            (false, true) => self.truncate(connection, Duration::ZERO),
        };
        match done {
            Ok(true) => {}
            Ok(false) => tracing::debug!(pages, "a long read keeps the write-ahead log growing"),
            Err(error) => tracing::warn!(%error, "could not checkpoint the write-ahead log"),
        }
    }

    /// Copies the whole log to the database and empties its file.
    ///
    /// Returns `false` if readers still blocked that after `wait`.
    pub(crate) fn truncate(&mut self, connection: &Connection, wait: Duration) -> Result<bool> {
        connection.busy_timeout(wait.min(WAIT_SLICE)).or_store_error()?;
        let truncated = (0..=wait.as_millis() / WAIT_SLICE.as_millis())
            .map(|_| checkpoint(connection, "PRAGMA wal_checkpoint(TRUNCATE)"))
            .find(|attempt| !matches!(attempt, Ok(false)))
            .unwrap_or(Ok(false));
        connection.busy_timeout(BUSY_TIMEOUT).or_store_error()?;
        if matches!(truncated, Ok(true)) {
            self.pages.store(0, Ordering::Relaxed);
            self.pages_when_last_tried = 0;
        }
        truncated.or_store_error()
    }
}

fn checkpoint(connection: &Connection, pragma: &str) -> rusqlite::Result<bool> {
    connection.query_row(pragma, [], |row| row.get(0)).map(|was_blocked: bool| !was_blocked)
}
