//! The one thread that writes.
//!
//! # Invariant: no write is announced or acknowledged before it is on disk
//!
//! All the writes that are waiting, or arrive before it commits, share one transaction. Their events
//! are announced after its commit, and their callers are answered after that. A refusal waits for
//! the commit too, since it may depend on what another job of the batch wrote.

use std::iter;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use downbeat_domain::Result;
use downbeat_ports::adapter::unavailable;
use downbeat_ports::{Output, Signals, WriteJob};
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use crate::checkpoint::Checkpointer;
use crate::group_commit::Committer;
use crate::guard::Guard;
use crate::lock::ProcessLock;
use crate::maintenance::{self, Released};

/// The most requests in the queue, and so in one commit. Further callers wait their turn.
const QUEUE_CAPACITY: usize = 256;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    Write(WriteJob, Reply<Output>),
    Reclaim(Reply<()>),
    Release(Reply<Released>),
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
        guard: Guard,
    ) -> Result<Self> {
        let checkpointer = Checkpointer::install(&mut connection)?;
        let state = WriterThread {
            committer: Committer::new(connection, signals),
            checkpointer,
            guard,
            _lock: lock,
        };
        let (queue, requests) = mpsc::channel(QUEUE_CAPACITY);
        let thread = thread::Builder::new()
            .name("store-writer".to_owned())
            .spawn(move || state.serve(requests))
            .map_err(unavailable)?;
        Ok(Self { queue, _thread: JoinOnDrop(Some(thread)) })
    }

    pub(crate) async fn write(&self, job: WriteJob) -> Result<Output> {
        self.send(|reply| Request::Write(job, reply)).await
    }

    pub(crate) async fn reclaim(&self) -> Result<()> {
        self.send(Request::Reclaim).await
    }

    pub(crate) async fn release_step(&self) -> Result<Released> {
        self.send(Request::Release).await
    }

    async fn send<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T> {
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
    committer: Committer,
    checkpointer: Checkpointer,
    guard: Guard,
    /// Last, so that it is held until the connection has closed.
    _lock: ProcessLock,
}

impl WriterThread {
    fn serve(mut self, mut queue: mpsc::Receiver<Request>) {
        let mut next = None;
        while let Some(request) = next.take().or_else(|| queue.blocking_recv()) {
            match request {
                Request::Write(job, reply) => next = self.write((job, reply), &mut queue),
                Request::Reclaim(reply) => {
                    let connection = &self.committer.connection;
                    let reclaim = |()| maintenance::reclaim(connection, &mut self.checkpointer);
                    send_reply(reply, self.guard.may_write().and_then(reclaim));
                }
                Request::Release(reply) => {
                    let connection = &self.committer.connection;
                    let step = || maintenance::release_step(connection, &mut self.checkpointer);
                    send_reply(reply, self.guard.with_reserve(step));
                }
            }
            if self.guard.may_write().is_ok() {
                self.checkpointer.run_if_due(&self.committer.connection);
            }
        }
        self.guard.before_closing(&self.committer.connection);
    }

    /// Commits `first` with the writes that follow it. Returns the other request that ends them.
    fn write(
        &mut self,
        first: (WriteJob, Reply<Output>),
        queue: &mut mpsc::Receiver<Request>,
    ) -> Option<Request> {
        let (mut replies, mut other) = (Vec::new(), None);
        let following = iter::from_fn(|| match queue.try_recv().ok()? {
            Request::Write(job, reply) => Some((job, reply)),
            request => {
                other = Some(request);
                None
            }
        });
        let jobs = iter::once(first).chain(following).take(QUEUE_CAPACITY).map(|(job, reply)| {
            replies.push(reply);
            job
        });
        // This drops what the jobs captured, before their callers continue.
        let results = self.guard.commit(&mut self.committer, jobs.fuse());
        replies.into_iter().zip(results).for_each(|(reply, result)| send_reply(reply, result));
        other
    }
}

fn send_reply<T>(reply: Reply<T>, result: Result<T>) {
    if let Err(Err(error)) = reply.send(result) {
        tracing::debug!(%error, "a write failed after its caller had gone");
    }
}
