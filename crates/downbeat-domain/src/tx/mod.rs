//! The rules that change the store, written once over [`Rows`]. Those of operations are in
//! [`crate::operation`].
//!
//! # Invariant: a state change and its events commit together or not at all
//!
//! A method that returns an error may have written part of its work. The runner then rolls the
//! whole transaction back, so a caller must pass the error on rather than carry on.

mod agent_turns;
mod collaboration;
mod conversations;
mod interactions;
mod messages;
mod nodes;
mod options;
mod queue;
mod queue_edits;
mod reports;
mod restored_store;
mod revisions;
mod runtimes;
mod sessions;
mod settlement;
mod turns;

use std::collections::BTreeMap;

pub(crate) use self::queue_edits::QueueEdit;
use crate::{
    Cursor, Event, EventBody, NodeId, Reader, Result, Rows, SessionId, SessionKey, Timestamp,
    TurnId, TurnKey,
};

/// One transaction at one moment. Its methods are the rules that change the store.
///
/// A rule only records: it never calls an agent. What must happen outside the store is stored as
/// an [operation](crate::operation), for a worker to carry out. `downbeat-host` has one.
///
/// # Errors
///
/// Besides the refusals that each rule lists, any rule can fail with an error of the store, such
/// as `store_unavailable` or `store_damaged`. After any error the transaction must be rolled
/// back, which a store does when its job returns that error.
pub struct Tx<'a> {
    pub(crate) rows: &'a mut dyn Rows,
    pub(crate) now: Timestamp,
    /// When the thing being recorded happened, which for a report is before `now`.
    pub(crate) happened_at: Timestamp,
    roots: BTreeMap<SessionKey, SessionId>,
    /// The node whose transaction this is.
    pub(crate) node: Option<NodeId>,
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

    /// Takes a published event out of the outbox. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn acknowledge(&mut self, cursor: Cursor) -> Result<()> {
        self.rows.acknowledge(cursor)
    }

    pub(crate) fn emit(
        &mut self,
        session: &SessionKey,
        turn: Option<&TurnId>,
        body: EventBody,
    ) -> Result<()> {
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

    pub(crate) fn emit_on(&mut self, turn: &TurnKey, body: EventBody) -> Result<()> {
        self.emit(&turn.session, Some(&turn.id), body)
    }
}
