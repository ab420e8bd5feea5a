//! The connections that write.
//!
//! # Invariant: a write is tried again only if it certainly did not commit
//!
//! A free writer takes all the writes that are waiting into one transaction, since commits take
//! turns at the head of the log. There are no savepoints: one that fails after it has written is
//! rare, and undoes the others, which then run again.

mod queue;

use std::sync::Arc;
use std::time::{Duration, Instant};

use downbeat_domain::{Error, NodeId, Result};
use downbeat_ports::adapter::{contain, unavailable};
use downbeat_ports::{Lock, Output, WriteJob};
use tokio::sync::{Semaphore, oneshot};

use self::queue::{Queue, Request};
use crate::connection::Connection;
use crate::fault::{Fault, Kind};
use crate::feed::Feed;
use crate::rows::Transaction;
use crate::threads::Threads;
use crate::{Address, locks};

const CONNECTIONS: usize = 4;
/// The most writes in the queue. Further callers wait their turn.
const QUEUE: usize = 256;
/// How often faults may undo one write.
const MOST_SETBACKS: u32 = 4;
/// How long a write waits for its tree. The server frees a frozen node's locks in half this time.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
/// The pause before another try for a lock grows with the wait so far, between these.
const LOCK_PAUSES: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(25));

/// Dropping it finishes what is queued.
pub(crate) struct Writers {
    queue: Arc<Queue>,
    places: Arc<Semaphore>,
    threads: Threads,
}

impl Writers {
    pub(crate) fn start(address: &Address, node: &NodeId, feed: &Arc<Feed>) -> Result<Self> {
        let places = Arc::new(Semaphore::new(QUEUE));
        let mut writers = Self { queue: Arc::default(), places, threads: Threads::default() };
        let (queue, node, feed) = (writers.queue.clone(), node.clone(), feed.clone());
        writers.threads.connect("store-writer", CONNECTIONS, address, move |connection| {
            Writer { connection, node: &node, feed: &feed }.serve(&queue);
        })?;
        Ok(writers)
    }

    pub(crate) async fn write(&self, lock: Lock, job: WriteJob) -> Result<Output> {
        let since = Instant::now();
        let _place = self.places.clone().acquire_owned().await.map_err(unavailable)?;
        let (reply, answer) = oneshot::channel();
        self.queue.push(Request { lock, job, reply, since, due: since, setbacks: 0, _place });
        answer.await.map_err(|_| unavailable("a writer has stopped; restart the host"))?
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// What came of one write in one transaction.
enum Verdict {
    Done(Result<Output>),
    /// Another transaction has its lock.
    Locked,
    /// It was undone through no fault of its own.
    Bystander,
    /// It was undone, and may be the cause.
    Undone(Error),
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
            let verdicts = self.attempt(&batch);
            let (mut done, mut again) = (Vec::new(), Vec::new());
            for (mut request, verdict) in batch.into_iter().zip(verdicts) {
                match request.result(verdict) {
                    Some(result) => done.push((request, result)),
                    None => again.push(request),
                }
            }
            queue.give_back(&locks, again);
            for (Request { job, reply, .. }, result) in done {
                // What a job holds is let go before its caller goes on.
                drop(job);
                if let Err(Err(error)) = reply.send(result) {
                    tracing::debug!(%error, "a write failed after its caller had gone");
                }
            }
        }
    }

    fn attempt(&mut self, batch: &[Request]) -> Vec<Verdict> {
        let everyone = |verdict: &dyn Fn() -> Verdict| batch.iter().map(|_| verdict()).collect();
        let undone = |Fault { kind, error }| match kind {
            Kind::Locked | Kind::Final if batch.len() == 1 => vec![Verdict::Done(Err(error))],
            _ => everyone(&|| Verdict::Undone(error.clone())),
        };
        let since = batch.iter().map(|request| request.since).max().unwrap_or_else(Instant::now);
        let mut rows = Transaction::begin(&mut self.connection, "BEGIN", since);
        let mut wanted = Vec::new();
        for Request { lock, .. } in batch {
            wanted.extend((!wanted.contains(&lock)).then_some(lock));
        }
        let held = match locks::take(&rows, &wanted) {
            Ok(held) => held,
            Err(error) => return everyone(&|| Verdict::Done(Err(error.clone()))),
        };

        let mut verdicts = Vec::with_capacity(batch.len());
        for (place, request) in batch.iter().enumerate() {
            if !held.contains(&&request.lock) {
                verdicts.push(Verdict::Locked);
                continue;
            }
            let writes_before = rows.writes();
            match (contain(|| (request.job)(&mut rows)), rows.fault()) {
                (_, Some(fault)) => return undone(fault),
                (Err(error), None) if rows.writes() != writes_before => {
                    if batch.len() == 1 {
                        return vec![Verdict::Done(Err(error))];
                    }
                    let mut verdicts: Vec<_> = everyone(&|| Verdict::Bystander);
                    verdicts[place] = Verdict::Undone(error);
                    return verdicts;
                }
                (result, None) => verdicts.push(Verdict::Done(result)),
            }
        }

        match rows.commit(self.node) {
            Ok(events) => self.feed.committed(&mut self.connection, events),
            Err(Fault { kind: Kind::Lost, error }) => {
                return everyone(&|| Verdict::Done(Err(error.clone())));
            }
            Err(fault) => return undone(fault),
        }
        verdicts
    }
}

impl Request {
    /// What to tell its caller, or `None` once it is set up for another try.
    fn result(&mut self, verdict: Verdict) -> Option<Result<Output>> {
        let waited = self.since.elapsed();
        match verdict {
            Verdict::Done(result) => return Some(result),
            Verdict::Locked if waited > LOCK_PATIENCE => {
                return Some(Err(unavailable("another node does not let go of the session")));
            }
            Verdict::Locked => {
                self.due = Instant::now() + (waited / 4).clamp(LOCK_PAUSES.0, LOCK_PAUSES.1);
            }
            Verdict::Bystander => {}
            Verdict::Undone(error) if self.setbacks >= MOST_SETBACKS => return Some(Err(error)),
            Verdict::Undone(_) => self.setbacks += 1,
        }
        None
    }
}
