//! An accepted prompt is stored, a refused one is not, and none is stored or sent twice.

use super::Breach::{Lost, Twice, Untrue};
use super::Findings;
use crate::history::{History, Reply};

pub(super) fn check(history: &History, found: &mut Findings) {
    for script in &history.scripts {
        let (name, turns) = (&script.name, history.turns_of(script));
        let received = history.times_received(&script.prompt());
        if turns.len() > 1 {
            found.add(Twice, format!("{name} has {} turns", turns.len()));
        }
        if received > 1 {
            found.add(Twice, format!("agents got {name} {received} times"));
        }
        if received > 0 && turns.is_empty() {
            found.add(Lost, format!("an agent got {name}, which is not in the store"));
        }
        for reply in &history.replies {
            match reply {
                Reply::Accepted { script, turn, .. }
                    if script == name && !turns.iter().any(|stored| stored.id == *turn) =>
                {
                    found.add(Lost, format!("{name} was accepted as {turn}, which is not stored"));
                }
                Reply::Refused { script } if script == name && !turns.is_empty() => {
                    found.add(Untrue, format!("{name} was refused, and is stored"));
                }
                _ => {}
            }
        }
    }
}
