//! Of competing answers one wins. It is stored, and it alone reaches the agent, once.

use std::collections::HashMap;

use super::Breach::{Lost, Twice, Untrue};
use super::Findings;
use crate::history::{History, Reply};
use crate::string;

/// What an agent is told when its question goes with its turn.
const WITHDRAWN: &str = "cancelled";

pub(super) fn check(history: &History, found: &mut Findings) {
    let mut stored = HashMap::new();
    for event in history.log.iter().filter(|event| event["type"] == "interaction_closed") {
        let question = string(&event["interaction"]["title"]);
        if stored.insert(question, string(&event["interaction"]["answer"]["option"])).is_some() {
            found.add(Twice, format!("{question} was closed twice"));
        }
    }
    let mut received = HashMap::new();
    for (question, choice) in history.answers_received() {
        if received.insert(question, choice).is_some() {
            found.add(Twice, format!("the agent got two answers to {question}"));
        }
        if choice != WITHDRAWN && stored.get(question) != Some(&choice) {
            found.add(Untrue, format!("the agent got {choice} for {question}; the store differs"));
        }
    }
    for reply in &history.replies {
        let Reply::Answer { question, choice, won } = reply else { continue };
        let (question, choice) = (question.as_str(), choice.as_str());
        if *won && stored.get(question) != Some(&choice) {
            found.add(Lost, format!("{choice} won {question}, and is not its stored answer"));
        }
        if !won && received.get(question) == Some(&choice) {
            found.add(Untrue, format!("{choice} lost {question}, and reached the agent"));
        }
    }
}
