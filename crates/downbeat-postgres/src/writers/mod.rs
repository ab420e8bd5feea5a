//! The connections that write.
//!
//! # Invariant: a write is tried again only if it certainly did not commit
//!
//! A free writer takes all the writes that are waiting into one transaction, since commits are
//! serialised at the head of the log. There are no savepoints: a write that fails after it has written is
//! rare, and undoes the others, which then run again.

mod queue;

use std::sync::Arc;
use std::time::{Duration, Instant};

use downbeat_domain::{Error, NodeId, Result};
use downbeat_ports::adapter::{catch_panic, unavailable};
use downbeat_ports::{Lock, Output, WriteJob};
use tokio::sync::{Semaphore, oneshot};

use self::queue::{Queue, Request};
use crate::connection::Connection;
use crate::error::{DatabaseError, ErrorKind};
use crate::feed::Feed;
use crate::rows::Transaction;
use crate::threads::Threads;
use crate::{Address, locks};

const CONNECTIONS: usize = 4;
/// The most writes in the queue. Further callers wait their turn.
const QUEUE_CAPACITY: usize = 256;
/// How often a write is retried after a rollback that it may have caused.
const MAX_ROLLBACKS: u32 = 4;
/// How long a write waits for its tree. The server frees a frozen node's locks in half this time.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause before another try for a lock grows with the wait so far, between these.
const LOCK_PAUSES: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(25));

/// Dropping it finishes what is queued.
pub(crate) struct Writers {
    queue: Arc<Queue>,
    permits: Arc<Semaphore>,
    threads: Threads,
}

impl Writers {
    pub(crate) fn start(address: &Address, node: &NodeId, feed: &Arc<Feed>) -> Result<Self> {
        let permits = Arc::new(Semaphore::new(QUEUE_CAPACITY));
        let mut writers = Self { queue: Arc::default(), permits, threads: Threads::default() };
        let queue = writers.queue.clone();
        let node = node.clone();
        let feed = feed.clone();
        writers.threads.spawn_with_connections(
            "store-writer",
            CONNECTIONS,
            address,
            move |connection| {
                Writer { connection, node: &node, feed: &feed }.serve(&queue);
            },
        )?;
        Ok(writers)
    }

    pub(crate) async fn write(&self, lock: Lock, job: WriteJob) -> Result<Output> {
        let since = Instant::now();
        let _permit = self.permits.clone().acquire_owned().await.map_err(unavailable)?;
        let (reply, answer) = oneshot::channel();
        self.queue.push(Request { lock, job, reply, since, due: since, rollbacks: 0, _permit });
        answer.await.map_err(|_| unavailable("a writer has stopped; restart the host"))?
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// The outcome of one write in one transaction.
enum WriteOutcome {
    Done(Result<Output>),
    /// Another transaction has its lock.
    Locked,
    /// It was rolled back because another write failed.
    RolledBackByOther,
    /// It was rolled back, and may be the cause.
    RolledBack(Error),
}

struct Writer<'a> {
    connection: Connection,
    node: &'a NodeId,
    feed: &'a Feed,
}

impl Writer<'_> {
    fn serve(mut self, queue: &Queue) {
        while let Some(batch) = queue.take() {
            let locks: Vec<_> = batch.iter().map(|request| request.lock.clone()).collect();
            let outcomes = self.attempt(&batch);
            let mut done = Vec::new();
            let mut retries = Vec::new();
            for (mut request, outcome) in batch.into_iter().zip(outcomes) {
                match request.finish_or_reschedule(outcome) {
                    Some(result) => done.push((request, result)),
                    None => retries.push(request),
                }
            }
            queue.release(&locks, retries);
            for (Request { job, reply, .. }, result) in done {
                // Drop what the job captured before its caller continues.
                drop(job);
                if let Err(Err(error)) = reply.send(result) {
                    tracing::debug!(%error, "a write failed after its caller had gone");
                }
            }
        }
    }

    fn attempt(&mut self, batch: &[Request]) -> Vec<WriteOutcome> {
        let for_all =
            |outcome: &dyn Fn() -> WriteOutcome| batch.iter().map(|_| outcome()).collect();
        let rolled_back = |DatabaseError { kind, error }| match kind {
            ErrorKind::Locked | ErrorKind::Permanent if batch.len() == 1 => {
                vec![WriteOutcome::Done(Err(error))]
            }
            _ => for_all(&|| WriteOutcome::RolledBack(error.clone())),
        };
        let since = batch.iter().map(|request| request.since).max().unwrap_or_else(Instant::now);
        let mut rows = Transaction::begin(&mut self.connection, "BEGIN", since);
        let mut wanted = Vec::new();
        for Request { lock, .. } in batch {
            wanted.extend((!wanted.contains(&lock)).then_some(lock));
        }
        let held = match locks::try_take(&rows, &wanted) {
            Ok(held) => held,
            Err(error) => return for_all(&|| WriteOutcome::Done(Err(error.clone()))),
        };

        let mut outcomes = Vec::with_capacity(batch.len());
        for (index, request) in batch.iter().enumerate() {
            if !held.contains(&&request.lock) {
                outcomes.push(WriteOutcome::Locked);
                continue;
            }
            let writes_before = rows.writes();
            match (catch_panic(|| (request.job)(&mut rows)), rows.failure()) {
                (_, Some(failure)) => return rolled_back(failure),
                (Err(error), None) if rows.writes() != writes_before => {
                    if batch.len() == 1 {
                        return vec![WriteOutcome::Done(Err(error))];
                    }
                    let mut outcomes: Vec<_> = for_all(&|| WriteOutcome::RolledBackByOther);
                    outcomes[index] = WriteOutcome::RolledBack(error);
                    return outcomes;
                }
                (result, None) => outcomes.push(WriteOutcome::Done(result)),
            }
        }

        match rows.commit(self.node) {
            Ok(events) => self.feed.committed(&mut self.connection, events),
            Err(DatabaseError { kind: ErrorKind::ConnectionLost, error }) => {
                return for_all(&|| WriteOutcome::Done(Err(error.clone())));
            }
            Err(failure) => return rolled_back(failure),
        }
        outcomes
    }
}

impl Request {
    /// The result for the caller, or `None` if the write is to be retried.
    fn finish_or_reschedule(&mut self, outcome: WriteOutcome) -> Option<Result<Output>> {
        let waited = self.since.elapsed();
        match outcome {
            WriteOutcome::Done(result) => return Some(result),
            WriteOutcome::Locked if waited > LOCK_TIMEOUT => {
                return Some(Err(unavailable("another node does not let go of the session")));
            }
            WriteOutcome::Locked => {
                self.due = Instant::now() + (waited / 4).clamp(LOCK_PAUSES.0, LOCK_PAUSES.1);
            }
            WriteOutcome::RolledBackByOther => {}
            WriteOutcome::RolledBack(error) if self.rollbacks >= MAX_ROLLBACKS => {
                return Some(Err(error));
            }
            WriteOutcome::RolledBack(_) => self.rollbacks += 1,
        }
        None
    }
}
