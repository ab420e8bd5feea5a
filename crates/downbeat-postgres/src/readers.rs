//! The connections that read.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use downbeat_domain::Result;
use downbeat_ports::adapter::{catch_panic, unavailable};
use downbeat_ports::{Output, ReadJob};
use tokio::sync::{mpsc, oneshot};

use crate::Address;
use crate::connection::Connection;
use crate::rows::Transaction;
use crate::threads::Threads;

const CONNECTIONS: usize = 4;
/// The most reads in the queue. Further callers wait their turn.
const QUEUE_CAPACITY: usize = 256;

struct Request {
    job: ReadJob,
    since: Instant,
    reply: oneshot::Sender<Result<Output>>,
}

pub(crate) struct Readers {
    // Fields drop in order: the queue must close before the threads can be joined.
    queue: mpsc::Sender<Request>,
    threads: Threads,
}

impl Readers {
    pub(crate) fn start(address: &Address) -> Result<Self> {
        let (queue, requests) = mpsc::channel(QUEUE_CAPACITY);
        let requests = Arc::new(Mutex::new(requests));
        let mut readers = Self { queue, threads: Threads::default() };
        readers.threads.spawn_with_connections(
            "store-reader",
            CONNECTIONS,
            address,
            move |mut connection| {
                let next =
                    || requests.lock().unwrap_or_else(PoisonError::into_inner).blocking_recv();
                while let Some(request) = next() {
                    serve(&mut connection, request);
                }
            },
        )?;
        Ok(readers)
    }

    pub(crate) async fn read(&self, job: ReadJob) -> Result<Output> {
        let stopped = || unavailable("its readers have stopped; restart the host");
        let (reply, answer) = oneshot::channel();
        let request = Request { job, since: Instant::now(), reply };
        self.queue.send(request).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

fn serve(connection: &mut Connection, Request { job, since, reply }: Request) {
    if !reply.is_closed() {
        let snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        let rows = Transaction::begin(connection, snapshot, since);
        // A caller that has gone needs no answer.
        drop(reply.send(catch_panic(|| job(&rows))));
    }
}
