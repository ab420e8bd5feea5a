//! Announces every node's commits on this one.
//!
//! # Invariant: announcements leave nothing out
//!
//! A thread with events to announce first fetches any between the last announced and its own.
//! That
//! is one read for the whole node, and then all its subscribers are served from memory.

use std::sync::{Mutex, PoisonError};

use downbeat_domain::{Cursor, Event, ReadRows, Scope};
use downbeat_ports::Signals;

use crate::connection::Connection;
use crate::rows::Transaction;

const PAGE_EVENTS: usize = 1024;
/// A longer gap is not fetched: only the new head is announced, and subscribers read the store.
const MAX_GAP: u64 = 8 * PAGE_EVENTS as u64;

pub(crate) struct Feed {
    pub(crate) signals: Signals,
    announcing: Mutex<()>,
}

impl Feed {
    pub(crate) fn new(head: Cursor) -> Self {
        Self { signals: Signals::new(head), announcing: Mutex::default() }
    }

    /// Announces the events of a commit of this node.
    pub(crate) fn committed(&self, connection: &mut Connection, events: Vec<Event>) {
        if let Some(first) = events.first() {
            self.catch_up(connection, Cursor(first.cursor.0 - 1));
            self.announce(events);
        }
    }

    /// Announces the log as far as `head`, which has been committed.
    pub(crate) fn catch_up(&self, connection: &mut Connection, head: Cursor) {
        while let announced = self.signals.head()
            && announced < head
        {
            let rows = Transaction::autocommit(connection);
            let page = (head.0 - announced.0 <= MAX_GAP)
                .then(|| rows.events(&Scope::Store, announced, PAGE_EVENTS));
            match page {
                Some(Ok(events)) if !events.is_empty() => self.announce(events),
                _ => {
                    let _guard = self.announcing.lock().unwrap_or_else(PoisonError::into_inner);
                    self.signals.advanced(head);
                }
            }
        }
    }

    /// `events` must begin no later than just after the last that was announced.
    fn announce(&self, mut events: Vec<Event>) {
        let _guard = self.announcing.lock().unwrap_or_else(PoisonError::into_inner);
        let announced = self.signals.head();
        events.retain(|event| event.cursor > announced);
        self.signals.committed(events);
    }
}
