//! Sends messages to an agent, and matches its replies to their requests.

use std::collections::HashMap;

use serde_json::Value;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use crate::rpc::{self, RpcError};

pub type Reply = Result<Value, RpcError>;

#[derive(Default)]
pub struct Peer {
    stdin: Option<mpsc::Sender<Vec<u8>>>,
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Reply>>,
    /// The latest request whose reply is of no use.
    unheeded: Option<u64>,
    /// Whether a line was dropped because the agent's stdin queue was full.
    pub stdin_blocked: bool,
}

impl Peer {
    pub fn open(&mut self, stdin: mpsc::Sender<Vec<u8>>) {
        self.stdin = Some(stdin);
    }

    /// Closes the agent's stdin, once what was sent has been written.
    pub fn close(&mut self) {
        self.stdin = None;
    }

    /// A line for an agent that is gone is dropped: its death is reported by other means.
    pub fn send(&mut self, line: Vec<u8>) {
        let sent = self.stdin.as_ref().map(|stdin| stdin.try_send(line));
        self.stdin_blocked |= matches!(sent, Some(Err(TrySendError::Full(_))));
    }

    /// Sends a request, and returns the id that its reply will carry.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(rpc::request(self.last_id, method, params));
        self.last_id
    }

    /// Sends a request whose reply the caller waits for.
    pub fn call(&mut self, method: &str, params: Value) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        let id = self.request(method, params);
        self.waiting.retain(|_, waiter| !waiter.is_closed());
        self.waiting.insert(id, sender);
        receiver
    }

    /// Sends a request whose reply is of no use.
    pub fn tell(&mut self, method: &str, params: Value) {
        self.unheeded = Some(self.request(method, params));
    }

    /// Hands `reply` to the call that waits for it, and returns whether there was one.
    pub fn deliver(&mut self, id: u64, reply: Reply) -> bool {
        self.unheeded == Some(id)
            || self.waiting.remove(&id).is_some_and(|waiter| waiter.send(reply).is_ok())
    }
}
