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
use crate::{Fixture, Method, Stage, block_on};

/// The turn's own end is reported with a time before the cancel's, and it stands.
pub fn unconfirmed_cancel_keeps_earlier_success(fixture: &dyn Fixture) {
    let (mut stage, turn) = running(fixture, [CancelVerdict::DeliveryUnconfirmed]);
    stage.open();

    let cancel = cancel_in_progress(stage.at(1000), &turn);
    assert_prepared_with_marker(&stage, &cancel);
    assert_eq!(cancel_calls(&stage), 1);

    complete_by_itself(&stage, &turn);
    stage.at(2000).step();
    assert_already_settled(&stage, &cancel);
    assert_eq!(cancel_calls(&stage), 1);
}

/// A runtime that no longer has the turn has not seen it stop: it may have finished.
pub fn target_absent_after_unconfirmed_is_not_canceled(fixture: &dyn Fixture) {
    let replies = [CancelVerdict::DeliveryUnconfirmed, CancelVerdict::TargetAbsent];
    let (mut stage, turn) = running(fixture, replies);
    stage.open();

    let cancel = cancel_in_progress(stage.at(1000), &turn);
    assert_eq!(cancel_calls(&stage), 1);

    stage.at(2000).step();
    assert_prepared_with_marker(&stage, &cancel);
    assert_eq!(stage.store().turn(&turn).phase(), Phase::Running);
    assert_eq!(cancel_calls(&stage), 2);

    complete_by_itself(&stage, &turn);
    stage.at(4000).step();
    assert_already_settled(&stage, &cancel);
    assert_eq!(cancel_calls(&stage), 2);
}

/// The call itself is no error, and it runs on the system's clock.
pub fn cancel_with_lost_state_fails_as_unknown(fixture: &dyn Fixture) {
    let (mut stage, turn) = running(fixture, [CancelVerdict::StateLost]);
    stage.boot(|host| {
        // The grace must outlast the first attempt, however slow the machine is.
        let mut config = downbeat_host::Config::default();
        config.timing.cancel_grace = Duration::from_secs(3600);
        config.timing.call_timeout = Duration::from_secs(3600);
        host.clock(Arc::new(SystemClock::default())).config(config).open()
    });

    assert_eq!(stage.cancel(&turn).status, CancelStatus::Settled(Outcome::Failed));

    let unknown = Some(FailureCode::ExecutionStatusUnknown);
    assert_eq!(stage.store().ending(&turn), Some((Outcome::Failed, unknown)));
}

/// `turn-1`, running since 2 on a live agent that gives cancels these `replies`. No host is up.
fn running<const N: usize>(
    fixture: &dyn Fixture,
    replies: [CancelVerdict; N],
) -> (Stage<'_>, TurnKey) {
    let stage = Stage::empty(fixture);
    let key = SessionKey::new(&id("workspace"), &id("session"));
    let (store, turn) = (stage.store(), key.turn(&id("turn-1")));
    store.at(1).create(&key);
    let runtime = store.at(1).start_agent(&key, AgentInfo::default());
    store.at(2).accept(&turn, entered(&turn, Phase::Running));

    let session = store.session(&key);
    let launch = Launch::new(key, session.agent, session.cwd, Duration::MAX);
    block_on(stage.agents().start(&runtime, launch)).unwrap();
    stage.agents().reply_to_cancels(replies);
    (stage, turn)
}

fn cancel_in_progress(stage: &Stage<'_>, turn: &TurnKey) -> Operation {
    let canceled = stage.cancel(turn);
    assert_eq!(canceled.status, CancelStatus::InProgress);
    canceled.operation.expect("the intent is accepted")
}

fn complete_by_itself(stage: &Stage<'_>, turn: &TurnKey) {
    let number = stage.agents().report_at(&turn.session, ms(3), ended(turn, Outcome::Completed));
    stage.await_report(&turn.session, number);
    assert_eq!(stage.store().turn(turn).settled_at, Some(ms(3)), "the report is accepted");
}

fn assert_prepared_with_marker(stage: &Stage<'_>, cancel: &Operation) {
    let stored = stage.store().reread(cancel);
    assert_eq!(stored.status(), OperationStatus::Prepared);
    let Task::Cancel(task) = &stored.task else { panic!("{stored:?}") };
    assert!(task.delivery_unconfirmed);
    assert_eq!(task.reason, CancelReason::UserRequested);
}

fn assert_already_settled(stage: &Stage<'_>, cancel: &Operation) {
    let stored = stage.store().reread(cancel);
    assert_eq!(stored.status(), OperationStatus::Completed);
    assert_eq!(stored.result(), Some(OperationResult::AlreadySettled));
    assert_eq!(stage.store().ending(&cancel.subject.turn), Some((Outcome::Completed, None)));
}

fn cancel_calls(stage: &Stage<'_>) -> usize {
    stage.agents().calls(Method::Cancel).len()
}
