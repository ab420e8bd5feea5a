//! What the writer may write when its disk is full, or its file is damaged or gone.
//!
//! # Invariant: the reserve goes only to writes that add no work
//!
//! While any of it is in use, a transaction with an event that
//! [adds work](downbeat_domain::EventBody::adds_work) is refused, even if it would fit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use downbeat_domain::{Cursor, Result, Rows, Scope, StoreFaultKind};
use downbeat_ports::{Output, WriteJob};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::condition::Condition;
use crate::error::{OrStoreError, disk_full, is_out_of_room};
use crate::group_commit::Committer;

/// A busy writer looks at its files this often, rather than before every commit.
const FILE_CHECK_INTERVAL: Duration = Duration::from_millis(1);
const PAGE_EVENTS: usize = 256;

pub(crate) struct Guard {
    condition: Arc<Condition>,
    files_checked: Option<Instant>,
}

impl Guard {
    pub(crate) fn new(condition: Arc<Condition>) -> Self {
        Self { condition, files_checked: None }
    }

    /// Takes at least one of `jobs`, commits those that may be written, and returns their results.
    pub(crate) fn commit(
        &mut self,
        committer: &mut Committer,
        jobs: impl Iterator<Item = WriteJob>,
    ) -> Vec<Result<Output>> {
        if self.files_checked.is_none_or(|then| then.elapsed() >= FILE_CHECK_INTERVAL) {
            self.condition.check_files();
            self.files_checked = Some(Instant::now());
        }
        if let Err(error) = self.may_write() {
            return jobs.map(|_| Err(error.clone())).collect();
        }
        if self.condition.is_short() && !self.condition.refill() {
            return jobs.take(1).map(|job| self.commit_if_needed(committer, job)).collect();
        }
        let results = self.condition.watching(|| committer.commit(jobs));
        let retried = |(job, result): (WriteJob, Result<Output>)| match result {
            Err(error) if is_out_of_room(&error) && self.condition.reserved().is_some() => {
                self.commit_if_needed(committer, job)
            }
            result => result,
        };
        results.into_iter().map(retried).collect()
    }

    /// Refuses once the file must no longer be changed.
    pub(crate) fn may_write(&self) -> Result<()> {
        self.condition.frozen().map_or(Ok(()), |fault| Err(fault.to_error()))
    }

    /// Keeps the closing of `connection` from folding the log into a damaged file.
    pub(crate) fn before_closing(&self, connection: &Connection) {
        if self.condition.frozen().is_some_and(|fault| fault.kind == StoreFaultKind::Damaged)
            && let Err(error) =
                connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        {
            tracing::warn!(%error, "the log is folded into a damaged file");
        }
    }

    /// Commits `job` with room from the reserve, unless it adds work.
    fn commit_if_needed(&self, committer: &mut Committer, job: WriteJob) -> Result<Output> {
        self.may_write()?;
        let was_refused = Arc::new(AtomicBool::new(false));
        let refused = Arc::clone(&was_refused);
        let checked: WriteJob = Box::new(move |rows| {
            let before = rows.head()?;
            let output = job(rows)?;
            if adds_work(rows, before)? {
                refused.store(true, Ordering::Relaxed);
                return Err(disk_full());
            }
            Ok(output)
        });
        // So that a large job runs to its end in memory, and can be judged before it takes room.
        committer.connection.pragma_update(None, "cache_spill", false).or_store_error()?;
        let mut has_recycled = false;
        let result = loop {
            let result = self.condition.watching(|| committer.commit_alone(&checked));
            let needs_room = result.as_ref().is_err_and(is_out_of_room);
            if !needs_room || was_refused.load(Ordering::Relaxed) {
                break result;
            }
            if !std::mem::replace(&mut has_recycled, true) {
                self.recycle_log(&committer.connection);
            } else if !self.condition.draw() {
                break result;
            }
        };
        if let Err(error) = committer.connection.pragma_update(None, "cache_spill", true) {
            tracing::warn!(%error, "large writes will be held in memory");
        }
        result
    }

    /// Runs `work`, which makes room but needs some first, with as much of the reserve as it takes.
    pub(crate) fn with_reserve<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            self.may_write()?;
            match self.condition.watching(&mut work) {
                Err(error) if is_out_of_room(&error) && self.condition.draw() => {}
                result => return result,
            }
        }
    }

    /// Copies the log to the database, so that its room is used again. That is not tried if the
    /// database would have to grow by more than the reserve has.
    fn recycle_log(&self, connection: &Connection) {
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let needed = connection.query_row(size, [], |row| row.get(0)).map_or(0, i64::unsigned_abs);
        let has = self.condition.database.path.metadata().map_or(0, |file| file.len());
        if needed.saturating_sub(has) >= self.condition.reserved().unwrap_or(0) {
            return;
        }
        let restart = "PRAGMA wal_checkpoint(RESTART)";
        let recycled =
            self.with_reserve(|| connection.query_row(restart, [], |_| Ok(())).or_store_error());
        if let Err(error) = recycled {
            tracing::warn!(%error, "the write-ahead log grows into the reserve");
        }
    }
}

/// Whether an event after `after` adds work.
fn adds_work(rows: &dyn Rows, mut after: Cursor) -> Result<bool> {
    loop {
        let events = rows.events(&Scope::Store, after, PAGE_EVENTS)?;
        let Some(last) = events.last() else { return Ok(false) };
        if events.iter().any(|event| event.body.adds_work()) {
            return Ok(true);
        }
        after = last.cursor;
    }
}
