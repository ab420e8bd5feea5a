//! How a store wakes those who wait for its commits.
//!
//! # Invariant: a reader never holds up the writer
//!
//! Announcing a commit only adds to a bounded tail of the log and wakes the waiters. A reader that
//! has fallen behind the tail reads from the store instead.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use downbeat_domain::{Cursor, Event, EventBody, EventPage, Scope, limits};
use tokio::sync::Notify;

/// About the most memory that the tail takes.
const TAIL_BYTES: usize = 2 << 20;

/// The head of the log, its last few events, and the wake-ups for both readers and workers.
#[derive(Debug)]
pub struct Signals {
    state: Mutex<State>,
    logged: Notify,
    work: Version,
    schedules: Version,
    trash: Version,
}

/// A number that goes up at each change of something, and can be waited on.
#[derive(Debug, Default)]
struct Version {
    number: AtomicU64,
    raised: Notify,
}

#[derive(Debug, Default)]
struct State {
    head: Cursor,
    /// The tail holds every event after this one.
    floor: Cursor,
    tail: VecDeque<(Event, usize)>,
    tail_bytes: usize,
}

impl Signals {
    /// For a store whose log ends at `head`.
    pub fn new(head: Cursor) -> Self {
        let state = Mutex::new(State { head, floor: head, ..State::default() });
        Self {
            state,
            logged: Notify::new(),
            work: Version::default(),
            schedules: Version::default(),
            trash: Version::default(),
        }
    }

    /// Announces events that have been committed and can be read. Calls must be in cursor order.
    pub fn committed(&self, events: Vec<Event>) {
        let sizes = Vec::from_iter(events.iter().map(|event| body_bytes(&event.body)));
        self.committed_with_sizes(events.into_iter().zip(sizes).collect());
    }

    /// Like [`Signals::committed`], for a store that knows the bytes of each body as text or JSON.
    #[doc(hidden)]
    pub fn committed_with_sizes(&self, events: Vec<(Event, usize)>) {
        if events.is_empty() {
            return;
        }
        let bodies = || events.iter().map(|(event, _)| &event.body);
        let changes_work = bodies().any(|body| {
            matches!(body, EventBody::OperationChanged { .. }) || body.ended_operation().is_some()
        });
        let changes_schedules = bodies().any(|it| matches!(it, EventBody::ScheduleChanged { .. }));
        let changes_trash = bodies().any(|body| matches!(body, EventBody::SessionRemoved));
        let mut state = self.state();
        events.into_iter().for_each(|(event, bytes)| state.push(event, bytes));
        drop(state);
        self.logged.notify_waiters();
        self.work.raise_if(changes_work);
        self.trash.raise_if(changes_trash);
        self.schedules.raise_if(changes_schedules);
    }

    /// Announces that the log reaches `head` through commits whose events this process has not read.
    pub fn advanced(&self, head: Cursor) {
        let mut state = self.state();
        let head = state.head.max(head);
        *state = State { head, floor: head, ..State::default() };
        drop(state);
        self.trash.raise_if(true);
        self.logged.notify_waiters();
        self.work.raise_if(true);
        self.schedules.raise_if(true);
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
        wait(&self.logged, || self.head() > cursor).await;
    }

    /// A number that changes whenever an operation does.
    #[doc(hidden)]
    pub fn work_version(&self) -> u64 {
        self.work.number()
    }

    /// Returns once [`Signals::work_version`] is no longer `seen`.
    #[doc(hidden)]
    pub async fn work_changed_since(&self, seen: u64) {
        self.work.changed_since(seen).await;
    }

    /// Returns once [`Signals::work_version`] has changed `times` since it was `seen`.
    #[doc(hidden)]
    pub async fn work_changed(&self, seen: u64, times: u64) {
        wait(&self.work.raised, || self.work.number() >= seen + times).await;
    }

    /// A number that changes whenever a schedule does.
    #[doc(hidden)]
    pub fn schedule_version(&self) -> u64 {
        self.schedules.number()
    }

    /// Returns once [`Signals::schedule_version`] is no longer `seen`.
    #[doc(hidden)]
    pub async fn schedules_changed_since(&self, seen: u64) {
        self.schedules.changed_since(seen).await;
    }

    /// A number that changes whenever a session is removed.
    #[doc(hidden)]
    pub fn trash_version(&self) -> u64 {
        self.trash.number()
    }

    /// Returns once [`Signals::trash_version`] is no longer `seen`.
    #[doc(hidden)]
    pub async fn trash_changed_since(&self, seen: u64) {
        self.trash.changed_since(seen).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Version {
    fn number(&self) -> u64 {
        self.number.load(Ordering::SeqCst)
    }

    fn raise_if(&self, has_changed: bool) {
        if has_changed {
            self.number.fetch_add(1, Ordering::SeqCst);
            self.raised.notify_waiters();
        }
    }

    async fn changed_since(&self, seen: u64) {
        wait(&self.raised, || self.number() != seen).await;
    }
}

async fn wait(wake: &Notify, is_met: impl Fn() -> bool) {
    loop {
        // Made before the check, so that a commit in between is not missed.
        let woken = wake.notified();
        if is_met() {
            return;
        }
        woken.await;
    }
}

impl State {
    fn push(&mut self, event: Event, body_bytes: usize) {
        // A deleted session's events must not be served from memory either.
        let capacity = if event.body == EventBody::SessionRemoved { 0 } else { TAIL_BYTES };
        let bytes = size_of::<Event>() + body_bytes;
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

/// Roughly the memory that `body` points to.
fn body_bytes(body: &EventBody) -> usize {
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
    body.chunk().map(|chunk| chunk.text.len()).unwrap_or_else(|| {
        let mut counter = Counter(0);
        serde_json::to_writer(&mut counter, body).map_or(TAIL_BYTES, |()| counter.0)
    })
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
