//! Runs several jobs in one transaction. A job that fails undoes only its own writes.

use std::sync::Arc;

use downbeat_domain::{Event, Result};
use downbeat_ports::adapter::{catch_panic, unavailable};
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

/// The result of one job, and whether it changed any row.
struct JobOutcome {
    result: Result<Output>,
    has_written: bool,
}

impl Committer {
    pub(crate) fn new(connection: Connection, signals: Arc<Signals>) -> Self {
        Self { connection, signals, cache: Cache::default(), data_version: 0 }
    }

    /// Commits `jobs` together, and returns the result of each.
    ///
    /// If the whole transaction fails, each job is retried alone. A job that does not fit on the
    /// disk then does not fail those that do.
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

    /// Runs `jobs`, and commits if any changed a row. Fails only if the whole transaction does.
    ///
    /// A savepoint copies each page that its job changes, and it is rare for a job to fail after it
    /// has written. So only when one does are they all run again, each in a savepoint.
    fn run_all(&mut self, jobs: &[WriteJob]) -> Result<Vec<Result<Output>>> {
        let mut outcomes = Vec::with_capacity(jobs.len());
        let mut events = Vec::new();
        for job in jobs {
            let outcome = self.run(job, &mut events)?;
            if outcome.result.is_err() && outcome.has_written {
                self.cache.clear();
                if jobs.len() == 1 {
                    return Ok(vec![outcome.result]);
                }
                run(&self.connection, "ROLLBACK")?;
                self.begin()?;
                events.clear();
                let again = jobs.iter().map(|job| self.run_in_savepoint(job, &mut events));
                outcomes = again.collect::<Result<_>>()?;
                break;
            }
            outcomes.push(outcome);
        }
        if outcomes.iter().any(|outcome| outcome.has_written && outcome.result.is_ok()) {
            run(&self.connection, "COMMIT")?;
            self.signals.committed(events);
        }
        Ok(outcomes.into_iter().map(|outcome| outcome.result).collect())
    }

    fn run_in_savepoint(&mut self, job: &WriteJob, events: &mut Vec<Event>) -> Result<JobOutcome> {
        run(&self.connection, "SAVEPOINT job")?;
        let outcome = self.run(job, events)?;
        if outcome.result.is_err() {
            self.cache.clear();
            run(&self.connection, "ROLLBACK TO job")?;
        }
        run(&self.connection, "RELEASE job").map(|()| outcome)
    }

    /// Runs one job. Its own error is in the outcome; `Err` means that the transaction has ended.
    fn run(&mut self, job: &WriteJob, events: &mut Vec<Event>) -> Result<JobOutcome> {
        let changes_before = self.connection.total_changes();
        let mut rows = SqlRows::new(&self.connection, &mut self.cache);
        let result = catch_panic(|| job(&mut rows));
        if self.connection.is_autocommit() {
            let cause = result.err().filter(|error| !error.is_refusal());
            return Err(cause.unwrap_or_else(|| unavailable("a fault undid the transaction")));
        }
        if result.is_ok() {
            events.extend(rows.into_appended());
        }
        Ok(JobOutcome { result, has_written: self.connection.total_changes() != changes_before })
    }
}
