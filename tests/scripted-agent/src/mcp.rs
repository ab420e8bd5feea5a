//! A client of one MCP server over stdio. Calls may overlap, and may be given up.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use serde_json::{Value, json};

use crate::{items, lock, string};

pub struct Client {
    pub server: Child,
    last_id: u64,
    waiting: Arc<Mutex<HashMap<u64, mpsc::Sender<Value>>>>,
}

impl Client {
    /// Starts the server that ACP describes with `entry`, and greets it.
    pub fn start(entry: &Value) -> io::Result<Self> {
        let variables = items(&entry["env"]).map(|v| (string(&v["name"]), string(&v["value"])));
        let mut server = Command::new(string(&entry["command"]));
        server.args(items(&entry["args"]).map(string)).envs(variables);
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(server.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let mut client = Self { server, last_id: 0, waiting: Arc::default() };
        let waiting = Arc::clone(&client.waiting);
        let greeting = client.request(
            "initialize",
            json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "clientInfo": { "name": "scripted-agent", "version": "1" },
            }),
        )?;
        thread::spawn(move || {
            for line in replies.lines().map_while(Result::ok) {
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                let id = message["id"].as_u64().filter(|_| message["method"].is_null());
                if let Some(waiter) = id.and_then(|id| lock(&waiting).remove(&id)) {
                    waiter.send(message).ok();
                }
            }
            lock(&waiting).clear();
        });
        greeting.recv().map_err(|_| io::Error::other("the MCP server ended"))?;
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        Ok(client)
    }

    /// Sends a request, and returns where the whole reply will arrive.
    pub fn request(&mut self, method: &str, params: Value) -> io::Result<mpsc::Receiver<Value>> {
        let (sender, reply) = mpsc::channel();
        self.last_id += 1;
        let id = self.last_id;
        lock(&self.waiting).insert(id, sender);
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))?;
        Ok(reply)
    }

    fn send(&mut self, message: Value) -> io::Result<()> {
        let stdin = self.server.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all((message.to_string() + "\n").as_bytes())
    }
}
