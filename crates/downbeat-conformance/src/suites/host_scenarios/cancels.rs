//! Cancels: joining, reach and escalation.

use downbeat_domain::{
    CancelReason, CancelVerdict, ErrorCode, FailureCode, Operation, OperationResult,
    OperationStatus, Outcome, Phase, Task, TurnKey,
};
use downbeat_host::CancelStatus;
use downbeat_ports::RuntimeError;

use super::{CANCELED, UNKNOWN, call_times, step_seconds};
use crate::terms::{prompt, refusal, session};
use crate::{Fault, Fixture, Method, Mishap, Stage};

/// A cancel that fails leaves the turn running.
pub fn repeated_cancel_joins_and_failed_cancel_restarts(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    let (turn, first) = ignored_cancel(&stage);

    let other_reason = CancelReason::SessionClosed;
    let joined = stage.store().write(&turn, move |tx, turn| tx.cancel(turn, other_reason, false));
    assert_eq!(joined, Ok(Some(first.clone())));

    let unsupported = RuntimeError::Refused(FailureCode::Unsupported.because("it cannot stop"));
    stage.agents().inject(Fault::new(Method::Cancel, Mishap::Fails(unsupported)).times(1));
    stage.at(2000).step();
    assert_eq!(stage.store().reread(&first).status(), OperationStatus::Failed);
    assert_eq!(stage.store().turn(&turn).phase(), Phase::Running);

    stage.agents().reply_to_cancels([CancelVerdict::Confirmed(vec![turn.to_ref()])]);
    let third = stage.at(60_000).cancel(&turn).operation.unwrap();
    assert_ne!(third.id, first.id);
    assert_eq!(third.result(), Some(OperationResult::Canceled));
    assert_eq!(stage.store().ending(&turn), CANCELED);
    assert_eq!(call_times(&stage, Method::Stop).len(), 0, "the new cancel has a grace of its own");
}

/// A prompt that was never sent needs no call to be canceled.
pub fn cancel_never_starts_an_agent_or_hits_a_later_turn(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    let unsent = stage.submit(&session("s"), prompt("unsent")).unwrap();

    assert_eq!(stage.cancel(&unsent).status, CancelStatus::Settled(Outcome::Canceled));
    stage.step();
    assert_eq!(stage.store().ending(&unsent), CANCELED);
    assert_eq!(call_times(&stage, Method::Start).len(), 0);
    assert_eq!(call_times(&stage, Method::Prompt).len(), 0);

    let next = stage.run("s", "next");
    let again = stage.store().without_events(|| stage.cancel(&unsent));
    assert_eq!(again.status, CancelStatus::AlreadySettled(Outcome::Canceled));
    assert_eq!(again.operation, None);
    assert_eq!(call_times(&stage, Method::Cancel).len(), 0);
    assert_eq!(stage.store().turn(&next).phase(), Phase::Running);
}

/// Its parent and its sibling go on, and may still make children.
pub fn child_cancel_covers_descendants_only(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    let root = stage.run("root", "root");
    let [left, right] = ["left", "right"].map(|task| stage.delegate(&root, task).unwrap());
    let leaf = stage.delegate(&left, "leaf").unwrap();
    stage.agents().reply_to_cancels([CancelVerdict::DeliveryUnconfirmed]);

    let cancel = stage.cancel(&left).operation.unwrap();
    let Task::Cancel(task) = &cancel.task else { panic!("{cancel:?}") };
    assert_eq!(task.targets, [leaf.to_ref(), left.to_ref()]);
    let refused = stage.delegate(&leaf, "below the leaf");
    assert!(
        refused.as_ref().is_err_and(|e| e.message.contains("parent turn cancellation started"))
    );
    assert_eq!(refusal(refused), ErrorCode::CancelStarted);
    let nephew = stage.delegate(&right, "below the right").unwrap();

    stage.agents().reply_to_cancels([]);
    stage.at(1000).step();
    assert_eq!([leaf, left].map(|turn| stage.store().ending(&turn)), [CANCELED; 2]);
    let others = [root, right, nephew].map(|turn| stage.store().turn(&turn).phase());
    assert_eq!(others, [Phase::Running; 3]);
}

/// The last pause is cut short, so that the kill comes exactly at the end of the grace.
pub fn ignored_cancel_is_killed_after_grace(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    let (turn, cancel) = ignored_cancel(&stage);

    step_seconds(&stage, 1, 10);
    stage.at(10_999).step();
    assert_eq!(call_times(&stage, Method::Cancel), [1000, 2000, 4000, 8000]);
    assert_eq!(call_times(&stage, Method::Stop).len(), 0);
    assert!(stage.agents().is_running(&turn.session));

    stage.at(11_000).step();
    assert_eq!(call_times(&stage, Method::Stop), [11_000]);
    assert!(!stage.agents().is_running(&turn.session));
    assert_eq!(stage.store().ending(&turn), CANCELED);
    assert_eq!(stage.store().reread(&cancel).result(), Some(OperationResult::Canceled));
}

/// An agent that is never seen dead is never recorded as canceled.
pub fn unconfirmable_cancel_fails_at_limit(fixture: &dyn Fixture) {
    let stage = Stage::new(fixture);
    stage.agents().inject(Fault::new(Method::Stop, Mishap::lost_link()));
    let (turn, cancel) = ignored_cancel(&stage);

    step_seconds(&stage, 1, 60);
    stage.at(60_999).step();
    assert_eq!(stage.store().turn(&turn).phase(), Phase::Running);

    stage.at(61_000).step();
    assert_eq!(call_times(&stage, Method::Stop).last(), Some(&61_000), "one last kill is tried");
    assert_eq!(stage.store().ending(&turn), UNKNOWN);
    assert_eq!(stage.store().reread(&cancel).result(), Some(OperationResult::Unconfirmed));
}

/// A running turn, and its cancel, stored at 1000, that the agent never confirms.
fn ignored_cancel(stage: &Stage<'_>) -> (TurnKey, Operation) {
    let turn = stage.run("s", "never stop");
    stage.agents().reply_to_cancels([CancelVerdict::DeliveryUnconfirmed]);
    let canceled = stage.at(1000).cancel(&turn);
    assert_eq!(canceled.status, CancelStatus::InProgress);
    (turn, canceled.operation.unwrap())
}
