//! Clients that start work: prompts, delegates and cancels, on sessions that they share.

use std::io::BufRead;
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Client, POLL_INTERVAL, within};
use crate::history::Reply;
use crate::rig::Request;
use crate::script::{Ending, Script};
use crate::{pick, string};

/// Few, so that prompts often meet in a queue.
const SESSIONS: [&str; 5] = ["alpha", "bravo", "charlie", "delta", "echo"];
/// The longest that a user watches a turn before doing something else.
const MAX_WATCH_TIME: Duration = Duration::from_secs(5);

/// Works through the HTTP API.
pub fn over_http(mut user: Client) -> Result<()> {
    while !user.load.is_winding_down.load(Ordering::Relaxed) {
        let session = *pick(&mut user.rng, &SESSIONS);
        let script = user.write(Script::random);
        let body = json!({ "prompt": script.prompt(), "cwd": user.load.rig.folder() });
        let request = Request::post(&format!("sessions/{session}/turns"), &body);
        let Some(turn) = user.start(&script, request)? else { bail!("a prompt was refused") };
        user.watch_turn(&script, &turn)?;
    }
    Ok(())
}

/// Works with `downbeat run`, and runs it again whenever it is killed or gives up.
pub fn at_the_command_line(mut user: Client) -> Result<()> {
    while !user.load.is_winding_down.load(Ordering::Relaxed) {
        let session = *pick(&mut user.rng, &SESSIONS);
        let script = user
            .write(|name, rng| Script { ending: Ending::Complete, ..Script::random(name, rng) });
        while !user.run(session, &script)? {
            if user.is_over() {
                bail!("`run` never saw the end of {}", script.name);
            }
            sleep(POLL_INTERVAL);
        }
    }
    Ok(())
}

impl Client<'_> {
    /// Sends a prompt or a delegate, at times again after it was accepted. Returns its turn.
    fn start(&mut self, script: &Script, request: Request) -> Result<Option<Value>> {
        let request = request.header("Idempotency-Key", &script.name);
        loop {
            let (status, body) = self.send_with_retries(&request)?;
            let turn = match status {
                200 => body.get("turn").unwrap_or(&body),
                // The parent is being canceled, or its tree is at a limit.
                409 | 422 => {
                    self.note(Reply::Refused { script: script.name.clone() });
                    return Ok(None);
                }
                _ => bail!("{request:?} got {status} {body}"),
            };
            self.note_accepted(script, &turn["session"], &turn["id"]);
            if !self.one_in(4) {
                return Ok(Some(turn.clone()));
            }
        }
    }

    /// Perhaps delegates below `turn`, and cancels it if it would never end, or at random.
    fn watch_turn(&mut self, script: &Script, turn: &Value) -> Result<()> {
        let (session, id) = (string(&turn["session"]), string(&turn["id"]));
        let mut child = None;
        if self.one_in(4) {
            let task = self.write(Script::random);
            let body = json!({ "kind": "delegate", "prompt": task.prompt() });
            let request = Request::post(&format!("sessions/{session}/collaborations"), &body);
            child = self.start(&task, request)?.map(|turn| (task, turn));
        }
        if script.needs_cancel() || self.one_in(6) {
            if !self.one_in(4) {
                let look = Request::get(&format!("sessions/{session}/turns/{id}"));
                within(MAX_WATCH_TIME, || Ok(self.send_expecting_success(&look)?["text"] != ""))?;
            }
            sleep(Duration::from_millis(self.rng.u64(..400)));
            self.cancel(session, id)?;
        }
        if let Some((task, turn)) = child {
            self.watch_turn(&task, &turn)?;
        }
        if !self.one_in(5) {
            let millis = MAX_WATCH_TIME.as_millis();
            let wait = format!("sessions/{session}/wait?turn={id}&timeout_ms={millis}");
            let waited = self.send_expecting_success(&Request::get(&wait))?;
            self.note_end(&waited["turn"]);
        }
        Ok(())
    }

    fn cancel(&mut self, session: &str, turn: &str) -> Result<()> {
        let body = json!({ "turn": turn, "force": self.one_in(5) });
        let reply = self
            .send_expecting_success(&Request::post(&format!("sessions/{session}/cancel"), &body))?;
        self.note(Reply::Cancel { turn: turn.into(), status: string(&reply["status"]).into() });
        self.note_end(&reply["turn"]);
        Ok(())
    }

    /// Returns whether the command printed the turn's end.
    fn run(&mut self, session: &str, script: &Script) -> Result<bool> {
        let arguments = ["run", "--session", session, "--request-id", &script.name];
        let ran = self.any_node().command(&arguments).arg(script.prompt()).output()?;
        let lines = ran.stdout.lines().map_while(Result::ok);
        let events: Vec<Value> = lines.map_while(|line| serde_json::from_str(&line).ok()).collect();
        let Some(first) = events.first().filter(|event| event["turn"].is_string()) else {
            return Ok(false);
        };
        self.note_accepted(script, &first["session"], &first["turn"]);
        let own = || events.iter().filter(|event| event["turn"] == first["turn"]);
        let Some(end) = own().find(|event| event["type"] == "turn_settled") else {
            return Ok(false);
        };
        let (turn, outcome) = (string(&end["turn"]).to_owned(), string(&end["outcome"]));
        let chunks = own().filter(|event| event["type"] == "text");
        let text = chunks.map(|event| string(&event["text"])).collect();
        self.note(Reply::Printed { turn: turn.clone(), text });
        self.note(Reply::Ended { turn, outcome: outcome.into() });
        match (outcome, ran.status.code()) {
            ("completed", Some(0)) | ("canceled", Some(130)) | (_, None) => {}
            ("failed" | "interrupted", Some(1)) => {}
            (_, Some(code)) => bail!("`run` exited with {code} after {end}"),
        }
        Ok(true)
    }

    fn note_accepted(&self, script: &Script, session: &Value, turn: &Value) {
        let (session, turn) = (string(session).into(), string(turn).into());
        self.note(Reply::Accepted { script: script.name.clone(), session, turn });
    }
}
