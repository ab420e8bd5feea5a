//! Checks a history against the promises. Nothing here does I/O.

mod answers;
mod log;
mod outcomes;
mod prompts;
#[cfg(test)]
mod tests;

use std::fmt;

use scripted_agent::Entry;
use serde_json::Value;

pub use self::log::open_operations;
use crate::history::{History, Reply, Turn};
use crate::script::Script;
use crate::string;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Breach {
    Lost,
    Twice,
    Untrue,
    Stuck,
    Gap,
    Stray,
}

#[derive(Debug)]
pub struct Violation {
    pub breach: Breach,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.breach, self.detail)
    }
}

pub fn all(history: &History) -> Vec<Violation> {
    let mut found = Findings::default();
    for (_, loss) in &history.losses {
        found.add(Breach::Lost, format!("after a power cut, {loss}"));
    }
    if !history.was_broken_off {
        prompts::check(history, &mut found);
        answers::check(history, &mut found);
        outcomes::check(history, &mut found);
        log::check(history, &mut found);
    }
    for what in &history.overdue {
        found.add(Breach::Stuck, format!("gave up waiting for {what}"));
    }
    for stray in &history.strays {
        found.add(Breach::Stray, stray.clone());
    }
    for reply in &history.replies {
        if let Reply::Unexpected(reply) = reply {
            found.add(Breach::Untrue, reply.clone());
        }
    }
    found.0
}

#[derive(Default)]
struct Findings(Vec<Violation>);

impl Findings {
    fn add(&mut self, breach: Breach, detail: String) {
        self.0.push(Violation { breach, detail });
    }
}

impl History {
    fn turn(&self, id: &str) -> Option<&Turn> {
        self.turns.iter().find(|turn| turn.id == id)
    }

    fn turns_of(&self, script: &Script) -> Vec<&Turn> {
        let prompt = script.prompt();
        self.turns.iter().filter(|turn| turn.prompt == prompt).collect()
    }

    fn times_received(&self, prompt: &str) -> usize {
        let is_it = |entry: &&Entry| matches!(entry, Entry::Prompt { text, .. } if text == prompt);
        self.received.iter().filter(is_it).count()
    }

    fn answers_received(&self) -> impl Iterator<Item = (&str, &str)> {
        self.received.iter().filter_map(|entry| match entry {
            Entry::Answer { title, choice } => Some((title.as_str(), choice.as_str())),
            _ => None,
        })
    }

    fn events<'a>(&'a self, kind: &'a str, turn: &'a str) -> impl Iterator<Item = &'a Value> {
        self.log.iter().filter(move |event| event["type"] == kind && event["turn"] == turn)
    }

    fn text_of(&self, turn: &str) -> String {
        self.events("text", turn).map(|event| string(&event["text"])).collect()
    }
}
