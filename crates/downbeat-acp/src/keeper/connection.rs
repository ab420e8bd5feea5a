//! The host's side of one connection to a keeper.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use downbeat_ports::RuntimeResult;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::protocol::{Message, Request, VERSION};
use crate::call::Call;
use crate::lines::{self, Lines};
use crate::{limits, lock};

/// The calls that wait for a reply, or `None` once the connection is lost.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<RuntimeResult<Value>>>>>>;

/// Dropping it closes the socket. Every error here means that the connection is lost.
pub struct Connection {
    requests: mpsc::Sender<Vec<u8>>,
    next_id: AtomicU64,
    waiting: Waiting,
    spooled: watch::Receiver<u64>,
    _tasks: JoinSet<()>,
}

impl Connection {
    pub async fn open(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        let (messages, sink) = UnixStream::from_std(socket)?.into_split();
        let mut messages = Lines::new(messages, limits::PROMPT_LINE_BYTES);
        match serde_json::from_slice(messages.next().await?.ok_or_else(lost)?) {
            Ok(Message::Hello { version: ..=VERSION }) => {}
            _ => return Err(io::Error::other("a newer Downbeat holds it; upgrade this one")),
        }
        let (requests, unsent) = mpsc::channel(limits::KEEPER_CALLS);
        let (announce, spooled) = watch::channel(0);
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let mut tasks = JoinSet::new();
        tasks.spawn(lines::write_all(unsent, sink));
        tasks.spawn(listen(messages, Arc::clone(&waiting), announce));
        Ok(Self { requests, next_id: AtomicU64::new(0), waiting, spooled, _tasks: tasks })
    }

    pub fn is_open(&self) -> bool {
        lock(&self.waiting).is_some()
    }

    pub async fn call(&self, call: &Call) -> io::Result<RuntimeResult<Value>> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        if let Some(waiting) = lock(&self.waiting).as_mut() {
            waiting.retain(|_, waiter| !waiter.is_closed());
            waiting.insert(id, sender);
        } else {
            return Err(lost());
        }
        self.requests.send(lines::encode(&Request { id, call })?).await.map_err(|_| lost())?;
        reply.await.map_err(|_| lost())
    }

    /// Waits until the spool holds a report above `after`, and returns the number of its last.
    pub async fn spooled_above(&self, after: u64) -> io::Result<u64> {
        self.spooled
            .clone()
            .wait_for(|&last| last > after)
            .await
            .map(|last| *last)
            .map_err(|_| lost())
    }
}

async fn listen(mut messages: Lines<OwnedReadHalf>, waiting: Waiting, spooled: watch::Sender<u64>) {
    while let Ok(Some(line)) = messages.next().await {
        match serde_json::from_slice(line) {
            Ok(Message::Spooled(last)) => drop(spooled.send_replace(last)),
            Ok(Message::Reply { id, result }) => {
                let waiter = lock(&waiting).as_mut().and_then(|waiting| waiting.remove(&id));
                if waiter.is_none_or(|waiter| waiter.send(result).is_err()) {
                    tracing::debug!(id, "a keeper replied to a call that was given up");
                }
            }
            Ok(Message::Hello { .. }) | Err(_) => {
                tracing::warn!("a keeper sent an unknown message")
            }
        }
    }
    *lock(&waiting) = None;
}

fn lost() -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionReset, "the link to its keeper was lost")
}
