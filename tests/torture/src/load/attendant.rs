//! The client that keeps work moving: it answers questions and resumes paused queues.

use std::thread::{self, sleep};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Client, POLL_INTERVAL};
use crate::history::Reply;
use crate::rig::Request;
use crate::script::Script;
use crate::{items, string};

pub fn attend(mut attendant: Client) -> Result<()> {
    loop {
        for _ in 0..5 {
            for question in items(&attendant.send_expecting_success(&Request::get("interactions"))?)
            {
                attendant.race_to_answer(question)?;
            }
            sleep(2 * POLL_INTERVAL);
        }
        for session in attendant.sessions()?.iter().filter(|session| session["paused"] != 0) {
            let path = format!("sessions/{}/queue/resume", string(&session["id"]));
            attendant.send_expecting_success(&Request::post(&path, &json!({})))?;
        }
    }
}

impl Client<'_> {
    /// Allows and denies at the same moment.
    fn race_to_answer(&mut self, question: &Value) -> Result<()> {
        let mut denial = json!({ "choice": "no" });
        if self.one_in(3) {
            denial["message"] = self.write(|name, _| Script::plain(name)).prompt().into();
        }
        let mut answers = [json!({ "choice": "yes" }), denial];
        self.rng.shuffle(&mut answers);
        let mut rival = self.load.client(&mut self.rng);
        thread::scope(|scope| {
            let rival = scope.spawn(|| rival.answer(question, &answers[0]));
            self.answer(question, &answers[1])?;
            rival.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn answer(&mut self, question: &Value, answer: &Value) -> Result<()> {
        let path = format!("interactions/{}/answer", string(&question["id"]));
        let won = match self.send_with_retries(&Request::post(&path, answer))? {
            (200, _) => true,
            (409, _) => false,
            (status, body) => bail!("an answer got {status} {body}"),
        };
        let (question, choice) = (string(&question["title"]), string(&answer["choice"]));
        self.note(Reply::Answer { question: question.into(), choice: choice.into(), won });
        Ok(())
    }
}
