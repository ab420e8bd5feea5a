//! JSON-RPC with the editor: what it sends, what it is sent, and who waits for its replies.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use downbeat_domain::ErrorCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use crate::acp::{self, RequestId};
use crate::lock;

pub type Result<T> = std::result::Result<T, acp::Error>;

/// One message from the editor. Its body is read later, so that a bad one still has an id.
#[derive(Deserialize)]
pub struct Incoming {
    pub id: Option<RequestId>,
    pub method: Option<String>,
    params: Option<Box<RawValue>>,
    pub result: Option<Box<RawValue>>,
}

impl Incoming {
    pub fn params<T: DeserializeOwned>(&self) -> Result<T> {
        let json = self.params.as_deref().map_or("{}", RawValue::get);
        serde_json::from_str(json).map_err(|error| invalid(format!("bad parameters: {error}")))
    }
}

/// The sending side. Clones share it.
#[derive(Clone)]
pub struct Connection {
    lines: mpsc::Sender<Vec<u8>>,
    last_id: Arc<AtomicI64>,
    waiting: Arc<Mutex<HashMap<RequestId, oneshot::Sender<Box<RawValue>>>>>,
}

impl Connection {
    pub fn new(lines: mpsc::Sender<Vec<u8>>) -> Self {
        Self { lines, last_id: Arc::default(), waiting: Arc::default() }
    }

    pub async fn respond(&self, id: RequestId, result: Result<impl Serialize>) {
        self.send(acp::Response::new(id, result)).await;
    }

    pub async fn fail(&self, id: RequestId, error: acp::Error) {
        self.respond(id, Err::<(), _>(error)).await;
    }

    pub async fn notify(&self, method: &str, params: impl Serialize) {
        self.send(acp::Notification { method: method.into(), params: Some(params) }).await;
    }

    /// Sends a request. Returns its id, and its result: `None` after an error or a withdrawal.
    pub async fn request<P: Serialize, R: DeserializeOwned>(
        &self,
        method: &str,
        params: P,
    ) -> (RequestId, impl Future<Output = Option<R>> + use<P, R>) {
        let id = RequestId::Number(self.last_id.fetch_add(1, Ordering::Relaxed) + 1);
        let (sender, receiver) = oneshot::channel();
        lock(&self.waiting).insert(id.clone(), sender);
        let request = acp::Request { id: id.clone(), method: method.into(), params: Some(params) };
        self.send(request).await;
        (id, async move { serde_json::from_str(receiver.await.ok()?.get()).ok() })
    }

    /// Takes a request back, unless the editor has replied to it.
    pub async fn withdraw(&self, id: RequestId) {
        if lock(&self.waiting).remove(&id).is_some() {
            self.notify("$/cancel_request", acp::CancelRequestNotification::new(id)).await;
        }
    }

    /// Hands the editor's reply to whoever waits for it. A late one does nothing.
    pub fn deliver(&self, id: &RequestId, result: Option<Box<RawValue>>) {
        let waiter = lock(&self.waiting).remove(id);
        if waiter.zip(result).is_none_or(|(waiter, result)| waiter.send(result).is_err()) {
            tracing::debug!(%id, "the editor's reply is an error, or came after a withdrawal");
        }
    }

    async fn send(&self, message: impl Serialize) {
        let mut line = match serde_json::to_vec(&acp::JsonRpcMessage::wrap(message)) {
            Ok(line) => line,
            Err(error) => return tracing::error!(%error, "a message cannot be written as JSON"),
        };
        line.push(b'\n');
        if self.lines.send(line).await.is_err() {
            tracing::debug!("the editor has gone");
        }
    }
}

pub fn invalid(message: impl Into<String>) -> acp::Error {
    acp::Error::new(acp::ErrorCode::InvalidParams.into(), message)
}

pub fn not_found(message: impl Into<String>) -> acp::Error {
    acp::Error::new(acp::ErrorCode::ResourceNotFound.into(), message)
}

pub fn internal(message: impl Into<String>) -> acp::Error {
    acp::Error::new(acp::ErrorCode::InternalError.into(), message)
}

/// The daemon's error, with its causes, as one for the editor.
pub fn from_daemon(error: downbeat_api::Error) -> acp::Error {
    let first: &dyn std::error::Error = &error;
    let causes = std::iter::successors(Some(first), |error| error.source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    match error.code().parse() {
        Ok(ErrorCode::NotFound) => not_found(message),
        Ok(ErrorCode::InvalidArgument | ErrorCode::LimitExceeded) => invalid(message),
        _ => internal(message),
    }
}
