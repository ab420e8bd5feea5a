//! How a store wakes those who wait for its commits.
//!
//! # Invariant: a reader never holds up the writer
//!
//! Announcing a commit only adds to a bounded tail of the log and wakes the waiters. A reader that
//! has fallen behind the tail reads from the store instead.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use downbeat_domain::{Cursor, Event, EventBody, EventPage, Scope, limits};
use tokio::sync::Notify;

/// The most that the tail holds, by [`size_in_memory`].
const TAIL_BYTES: usize = 2 << 20;

/// The head of the log, its last few events, and the wake-ups for both readers and workers.
#[derive(Debug)]
pub struct Signals {
    state: Mutex<State>,
    logged: Notify,
    work_changed: Notify,
    schedules_changed: Notify,
    trash_changed: Notify,
}

#[derive(Debug, Default)]
struct State {
    head: Cursor,
    /// The tail holds every event after this one.
    floor: Cursor,
    tail: VecDeque<(Event, usize)>,
    tail_bytes: usize,
    work_version: u64,
    schedule_version: u64,
    trash_version: u64,
}

impl Signals {
    /// For a store whose log ends at `head`.
    pub fn new(head: Cursor) -> Self {
        let state = Mutex::new(State { head, floor: head, ..State::default() });
        Self {
            state,
            logged: Notify::new(),
            work_changed: Notify::new(),
            schedules_changed: Notify::new(),
            trash_changed: Notify::new(),
        }
    }

    /// Announces events that have been committed and can be read. Calls must be in cursor order.
    pub fn committed(&self, events: Vec<Event>) {
        if events.is_empty() {
            return;
        }
        let changes_work = events.iter().any(|event| {
            matches!(event.body, EventBody::OperationChanged { .. })
                || event.body.ended_operation().is_some()
        });
        let changes_schedules =
            events.iter().any(|event| matches!(event.body, EventBody::ScheduleChanged { .. }));
        let changes_trash = events.iter().any(|it| matches!(it.body, EventBody::SessionRemoved));
        let mut state = self.state();
        state.trash_version += u64::from(changes_trash);
        events.into_iter().for_each(|event| state.push(event));
        state.work_version += u64::from(changes_work);
        state.schedule_version += u64::from(changes_schedules);
        drop(state);
        self.logged.notify_waiters();
        if changes_work {
            self.work_changed.notify_waiters();
        }
        if changes_trash {
            self.trash_changed.notify_waiters();
        }
        if changes_schedules {
            self.schedules_changed.notify_waiters();
        }
    }

    /// Announces that the log reaches `head` through commits whose events this process has not read.
    pub fn advanced(&self, head: Cursor) {
        let mut state = self.state();
        let (head, work_version) = (state.head.max(head), state.work_version + 1);
        let schedule_version = state.schedule_version + 1;
        let trash_version = state.trash_version + 1;
        *state = State {
            head,
            floor: head,
            work_version,
            schedule_version,
            trash_version,
            ..State::default()
        };
        drop(state);
        self.trash_changed.notify_waiters();
        self.logged.notify_waiters();
        self.work_changed.notify_waiters();
        self.schedules_changed.notify_waiters();
    }

    /// The last cursor announced.
    pub fn head(&self) -> Cursor {
        self.state().head
    }

    /// The next events of `scope` after `after`, or `None` if the tail does not reach back so far.
    #[doc(hidden)]
    pub fn recent(&self, scope: &Scope, after: Cursor) -> Option<EventPage> {
        let state = self.state();
        if after < state.floor {
            return None;
        }
        let start = state.tail.partition_point(|(event, _)| event.cursor <= after);
        let (mut page, mut bytes) = (EventPage::new(Vec::new(), after), 0);
        for (event, size) in state.tail.range(start..) {
            page.cursor = event.cursor;
            if scope.covers(event) {
                page.events.push(event.clone());
                bytes += size;
            }
            if bytes > limits::EVENT_PAGE_BYTES {
                break;
            }
        }
        Some(page)
    }

    /// Returns once the log reaches beyond `cursor`.
    #[doc(hidden)]
    pub async fn logged_after(&self, cursor: Cursor) {
        self.wait(&self.logged, |state| state.head > cursor).await;
    }

