//! What the host records when a runtime cannot confirm a cancel.

use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::{
    AgentInfo, CancelReason, CancelVerdict, FailureCode, Operation, OperationResult,
    OperationStatus, Outcome, Phase, SessionKey, Task, TurnKey,
};
use downbeat_host::{CancelStatus, SystemClock};
use downbeat_ports::{Launch, RuntimeController};

use crate::terms::{ended, entered, id, ms};
use crate::{Fixture, Harness, Method, block_on};

/// The turn's own end is reported with a time before the cancel's, and it stands.
pub fn unconfirmed_cancel_keeps_earlier_success(fixture: &dyn Fixture) {
    let (mut harness, turn) = running(fixture, [CancelVerdict::DeliveryUnconfirmed]);
    harness.open();

    let cancel = cancel_in_progress(harness.at(1000), &turn);
    assert_prepared_with_marker(&harness, &cancel);
    assert_eq!(cancel_calls(&harness), 1);

    complete_by_itself(&harness, &turn);
    harness.at(2000).step();
    assert_already_settled(&harness, &cancel);
    assert_eq!(cancel_calls(&harness), 1);
}

/// A runtime that no longer has the turn has not seen it stop: it may have finished.
pub fn target_absent_after_unconfirmed_is_not_canceled(fixture: &dyn Fixture) {
    let replies = [CancelVerdict::DeliveryUnconfirmed, CancelVerdict::TargetAbsent];
    let (mut harness, turn) = running(fixture, replies);
    harness.open();

    let cancel = cancel_in_progress(harness.at(1000), &turn);
    assert_eq!(cancel_calls(&harness), 1);

    harness.at(2000).step();
    assert_prepared_with_marker(&harness, &cancel);
    assert_eq!(harness.store().turn(&turn).phase(), Phase::Running);
    assert_eq!(cancel_calls(&harness), 2);

    complete_by_itself(&harness, &turn);
    harness.at(4000).step();
    assert_already_settled(&harness, &cancel);
    assert_eq!(cancel_calls(&harness), 2);
}

/// The call itself is no error, and it runs on the system's clock.
pub fn cancel_with_lost_state_fails_as_unknown(fixture: &dyn Fixture) {
    let (mut harness, turn) = running(fixture, [CancelVerdict::StateLost]);
    harness.boot(|host| {
        // The grace must outlast the first attempt, however slow the machine is.
        let mut config = downbeat_host::Config::default();
        config.timing.cancel_grace = Duration::from_secs(3600);
        config.timing.call_timeout = Duration::from_secs(3600);
        host.clock(Arc::new(SystemClock::default())).config(config).open()
    });

    assert_eq!(harness.cancel(&turn).status, CancelStatus::Settled(Outcome::Failed));

    let unknown = Some(FailureCode::ExecutionStatusUnknown);
    assert_eq!(harness.store().ending(&turn), Some((Outcome::Failed, unknown)));
}

/// `turn-1`, running since 2 on a live agent that gives cancels these `replies`. No host is up.
fn running<const N: usize>(
    fixture: &dyn Fixture,
    replies: [CancelVerdict; N],
) -> (Harness<'_>, TurnKey) {
    let harness = Harness::empty(fixture);
    let key = SessionKey::new(&id("workspace"), &id("session"));
    let (store, turn) = (harness.store(), key.turn(&id("turn-1")));
    store.at(1).create(&key);
    let runtime = store.at(1).start_agent(&key, AgentInfo::default());
    store.at(2).accept(&turn, entered(&turn, Phase::Running));

    let session = store.session(&key);
    let launch = Launch::new(key, session.agent, session.cwd, Duration::MAX);
    block_on(harness.agents().start(&runtime, launch)).unwrap();
    harness.agents().reply_to_cancels(replies);
    (harness, turn)
}

fn cancel_in_progress(harness: &Harness<'_>, turn: &TurnKey) -> Operation {
    let canceled = harness.cancel(turn);
    assert_eq!(canceled.status, CancelStatus::InProgress);
    canceled.operation.expect("the intent is accepted")
}

fn complete_by_itself(harness: &Harness<'_>, turn: &TurnKey) {
    let number = harness.agents().report_at(&turn.session, ms(3), ended(turn, Outcome::Completed));
    harness.await_report(&turn.session, number);
    assert_eq!(harness.store().turn(turn).settled_at, Some(ms(3)), "the report is accepted");
}

fn assert_prepared_with_marker(harness: &Harness<'_>, cancel: &Operation) {
    let stored = harness.store().reread(cancel);
    assert_eq!(stored.status(), OperationStatus::Prepared);
    let Task::Cancel(task) = &stored.task else { panic!("{stored:?}") };
    assert!(task.delivery_unconfirmed);
    assert_eq!(task.reason, CancelReason::UserRequested);
}

fn assert_already_settled(harness: &Harness<'_>, cancel: &Operation) {
    let stored = harness.store().reread(cancel);
    assert_eq!(stored.status(), OperationStatus::Completed);
    assert_eq!(stored.result(), Some(OperationResult::AlreadySettled));
    assert_eq!(harness.store().ending(&cancel.subject.turn), Some((Outcome::Completed, None)));
}

fn cancel_calls(harness: &Harness<'_>) -> usize {
    harness.agents().calls(Method::Cancel).len()
}
