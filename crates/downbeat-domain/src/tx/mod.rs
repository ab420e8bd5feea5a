//! The transactions: every rule that changes the store, written once over [`Rows`].
//!
//! # Invariant: a state change and its events commit together or not at all
//!
//! A method that returns an error may have written part of its work. The runner then rolls the
//! whole transaction back, so a caller must pass the error on rather than carry on.

mod answer;
mod cancel;
mod collaboration;
mod delivery;
mod interactions;
mod messages;
mod nodes;
mod operations;
mod plan;
mod queue;
mod reports;
mod runtimes;
mod sessions;
mod settlement;
mod turns;

use std::collections::BTreeMap;

pub use self::answer::Answered;
pub use self::operations::{Completed, Prepared};
use crate::{
    Cursor, Event, EventBody, NodeId, Reader, Result, Rows, SessionId, SessionKey, Timestamp,
    TurnId, TurnKey,
};

/// One transaction at one moment.
///
/// Its API is enough to put sessions and prompts in a store. Make any other change through a host,
/// which also carries out what follows from it.
pub struct Tx<'a> {
    rows: &'a mut dyn Rows,
    now: Timestamp,
    /// When the thing being recorded happened, which for a report is before `now`.
    happened_at: Timestamp,
    roots: BTreeMap<SessionKey, SessionId>,
    /// The node whose transaction this is.
    node: Option<NodeId>,
}

impl<'a> Tx<'a> {
    /// The rules, applied to `rows` at `now`.
    pub fn new(rows: &'a mut dyn Rows, now: Timestamp) -> Self {
        Self { rows, now, happened_at: now, roots: BTreeMap::new(), node: None }
    }

    /// The time of this transaction.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The store as this transaction sees it.
    pub fn read(&self) -> Reader<'_> {
        Reader::new(&*self.rows)
    }

    /// Takes a published event out of the outbox.
    #[doc(hidden)]
    pub fn acknowledge(&mut self, cursor: Cursor) -> Result<()> {
        self.rows.acknowledge(cursor)
    }

    fn emit(&mut self, session: &SessionKey, turn: Option<&TurnId>, body: EventBody) -> Result<()> {
        let root = match self.roots.get(session) {
            Some(root) => root.clone(),
            None => {
                let root = self.read().session(session)?.root().clone();
                self.roots.insert(session.clone(), root.clone());
                root
            }
        };
        self.rows.append(Event::new(self.happened_at, session.clone(), root, turn.cloned(), body))
    }

    fn emit_on(&mut self, turn: &TurnKey, body: EventBody) -> Result<()> {
        self.emit(&turn.session, Some(&turn.id), body)
    }
}
