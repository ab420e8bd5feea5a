//! The log is in order, tells of each end once, and is what every reader got.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Breach::{Gap, Lost, Stuck, Twice, Untrue};
use super::Findings;
use crate::history::History;
use crate::load::readers::cursor_of;
use crate::string;

pub(super) fn check(history: &History, found: &mut Findings) {
    let log = &history.log;
    if !log.iter().map(cursor_of).is_sorted_by(|earlier, later| earlier < later) {
        found.add(Gap, "the log's cursors do not grow".into());
    }
    for (reader, read) in history.readers.iter().enumerate() {
        // A reader may have gone on reading after the log was fetched.
        if let Some((_, event)) = log.iter().enumerate().find(|&(at, it)| read.get(at) != Some(it))
        {
            found.add(Gap, format!("reader {reader} parts from the log at {}", cursor_of(event)));
        }
    }
    for operation in open_operations(log) {
        found.add(Stuck, format!("the operation {operation} never ended"));
    }
    let ends = |turn| Vec::from_iter(history.events("turn_settled", turn));
    for turn in history.turns.iter().filter(|turn| turn.phase == "settled") {
        let id = &turn.id;
        match ends(id)[..] {
            [] => found.add(Lost, format!("the log has no end of {id}")),
            [end] if end["outcome"] != turn.outcome => {
                found.add(Untrue, format!("the outcome of {id} changed after its end"));
            }
            [end] => {
                let mut above = turn.parent.iter().flat_map(|parent| ends(parent));
                if above.any(|parents| cursor_of(parents) < cursor_of(end)) {
                    found.add(Untrue, format!("{id} was still open when its parent settled"));
                }
            }
            _ => found.add(Twice, format!("{id} settled more than once")),
        }
    }
}

/// The operations that `log` begins and does not end.
pub fn open_operations(log: &[Value]) -> BTreeSet<&str> {
    let mut open = BTreeSet::new();
    for event in log {
        let Some(operation) = event["operation"].as_str() else { continue };
        match string(&event["type"]) {
            "operation_changed" => _ = open.insert(operation),
            "cancel_requested" => {}
            _ => _ = open.remove(operation),
        }
    }
    open
}
