//! What is sent to the editor, and who waits for its replies.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use downbeat_domain::{Error, ErrorCode, SessionId};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{lock, rpc};

const INVALID_PARAMS: i64 = -32602;
const NOT_FOUND: i64 = -32002;

#[derive(Clone)]
pub struct Link {
    lines: mpsc::Sender<Vec<u8>>,
    last_id: Arc<AtomicU64>,
    waiting: Arc<Mutex<HashMap<u64, oneshot::Sender<Value>>>>,
}

impl Link {
    pub fn new(lines: mpsc::Sender<Vec<u8>>) -> Self {
        Self { lines, last_id: Arc::default(), waiting: Arc::default() }
    }

    pub async fn respond(&self, id: &Value, result: Result<Value, Error>) {
        match result {
            Ok(result) => self.send(rpc::response(id, result)).await,
            Err(error) => {
                let code = match error.code {
                    ErrorCode::NotFound => NOT_FOUND,
                    ErrorCode::InvalidArgument | ErrorCode::LimitExceeded => INVALID_PARAMS,
                    _ => rpc::INTERNAL_ERROR,
                };
                self.fail(id, code, &error.message).await;
            }
        }
    }

    pub async fn fail(&self, id: &Value, code: i64, message: &str) {
        self.send(rpc::error(id, code, message)).await;
    }

    pub async fn update(&self, session: &SessionId, update: Value) {
        let params = json!({ "sessionId": session, "update": update });
        self.send(rpc::notification("session/update", params)).await;
    }

    /// Sends a request. Returns its id, and where its result will come.
    pub async fn ask(&self, method: &str, params: Value) -> (u64, oneshot::Receiver<Value>) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, receiver) = oneshot::channel();
        lock(&self.waiting).insert(id, sender);
        self.send(rpc::request(id, method, params)).await;
        (id, receiver)
    }

    /// Takes a request back, unless the editor has replied to it.
    pub async fn withdraw(&self, id: u64) {
        if lock(&self.waiting).remove(&id).is_some() {
            self.send(rpc::notification("$/cancel_request", json!({ "requestId": id }))).await;
        }
    }

    /// Hands the editor's reply to whoever waits for it. A late one does nothing.
    pub fn deliver(&self, id: &Value, result: Value) {
        let waiter = id.as_u64().and_then(|id| lock(&self.waiting).remove(&id));
        if waiter.is_none_or(|waiter| waiter.send(result).is_err()) {
            tracing::debug!(%id, "the editor replied to a request that was withdrawn");
        }
    }

    async fn send(&self, line: Vec<u8>) {
        if self.lines.send(line).await.is_err() {
            tracing::debug!("the editor has gone");
        }
    }
}
