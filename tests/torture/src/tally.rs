//! How much was done, so that a run which did nothing does not pass for a clean one.

use std::collections::BTreeMap;
use std::fmt;

use crate::history::{History, Reply};

const KILLS: &str = "kills";
const CUTS: &str = "power cuts";

/// Counts, each under a heading.
#[derive(Default)]
pub struct Tally(BTreeMap<&'static str, BTreeMap<String, u64>>);

impl Tally {
    pub fn kills(&self) -> u64 {
        self.0.get(KILLS).map_or(0, |victims| victims.values().sum())
    }

    pub fn add_kill(&mut self, victim: impl fmt::Display) {
        self.count(KILLS, victim, 1);
    }

    pub fn cuts(&self) -> u64 {
        self.0.get(CUTS).map_or(0, |moments| moments.values().sum())
    }

    pub fn add_cut(&mut self, moment: &str) {
        self.count(CUTS, moment, 1);
    }

    pub fn add_fault(&mut self, fault_name: &str) {
        self.count("other faults", fault_name, 1);
    }

    pub fn add_work(&mut self, history: &History) {
        for turn in &history.turns {
            self.count(
                "turns",
                if turn.outcome.is_empty() { &turn.phase } else { &turn.outcome },
                1,
            );
        }
        for reply in &history.replies {
            if let Reply::Undo { is_done } = reply {
                self.count("undos and redos", if *is_done { "done" } else { "refused" }, 1);
            }
            if let Reply::Land { is_done } = reply {
                self.count("landings", if *is_done { "done" } else { "refused" }, 1);
            }
            if let Reply::Goal { status } = reply {
                self.count("goals", status, 1);
            }
            if let Reply::Answer { won, .. } = reply {
                self.count("answers", if *won { "won" } else { "lost" }, 1);
            }
        }
        self.count("events", "stored", history.log.len() as u64);
    }

    pub fn add(&mut self, other: Self) {
        for (heading, counts) in other.0 {
            counts.into_iter().for_each(|(what, count)| self.count(heading, what, count));
        }
    }

    fn count(&mut self, heading: &'static str, what: impl fmt::Display, count: u64) {
        *self.0.entry(heading).or_default().entry(what.to_string()).or_default() += count;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(heading, counts)| {
            let parts =
                Vec::from_iter(counts.iter().map(|(what, count)| format!("{count} {what}")));
            write!(f, "\n  {} {heading}: {}", counts.values().sum::<u64>(), parts.join(", "))
        })
    }
}
