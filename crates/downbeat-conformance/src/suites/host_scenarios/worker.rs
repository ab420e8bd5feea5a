//! Retries, timeouts, quarantine and the outbox.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use downbeat_domain::{
    Cursor, Event, EventBody, FailureCode, Operation, OperationKind, OperationResult,
    OperationState, OperationStatus, Task, TurnKey,
};
use downbeat_ports::{PublishError, Publisher};

use super::{asking, call_times, step_seconds};
use crate::terms::{allow, ms, prompt, session};
use crate::{DurableFixture, Fault, FaultEffect, Fixture, Harness, Method, block_on, eventually};

/// The pause doubles up to 30 seconds, and the tenth attempt is the last.
pub fn retries_back_off_then_fail(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let answer = store_answer(&harness, &asking(&harness, "s", &["edit"]), "edit");
    for method in [Method::Answer, Method::AnswerStatus] {
        harness.agents().inject(Fault::new(method, FaultEffect::lost_link()));
    }

    step_seconds(&harness, 0, 200);

    // A retry first asks what became of the request, and gets no further.
    let attempts = [Method::Answer, Method::AnswerStatus].map(|call| call_times(&harness, call));
    assert_eq!(attempts.concat(), [0, 1, 3, 7, 15, 31, 61, 91, 121, 151].map(|s| s * 1000));
    assert_eq!(failure(&harness, &answer), FailureCode::RuntimeUnavailable);
}

/// Closing a session ends a start that hangs, with no timeout. A later start could otherwise bring
/// back an agent that no host reads from.
pub fn a_start_never_outlasts_the_release_of_its_runtime(fixture: &dyn Fixture) {
    let (mut harness, key) = (Harness::empty(fixture), session("s"));
    harness.agents().inject(Fault::new(Method::Start, FaultEffect::Hangs));
    harness.start();
    let (store, turn) = (harness.store(), harness.submit(&key, prompt("Work.")).unwrap());
    eventually(|| !harness.agents().calls(Method::Start).is_empty());

    block_on(harness.host().close(&key)).unwrap();

    eventually(|| !store.operation_on(&turn, OperationKind::DeliverPrompt, None).is_open());
    assert_eq!(harness.agents().calls(Method::Start).len(), 1);
    assert_eq!(store.session(&key).runtime, None);
}

/// Later operations of the hung session do wait, and the call times out by the host's clock.
pub fn hung_session_does_not_block_others(fixture: &dyn Fixture) {
    let mut harness = Harness::new(fixture);
    let (a, b) = (asking(&harness, "a", &["first", "second"]), asking(&harness, "b", &["only"]));
    harness.crash();
    harness.agents().inject(Fault::new(Method::Answer, FaultEffect::Hangs).in_session(&a.session));
    harness.start();
    let store = harness.store();

    let hung = store_answer(&harness, &a, "first");
    eventually(|| call_times(&harness, Method::Answer).len() == 1);
    let held_back = store_answer(&harness, &a, "second");
    let other = store_answer(&harness, &b, "only");

    eventually(|| store.reread(&other).result() == Some(OperationResult::Answered));
    assert_eq!(store.reread(&held_back).attempt, 0);
    assert_eq!(store.reread(&hung).status(), OperationStatus::Leased);

    harness.at(20_000);
    eventually(|| store.reread(&hung).status() == OperationStatus::Prepared);
    assert_eq!(store.reread(&hung).state, OperationState::Prepared { due: ms(21_000) });
    assert_eq!(store.reread(&held_back).attempt, 0, "one in backoff holds back the next");
}

/// An unreadable operation blocks neither start-up nor the operation after it.
pub fn bad_row_is_quarantined(fixture: &dyn DurableFixture) {
    let mut harness = Harness::new(fixture);
    let turn = asking(&harness, "s", &["older", "newer"]);
    let [bad, good] = ["older", "newer"].map(|request| store_answer(&harness, &turn, request));
    harness.crash();
    block_on(fixture.corrupt_operation(&bad.id, "{\"answer\": tru"));

    harness.start();

    eventually(|| harness.store().reread(&good).result() == Some(OperationResult::Answered));
    assert_eq!(failure(&harness, &bad), FailureCode::Quarantined);
    assert_eq!(harness.store().reread(&bad).task, Task::Unreadable("{\"answer\": tru".to_owned()));
    assert_eq!(call_times(&harness, Method::Answer).len(), 1);
}

/// A publisher that fails undoes nothing.
pub fn outbox_is_at_least_once(fixture: &dyn Fixture) {
    let (mut harness, receiver) = (Harness::empty(fixture), Arc::new(Receiver::default()));
    harness.publish_to(receiver.clone());
    harness.open();
    let answer = store_answer(&harness, &asking(&harness, "s", &["edit"]), "edit");
    receiver.sent.lock().unwrap().clear();

    receiver.fails.store(true, SeqCst);
    harness.step();
    assert_eq!(harness.store().reread(&answer).status(), OperationStatus::Completed);
    let [event] = <[Event; 1]>::try_from(harness.store().pending(None, 10)).unwrap();
    assert_eq!(event.body.ended_operation(), Some(&answer.id));

    receiver.fails.store(false, SeqCst);
    harness.step();
    assert_eq!(*receiver.sent.lock().unwrap(), [event.cursor; 2]);
    assert_eq!(harness.store().pending(None, 10), []);
    assert!(harness.store().events_after(Cursor(0)).contains(&event));
}

#[derive(Default)]
struct Receiver {
    fails: AtomicBool,
    sent: Mutex<Vec<Cursor>>,
}

#[async_trait]
impl Publisher for Receiver {
    async fn publish(&self, event: &Event) -> Result<(), PublishError> {
        self.sent.lock().unwrap().push(event.cursor);
        if self.fails.load(SeqCst) { Err("the receiver is down".into()) } else { Ok(()) }
    }
}

/// Stores an answer and leaves it to the worker.
fn store_answer(harness: &Harness<'_>, turn: &TurnKey, request: &str) -> Operation {
    harness.store().answer(turn, request, allow(), None).unwrap().operation.unwrap()
}

/// The code that `operation` failed with, which its one pending event must have too.
fn failure(harness: &Harness<'_>, operation: &Operation) -> FailureCode {
    let stored = harness.store().reread(operation);
    let OperationState::Failed(error) = &stored.state else { panic!("{stored:?}") };
    let mut events = harness.store().pending(None, 100);
    events.retain(|event| event.body.ended_operation() == Some(&operation.id));
    let [Event { body: EventBody::OperationFailed { error: told, .. }, .. }] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(told, error);
    error.code
}
