//! Runs several jobs in one transaction. A job that fails undoes only its own writes.

use std::borrow::Borrow;
use std::sync::Arc;

use downbeat_domain::{Event, Result};
use downbeat_ports::adapter::{catch_panic, unavailable};
use downbeat_ports::{Output, Signals, WriteJob};
use rusqlite::Connection;

use crate::connection::{roll_back, run};
use crate::error::OrStoreError;
use crate::file_hooks::gather;
use crate::rows::{Cache, SqlRows};

pub(crate) struct Committer {
    pub(crate) connection: Connection,
    signals: Arc<Signals>,
    cache: Cache,
    /// SQLite changes it when another connection commits.
    data_version: i64,
}

/// The events of a transaction, each with the bytes of its body.
type Appended = Vec<(Event, usize)>;

/// The result of one job, and whether it changed any row.
struct JobOutcome {
    result: Result<Output>,
    has_written: bool,
}

impl Committer {
    pub(crate) fn new(connection: Connection, signals: Arc<Signals>) -> Self {
        Self { connection, signals, cache: Cache::default(), data_version: 0 }
    }

    /// Commits `jobs` together, and returns each with its result. The next is taken only when the
    /// one before it has run, so those that arrive meanwhile share the commit too.
    ///
    /// If the whole transaction fails, each job is retried alone. A job that does not fit on the
    /// disk then does not fail those that do.
    pub(crate) fn commit<J: Borrow<WriteJob>>(
        &mut self,
        mut jobs: impl Iterator<Item = J>,
    ) -> Vec<(J, Result<Output>)> {
        let Some(first) = jobs.next() else { return Vec::new() };
        let jobs = [first].into_iter().chain(jobs);
        if let Err(error) = self.begin() {
            roll_back(&self.connection);
            return jobs.map(|job| (job, Err(error.clone()))).collect();
        }
        let mut taken = Vec::new();
        let results = self.run_all(jobs, &mut taken);
        roll_back(&self.connection);
        let results = results.unwrap_or_else(|error| {
            self.cache.clear();
            if taken.len() == 1 {
                return vec![Err(error)];
            }
            tracing::warn!(%error, "a group commit failed; trying its writes one by one");
            taken.iter().map(|job| self.commit_alone(job.borrow())).collect()
        });
        taken.into_iter().zip(results).collect()
    }

    pub(crate) fn commit_alone(&mut self, job: &WriteJob) -> Result<Output> {
        self.commit([job].into_iter()).remove(0).1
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
    fn run_all<J: Borrow<WriteJob>>(
        &mut self,
        jobs: impl Iterator<Item = J>,
        taken: &mut Vec<J>,
    ) -> Result<Vec<Result<Output>>> {
        let mut outcomes = Vec::new();
        let mut events = Vec::new();
        for job in jobs {
            let outcome = self.run(job.borrow(), &mut events);
            taken.push(job);
            let outcome = outcome?;
            if outcome.result.is_err() && outcome.has_written {
                self.cache.clear();
                if taken.len() == 1 {
                    return Ok(vec![outcome.result]);
                }
                run(&self.connection, "ROLLBACK")?;
                self.begin()?;
                events.clear();
                let again =
                    taken.iter().map(|job| self.run_in_savepoint(job.borrow(), &mut events));
                outcomes = again.collect::<Result<_>>()?;
                break;
            }
            outcomes.push(outcome);
        }
        if outcomes.iter().any(|outcome| outcome.has_written && outcome.result.is_ok()) {
            gather::commit(&self.connection)?;
            self.signals.committed_with_sizes(events);
        }
        Ok(outcomes.into_iter().map(|outcome| outcome.result).collect())
    }

    fn run_in_savepoint(&mut self, job: &WriteJob, events: &mut Appended) -> Result<JobOutcome> {
        run(&self.connection, "SAVEPOINT job")?;
        let outcome = self.run(job, events)?;
        if outcome.result.is_err() {
            self.cache.clear();
            run(&self.connection, "ROLLBACK TO job")?;
        }
        run(&self.connection, "RELEASE job").map(|()| outcome)
    }

    /// Runs one job. Its own error is in the outcome; `Err` means that the transaction has ended.
    fn run(&mut self, job: &WriteJob, events: &mut Appended) -> Result<JobOutcome> {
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
