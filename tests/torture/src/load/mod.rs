//! The clients, and what they share.

pub mod attendant;
pub mod goals;
pub mod lander;
pub mod readers;
pub mod scheduler;
pub mod undoer;
pub mod users;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use fastrand::Rng;
use serde_json::Value;

use crate::history::{History, Reply};
use crate::power::{Acknowledged, Trigger};
use crate::rig::{Node, Request, Rig};
use crate::script::Script;
use crate::{items, lock, pick, string};

/// The pause between two tries or two polls.
pub const POLL_INTERVAL: Duration = Duration::from_millis(40);

pub struct Load<'a> {
    pub rig: &'a Rig,
    pub history: Mutex<History>,
    /// The furthest cursor that any reader has seen.
    pub progress: AtomicU64,
    /// Whether users are to start nothing new.
    pub is_winding_down: AtomicBool,
    /// Whether every client is to give up.
    pub is_over: AtomicBool,
    pub acknowledged: Mutex<Acknowledged>,
    pub trigger: Trigger,
}

/// One client, with its own stream of choices.
pub struct Client<'a> {
    load: &'a Load<'a>,
    rng: Rng,
}

impl<'a> Load<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let (history, progress, is_winding_down, is_over, acknowledged, trigger) =
            Default::default();
        Self { rig, history, progress, is_winding_down, is_over, acknowledged, trigger }
    }

    pub fn client(&'a self, rng: &mut Rng) -> Client<'a> {
        Client { load: self, rng: rng.fork() }
    }
}

impl<'a> Client<'a> {
    /// Sends `request` to one node after another, until one accepts or refuses it.
    pub fn send_with_retries(&mut self, request: &Request) -> Result<(u16, Value)> {
        while !self.is_over() {
            match request.send(self.any_node()) {
                Ok((503, _)) | Err(_) => sleep(POLL_INTERVAL),
                Ok(verdict) => return Ok(verdict),
            }
        }
        bail!("no verdict on {request:?}")
    }

    /// The body of the reply to a request that must not be refused.
    pub fn send_expecting_success(&mut self, request: &Request) -> Result<Value> {
        match self.send_with_retries(request)? {
            (200, body) => Ok(body),
            (status, body) => bail!("{request:?} got {status} {body}"),
        }
    }

    pub fn sessions(&mut self) -> Result<Vec<Value>> {
        let page = self.send_expecting_success(&Request::get("sessions?limit=1000"))?;
        Ok(items(&page).to_vec())
    }

    fn any_node(&mut self) -> &'a Node {
        pick(&mut self.rng, &self.load.rig.nodes)
    }

    fn is_over(&self) -> bool {
        self.load.is_over.load(Ordering::Relaxed)
    }

    fn note(&self, reply: Reply) {
        lock(&self.load.history).replies.push(reply);
    }

    /// Notes a turn's outcome, if `turn` has one.
    fn note_end(&self, turn: &Value) {
        if let Some(outcome) = turn["outcome"].as_str() {
            self.note(Reply::Ended { turn: string(&turn["id"]).into(), outcome: outcome.into() });
        }
    }

    /// A script with a name of its own, which is on record before anybody sends it.
    fn write(&mut self, write: impl FnOnce(String, &mut Rng) -> Script) -> Script {
        let scripts = &mut lock(&self.load.history).scripts;
        let script = write(format!("p{}", scripts.len()), &mut self.rng);
        scripts.push(script.clone());
        script
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }
}

/// Whether `holds` came true within `limit`.
pub fn within(limit: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while !holds()? {
        if start.elapsed() > limit {
            return Ok(false);
        }
        sleep((start.elapsed() / 8).clamp(POLL_INTERVAL / 10, POLL_INTERVAL * 10));
    }
    Ok(true)
}
