//! Group commit: jobs that share a transaction, but not a fate.

use std::sync::Arc;

use downbeat_domain::{Event, Result};
use downbeat_ports::adapter::{contain, unavailable};
use downbeat_ports::{Output, Signals, WriteJob};
use rusqlite::Connection;

use crate::connection::{roll_back, run};
use crate::error::OrStoreError;
use crate::rows::{Cache, SqlRows};

pub(crate) struct Committer {
    pub(crate) connection: Connection,
    signals: Arc<Signals>,
    cache: Cache,
    /// SQLite changes it when another connection commits.
    data_version: i64,
}

/// What came of one job.
struct Ran {
    result: Result<Output>,
    has_written: bool,
}

impl Committer {
    pub(crate) fn new(connection: Connection, signals: Arc<Signals>) -> Self {
        Self { connection, signals, cache: Cache::default(), data_version: 0 }
    }

    /// Commits `jobs` together. If a fault undoes them all, each gets a try of its own, so that
    /// one that does not fit on the disk does not fail those that do.
    pub(crate) fn commit(&mut self, jobs: &[WriteJob]) -> Vec<Result<Output>> {
        if jobs.is_empty() {
            return Vec::new();
        }
        if let Err(error) = self.begin() {
            roll_back(&self.connection);
            return jobs.iter().map(|_| Err(error.clone())).collect();
        }
        let results = self.run_all(jobs);
        roll_back(&self.connection);
        results.unwrap_or_else(|error| {
            self.cache.clear();
            if jobs.len() == 1 {
                return vec![Err(error)];
            }
            tracing::warn!(%error, "a group commit failed; trying its writes one by one");
            jobs.chunks(1).flat_map(|job| self.commit(job)).collect()
        })
    }

    fn begin(&mut self) -> Result<()> {
        run(&self.connection, "BEGIN IMMEDIATE")?;
        let version = self.connection.prepare_cached("PRAGMA data_version");
        let version = version.and_then(|mut it| it.query_row([], |row| row.get(0)));
        let before = std::mem::replace(&mut self.data_version, version.or_store_error()?);
        if before != self.data_version {
            self.cache.clear();
        }
        Ok(())
    }

    /// Fails only if the whole transaction does. One that changed nothing is left uncommitted.
    ///
    /// A savepoint copies each page that its job changes, and it is rare for a job to fail after it
    /// has written. So only when one does are they all run again, each in a savepoint.
    fn run_all(&mut self, jobs: &[WriteJob]) -> Result<Vec<Result<Output>>> {
        let (mut all, mut events) = (Vec::with_capacity(jobs.len()), Vec::new());
        for job in jobs {
            let ran = self.run(job, &mut events)?;
            if ran.result.is_err() && ran.has_written {
                self.cache.clear();
                if jobs.len() == 1 {
                    return Ok(vec![ran.result]);
                }
                run(&self.connection, "ROLLBACK")?;
                self.begin()?;
                events.clear();
                let again = jobs.iter().map(|job| self.run_in_savepoint(job, &mut events));
                all = again.collect::<Result<_>>()?;
                break;
            }
            all.push(ran);
        }
        if all.iter().any(|ran| ran.has_written && ran.result.is_ok()) {
            run(&self.connection, "COMMIT")?;
            self.signals.committed(events);
        }
        Ok(all.into_iter().map(|ran| ran.result).collect())
    }

    fn run_in_savepoint(&mut self, job: &WriteJob, events: &mut Vec<Event>) -> Result<Ran> {
        run(&self.connection, "SAVEPOINT job")?;
        let ran = self.run(job, events)?;
        if ran.result.is_err() {
            self.cache.clear();
            run(&self.connection, "ROLLBACK TO job")?;
        }
        run(&self.connection, "RELEASE job").map(|()| ran)
    }

    /// The error here is the transaction's, and not the job's.
    fn run(&mut self, job: &WriteJob, events: &mut Vec<Event>) -> Result<Ran> {
        let changes_before = self.connection.total_changes();
        let mut rows = SqlRows::new(&self.connection, &mut self.cache);
        let result = contain(|| job(&mut rows));
        if self.connection.is_autocommit() {
            let cause = result.err().filter(|error| !error.is_refusal());
            return Err(cause.unwrap_or_else(|| unavailable("a fault undid the transaction")));
        }
        if result.is_ok() {
            events.extend(rows.into_appended());
        }
        Ok(Ran { result, has_written: self.connection.total_changes() != changes_before })
    }
}
