//! All that is known of a round, from three sources: clients, agents and the store.

use std::collections::BTreeSet;

use scripted_agent::Entry;
use serde::Serialize;
use serde_json::Value;

use crate::power::Data;
use crate::script::Script;

#[derive(Debug, Default, Serialize)]
pub struct History {
    /// Whether only daemons, clients and the database were harmed, which may cost no turn.
    pub agents_were_spared: bool,
    /// Every prompt that a client sent, or tried to.
    pub scripts: Vec<Script>,
    pub replies: Vec<Reply>,
    /// The events that each reader got, across all its connections.
    pub readers: Vec<Vec<Value>>,

    pub received: Vec<Entry>,
    /// The names of the scripts that an agent ran to their end.
    pub finished: BTreeSet<String>,

    pub turns: Vec<Turn>,
    pub log: Vec<Value>,

    /// The waits that timed out after the faults had stopped.
    pub overdue: Vec<String>,
    /// Processes and files that were still there when they should have been gone.
    pub strays: Vec<String>,
    /// What was missing just after a power cut.
    pub losses: Vec<(Data, String)>,
    /// Whether the round ended at its first violation, so that the store was never read.
    pub was_broken_off: bool,
}

/// A reply that a client got.
#[derive(Debug, Clone, Serialize)]
pub enum Reply {
    Accepted {
        script: String,
        session: String,
        turn: String,
    },
    Refused {
        script: String,
    },
    Ended {
        turn: String,
        outcome: String,
    },
    /// All the text that `downbeat run` printed, from the turn's start to its end.
    Printed {
        turn: String,
        text: String,
    },
    Answer {
        question: String,
        choice: String,
        won: bool,
    },
    Cancel {
        turn: String,
        status: String,
    },
    /// An undo or a redo was done whole, or refused with nothing changed.
    Undo {
        is_done: bool,
    },
    /// A landing made one commit, or none.
    Land {
        is_done: bool,
    },
    /// A goal paused or ended, with no round twice and no false pass.
    Goal {
        status: String,
    },
    /// A reply that no fault explains.
    Unexpected(String),
}

/// A turn, or a prompt that never became one, as the store holds it in the end.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Turn {
    pub id: String,
    pub parent: Option<String>,
    pub prompt: String,
    pub phase: String,
    pub outcome: String,
    /// The code of its error, or nothing.
    pub error: String,
}