    /// A number that changes whenever an operation does.
    #[doc(hidden)]
    pub fn work_version(&self) -> u64 {
        self.state().work_version
    }

    /// Returns once [`Signals::work_version`] is no longer `seen`.
    #[doc(hidden)]
    pub async fn work_changed_since(&self, seen: u64) {
        self.wait(&self.work_changed, |state| state.work_version != seen).await;
    }

    /// A number that changes whenever a schedule does.
    #[doc(hidden)]
    pub fn schedule_version(&self) -> u64 {
        self.state().schedule_version
    }

    /// Returns once [`Signals::schedule_version`] is no longer `seen`.
    #[doc(hidden)]
    pub async fn schedules_changed_since(&self, seen: u64) {
        self.wait(&self.schedules_changed, |state| state.schedule_version != seen).await;
    }

    /// A number that changes whenever a session is removed.
    #[doc(hidden)]
    pub fn trash_version(&self) -> u64 {
        self.state().trash_version
    }

    /// Returns once [`Signals::trash_version`] is no longer `seen`.
    #[doc(hidden)]
    pub async fn trash_changed_since(&self, seen: u64) {
        self.wait(&self.trash_changed, |state| state.trash_version != seen).await;
    }

    async fn wait(&self, wake: &Notify, is_met: impl Fn(&State) -> bool) {
        loop {
            // Made before the check, so that a commit in between is not missed.
            let woken = wake.notified();
            if is_met(&self.state()) {
                return;
            }
            woken.await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn push(&mut self, event: Event) {
        // A deleted session's events must not be served from memory either.
        let capacity = if event.body == EventBody::SessionRemoved { 0 } else { TAIL_BYTES };
        let bytes = size_in_memory(&event);
        self.head = event.cursor;
        self.tail_bytes += bytes;
        self.tail.push_back((event, bytes));
        while self.tail_bytes > capacity
            && let Some((oldest, bytes)) = self.tail.pop_front()
        {
            self.floor = oldest.cursor;
            self.tail_bytes -= bytes;
        }
    }
}

/// Roughly the memory that an event takes.
fn size_in_memory(event: &Event) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let heap = event.body.chunk().map(|chunk| chunk.text.len()).unwrap_or_else(|| {
        let mut counter = Counter(0);
        serde_json::to_writer(&mut counter, &event.body).map_or(TAIL_BYTES, |()| counter.0)
    });
    size_of::<Event>() + heap
}

#[cfg(test)]
mod tests {
    use downbeat_domain::{Chunk, MessageId, SessionId, SessionKey, Timestamp, WorkspaceId};

    use super::*;

    fn event(cursor: u64, body: EventBody) -> Event {
        let id = SessionId::labeled("session", 1);
        let session = SessionKey::new(&WorkspaceId::default(), &id);
        let mut event = Event::new(Timestamp::default(), session, id, None, body);
        event.cursor = Cursor(cursor);
        event
    }

    fn text(cursor: u64, bytes: usize) -> Event {
        let chunk = Chunk::new(MessageId::labeled("message", 1), "x".repeat(bytes), false);
        event(cursor, EventBody::Text(chunk))
    }

    fn cursors(signals: &Signals, after: u64) -> Option<Vec<u64>> {
        let page = signals.recent(&Scope::Store, Cursor(after))?;
        Some(page.events.iter().map(|event| event.cursor.0).collect())
    }

    #[test]
    fn a_reader_behind_the_tail_is_sent_to_the_store() {
        let signals = Signals::new(Cursor(4));
        signals.committed(vec![text(5, TAIL_BYTES), text(6, 1), text(7, 1)]);
        assert_eq!(cursors(&signals, 4), None);
        assert_eq!(cursors(&signals, 5), Some(vec![6, 7]));
        assert_eq!(cursors(&signals, 7), Some(vec![]));
    }

    #[test]
    fn a_removed_session_is_not_served_from_memory() {
        let signals = Signals::new(Cursor(0));
        signals.committed(vec![text(1, 1), event(2, EventBody::SessionRemoved)]);
        assert_eq!(cursors(&signals, 0), None);
    }
}
