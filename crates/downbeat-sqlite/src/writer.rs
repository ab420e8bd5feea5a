//! The one thread that writes.
//!
//! # Invariant: nobody hears of a write before it is on disk
//!
//! All the requests that are waiting share one transaction, each in a savepoint of its own. Their
//! events are announced after its commit, and their callers are answered after that. A refusal
//! waits for the commit too, since it may rest on what a neighbour wrote.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use downbeat_domain::{Event, Result};
use downbeat_ports::adapter::{contain, unavailable};
use downbeat_ports::{Output, Signals, WriteJob};
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use crate::checkpoint::Checkpointer;
use crate::connection::{roll_back, run};
use crate::lock::ProcessLock;
use crate::maintenance;
use crate::rows::SqlRows;

/// The most requests in the queue, and so in one commit. Further callers wait their turn.
const QUEUE: usize = 256;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    Write(WriteJob, Reply<Output>),
    Reclaim(Reply<()>),
}

/// The handle on the thread. Dropping it finishes what is queued, then frees the process lock.
pub(crate) struct Writer {
    // Fields drop in order: the queue must close before the thread can be joined.
    queue: mpsc::Sender<Request>,
    _thread: JoinOnDrop,
}

impl Writer {
    pub(crate) fn start(
        mut connection: Connection,
        signals: Arc<Signals>,
        lock: ProcessLock,
    ) -> Result<Self> {
        let checkpointer = Checkpointer::install(&mut connection)?;
        let state = WriterThread { connection, checkpointer, signals, _lock: lock };
        let (queue, requests) = mpsc::channel(QUEUE);
        let thread = thread::Builder::new()
            .name("store-writer".to_owned())
            .spawn(move || state.serve(requests))
            .map_err(unavailable)?;
        Ok(Self { queue, _thread: JoinOnDrop(Some(thread)) })
    }

    pub(crate) async fn write(&self, job: WriteJob) -> Result<Output> {
        self.ask(|reply| Request::Write(job, reply)).await
    }

    pub(crate) async fn reclaim(&self) -> Result<()> {
        self.ask(Request::Reclaim).await
    }

    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T> {
        let stopped = || unavailable("its writer has stopped; restart the host");
        let (reply, answer) = oneshot::channel();
        self.queue.send(request(reply)).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // A job may own the last reference to the store. The thread then ends by itself.
        let other = self.0.take().filter(|it| it.thread().id() != thread::current().id());
        if other.is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the store's writer panicked");
        }
    }
}

struct WriterThread {
    connection: Connection,
    checkpointer: Checkpointer,
    signals: Arc<Signals>,
    /// Last, so that it is held until the connection has closed.
    _lock: ProcessLock,
}

impl WriterThread {
    fn serve(mut self, mut queue: mpsc::Receiver<Request>) {
        let mut waiting = Vec::new();
        while queue.blocking_recv_many(&mut waiting, QUEUE) > 0 {
            let (mut jobs, mut replies, mut reclaims) = (Vec::new(), Vec::new(), Vec::new());
            for request in waiting.drain(..) {
                match request {
                    Request::Write(job, reply) => {
                        jobs.push(job);
                        replies.push(reply);
                    }
                    Request::Reclaim(reply) => reclaims.push(reply),
                }
            }
            let results = self.commit_or_split(&jobs);
            // What a job holds is let go before its caller goes on.
            drop(jobs);
            replies.into_iter().zip(results).for_each(|(reply, result)| answer(reply, result));
            if !reclaims.is_empty() {
                let result = maintenance::reclaim(&self.connection, &mut self.checkpointer);
                reclaims.into_iter().for_each(|reply| answer(reply, result.clone()));
            }
            self.checkpointer.tend(&self.connection);
        }
    }

    /// Commits `jobs` together. If a fault undoes them all, each gets a try of its own, so that
    /// one that does not fit on the disk does not fail those that do.
    fn commit_or_split(&self, jobs: &[WriteJob]) -> Vec<Result<Output>> {
        if jobs.is_empty() {
            return Vec::new();
        }
        if let Err(error) = run(&self.connection, "BEGIN IMMEDIATE") {
            roll_back(&self.connection);
            return jobs.iter().map(|_| Err(error.clone())).collect();
        }
        let results = self.commit(jobs);
        roll_back(&self.connection);
        match results {
            Ok(results) => results,
            Err(error) if jobs.len() == 1 => vec![Err(error)],
            Err(error) => {
                tracing::warn!(%error, "a group commit failed; trying its writes one by one");
                jobs.chunks(1).flat_map(|job| self.commit_or_split(job)).collect()
            }
        }
    }

    /// Fails only if the whole transaction does. One that changed nothing is left uncommitted.
    fn commit(&self, jobs: &[WriteJob]) -> Result<Vec<Result<Output>>> {
        let (mut results, mut events) = (Vec::with_capacity(jobs.len()), Vec::new());
        let mut has_changes = false;
        for job in jobs {
            let changes_before = self.connection.total_changes();
            let result = self.run_in_savepoint(job, &mut events)?;
            has_changes |= result.is_ok() && self.connection.total_changes() != changes_before;
            results.push(result);
        }
        if has_changes {
            run(&self.connection, "COMMIT")?;
            self.signals.committed(events);
        }
        Ok(results)
    }

    /// The outer error is the transaction's, and the inner one the job's.
    fn run_in_savepoint(&self, job: &WriteJob, events: &mut Vec<Event>) -> Result<Result<Output>> {
        run(&self.connection, "SAVEPOINT job")?;
        let mut rows = SqlRows::new(&self.connection);
        let result = contain(|| job(&mut rows));
        if self.connection.is_autocommit() {
            let cause = result.err().filter(|error| !error.is_refusal());
            return Err(cause.unwrap_or_else(|| unavailable("a fault undid the transaction")));
        }
        match result {
            Ok(_) => events.extend(rows.into_appended()),
            Err(_) => run(&self.connection, "ROLLBACK TO job")?,
        }
        run(&self.connection, "RELEASE job").map(|()| result)
    }
}

fn answer<T>(reply: Reply<T>, result: Result<T>) {
    if let Err(Err(error)) = reply.send(result) {
        tracing::debug!(%error, "a write failed after its caller had gone");
    }
}
