//! A client that sets goals which take three rounds, and resumes those that pause.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use scripted_agent::Entry;
use serde_json::{Value, json};

use super::Client;
use crate::history::Reply;
use crate::rig::Request;
use crate::string;

const STEPS: [&str; 2] = ["one", "two"];
const MOST_TURNS: u64 = 6;

pub fn pursue(mut user: Client) -> Result<()> {
    for number in 0.. {
        if user.load.is_winding_down.load(Ordering::Relaxed) {
            break;
        }
        let session = format!("goal{number}");
        let project = user.load.rig.project(&session)?;
        // It is slow enough to be killed in, and tells the agent what to do next.
        let steps = STEPS.map(|it| format!("test -e {it} || {{ echo [[touch {it}]]; exit 1; }}\n"));
        fs::write(project.join("check"), format!("sleep 0.1\n{}", steps.concat()))?;
        let goal = json!({ "until": format!("sh check {session}."), "budget": { "max_turns": 2 } });
        let body = json!({ "prompt": format!("[[say {session}.]]"), "cwd": project, "goal": goal });
        let request = Request::post(&format!("sessions/{session}/turns"), &body);
        user.send_expecting_success(&request.header("Idempotency-Key", "goal"))?;

        let mut goal = user.wait_for_goal(&session)?;
        if goal["status"] == "paused" {
            ensure!(goal["turns"] == 2, "it paused off its budget: {goal}");
            let body = json!({ "budget": { "max_turns": MOST_TURNS } });
            let request = Request::post(&format!("sessions/{session}/goal/resume"), &body);
            user.send_expecting_success(&request.header("Idempotency-Key", "more"))?;
            goal = user.wait_for_goal(&session)?;
        }

        let prompts = user.prompts_that_mention(&format!("{session}."));
        let rounds = goal["rounds"].as_u64().unwrap_or(u64::MAX);
        ensure!(BTreeSet::from_iter(&prompts).len() == prompts.len(), "a round twice: {prompts:?}");
        ensure!(prompts.len() as u64 <= rounds && rounds <= MOST_TURNS, "{prompts:?} of {goal}");
        let is_met = STEPS.iter().all(|step| project.join(step).exists());
        ensure!(is_met || goal["status"] != "passed", "its check cannot have passed: {goal}");
        user.note(Reply::Goal { status: string(&goal["status"]).into() });
    }
    Ok(())
}

impl Client<'_> {
    /// The goal of `session`, once it has paused or ended.
    fn wait_for_goal(&mut self, session: &str) -> Result<Value> {
        let wait = Request::get(&format!("sessions/{session}/wait"));
        loop {
            let mut waited = self.send_expecting_success(&wait)?;
            if waited["done"] == true {
                let goal = waited["goal"].take();
                ensure!(goal.is_object() && goal["status"] != "active", "it rests with {goal}");
                return Ok(goal);
            }
        }
    }

    fn prompts_that_mention(&self, mark: &str) -> Vec<String> {
        let prompts = self.load.rig.received().into_iter().filter_map(|entry| match entry {
            Entry::Prompt { text, .. } => Some(text),
            _ => None,
        });
        prompts.filter(|text| text.contains(mark)).collect()
    }
}
