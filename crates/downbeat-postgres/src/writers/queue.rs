//! The writes that wait, and which of them may go together.
//!
//! Writes under one lock keep their order, and only one writer at a time has any of them.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use downbeat_domain::Result;
use downbeat_ports::{Lock, Output, WriteJob};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::locks::conflict;

/// The most writes in one transaction. Each may hold a slot in the server's table of locks.
const MAX_BATCH: usize = 64;

pub(super) struct Request {
    pub(super) lock: Lock,
    pub(super) job: WriteJob,
    pub(super) reply: oneshot::Sender<Result<Output>>,
    pub(super) since: Instant,
    pub(super) due: Instant,
    /// How often it was rolled back. After the first time it gets a transaction of its own.
    pub(super) rollbacks: u32,
    pub(super) _permit: OwnedSemaphorePermit,
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Request>,
    /// The locks of the writes that writers have taken.
    busy: Vec<Lock>,
    is_closed: bool,
}

impl Queue {
    pub(super) fn push(&self, request: Request) {
        self.state().waiting.push_back(request);
        self.changed.notify_one();
    }

    pub(super) fn close(&self) {
        self.state().is_closed = true;
        self.changed.notify_all();
    }

    /// Waits for writes that can share a transaction. `None` once the queue is closed and empty.
    pub(super) fn take(&self) -> Option<Vec<Request>> {
        let mut state = self.state();
        loop {
            let now = Instant::now();
            let batch = state.take(now);
            if !batch.is_empty() {
                return Some(batch);
            }
            if state.is_closed && state.waiting.is_empty() {
                return None;
            }
            let next = state.waiting.iter().map(|it| it.due).filter(|due| *due > now).min();
            let wait = next.map_or(Duration::MAX, |due| due - now);
            state =
                self.changed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Releases the `locks` of a finished batch, and puts its `retries` at the front of the queue.
    pub(super) fn release(&self, locks: &[Lock], retries: Vec<Request>) {
        let mut state = self.state();
        state.busy.retain(|lock| !locks.contains(lock));
        retries.into_iter().rev().for_each(|request| state.waiting.push_front(request));
        if !state.waiting.is_empty() {
            self.changed.notify_all();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn take(&mut self, now: Instant) -> Vec<Request> {
        let mut batch: Vec<Request> = Vec::new();
        for request in std::mem::take(&mut self.waiting) {
            let mut ahead = self.busy.iter().chain(self.waiting.iter().map(|it| &it.lock));
            let has_room = batch.first().is_none_or(|first| {
                batch.len() < MAX_BATCH && first.rollbacks == 0 && request.rollbacks == 0
            });
            if has_room && request.due <= now && !ahead.any(|lock| conflict(lock, &request.lock)) {
                batch.push(request);
            } else {
                self.waiting.push_back(request);
            }
        }
        self.busy.extend(batch.iter().map(|request| request.lock.clone()));
        batch
    }
}
