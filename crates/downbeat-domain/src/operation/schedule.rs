//! Which open operations may run now.

use std::collections::{BTreeSet, HashSet};

use super::Operation;
use crate::Timestamp;

/// What a worker should do about the open operations.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Schedule {
    /// The operations to claim now.
    pub ready: Vec<Operation>,
    /// When the next of the others becomes claimable by time alone.
    pub next: Option<Timestamp>,
}

impl Schedule {
    /// Decides which of the `open` operations, given oldest first, may run at `now`.
    ///
    /// A session's operations run one at a time, in order. A cancel waits for none of them, and
    /// only a steering waits for a steering. Making a worktree goes first, then its set-up, and then
    /// a closing snapshot or an undo, even if the clock has gone back since.
    pub fn new(mut open: Vec<Operation>, now: Timestamp) -> Self {
        open.sort_by_key(|operation| operation.subject.kind.rank());
        let mut schedule = Self::default();
        let mut busy = BTreeSet::new();
        let mut busy_kinds = HashSet::new();
        for operation in open {
            let kind = operation.subject.kind;
            let session = operation.session();
            let is_next = match (kind.runs_in_order(), kind.holds_up_other_kinds()) {
                (false, _) => true,
                (true, true) => busy.insert(session.clone()),
                (true, false) => {
                    busy_kinds.insert((session.clone(), kind)) && !busy.contains(session)
                }
            };
            if !is_next {
                continue;
            }
            if operation.is_claimable(now) {
                schedule.ready.push(operation);
            } else {
                let times = schedule.next.into_iter().chain(operation.state.claimable_from());
                schedule.next = times.min().filter(|time| *time != Timestamp::NEVER);
            }
        }
        schedule
    }
}
