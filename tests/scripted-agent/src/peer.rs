//! The agent's half of JSON-RPC.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use crate::lock;

/// An error to reply with.
pub struct Error {
    pub code: i64,
    pub message: String,
    pub data: Option<Box<Value>>,
}

impl Error {
    pub const INTERNAL: i64 = -32603;
    pub const NOT_FOUND: i64 = -32002;
    pub const NO_METHOD: i64 = -32601;

    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// A mistake in the test's own script.
    pub fn script(message: impl std::fmt::Display) -> Self {
        Self::new(Self::INTERNAL, format!("bad script: {message}"))
    }

    pub fn to_json(&self) -> Value {
        let mut error = json!({ "code": self.code, "message": self.message });
        if let Some(data) = &self.data {
            error["data"] = data.as_ref().clone();
        }
        error
    }

    pub fn from_json(error: &Value) -> Self {
        Self {
            code: error["code"].as_i64().unwrap_or(Self::INTERNAL),
            message: error["message"].as_str().unwrap_or_default().to_owned(),
            data: error.get("data").cloned().map(Box::new),
        }
    }
}

/// The requests for permission. None is forgotten, so that a second answer is logged too.
#[derive(Default)]
pub struct Questions(Mutex<HashMap<u64, (String, mpsc::Sender<String>)>>);

impl Questions {
    /// Sends a request, and returns its id and where its choice will arrive.
    pub fn ask(&self, title: &str, params: Value) -> (u64, mpsc::Receiver<String>) {
        self.send(title, "session/request_permission", params)
    }

    /// Does the same for a question that is asked by `method`.
    pub fn send(&self, title: &str, method: &str, params: Value) -> (u64, mpsc::Receiver<String>) {
        let (sender, choice) = mpsc::channel();
        let id = {
            let mut asked = lock(&self.0);
            let id = asked.len() as u64;
            asked.insert(id, (title.to_owned(), sender));
            id
        };
        send(json!({ "id": id, "method": method, "params": params }));
        (id, choice)
    }

    /// The title of request `id`, and where its choice goes.
    pub fn find(&self, id: &Value) -> Option<(String, mpsc::Sender<String>)> {
        lock(&self.0).get(&id.as_u64()?).cloned()
    }
}

pub fn reply(id: &Value, result: Result<Value, Error>) {
    send(match result {
        Ok(result) => json!({ "id": id, "result": result }),
        Err(error) => json!({ "id": id, "error": error.to_json() }),
    });
}

pub fn notify(method: &str, params: Value) {
    send(json!({ "method": method, "params": params }));
}

pub fn update(session: &str, kind: &str, mut update: Value) {
    update["sessionUpdate"] = kind.into();
    notify("session/update", json!({ "sessionId": session, "update": update }));
}

pub fn chunk(session: &str, kind: &str, text: &str) {
    update(session, kind, json!({ "content": { "type": "text", "text": text } }));
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    write((message.to_string() + "\n").as_bytes());
}

/// Writes to stdout. Like most programs, it dies of a broken pipe.
pub fn write(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if stdout.write_all(bytes).and_then(|()| stdout.flush()).is_err() {
        std::process::exit(141);
    }
}
