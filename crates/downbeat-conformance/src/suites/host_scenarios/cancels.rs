//! Cancels: joining, reach and escalation.

use downbeat_domain::{
    CancelReason, CancelVerdict, ErrorCode, FailureCode, Operation, OperationResult,
    OperationStatus, Outcome, Phase, Task, TurnKey,
};
use downbeat_host::CancelStatus;
use downbeat_ports::RuntimeError;

use super::{CANCELED, UNKNOWN, call_times, step_seconds};
use crate::terms::{prompt, refusal, session};
use crate::{Fault, FaultEffect, Fixture, Harness, Method};

/// A cancel that fails leaves the turn running.
pub fn repeated_cancel_joins_and_failed_cancel_restarts(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let (turn, first) = ignored_cancel(&harness);

    let other_reason = CancelReason::SessionClosed;
    let joined = harness.store().write(&turn, move |tx, turn| tx.cancel(turn, other_reason, false));
    assert_eq!(joined, Ok(Some(first.clone())));

    let unsupported = RuntimeError::Refused(FailureCode::Unsupported.because("it cannot stop"));
    harness.agents().inject(Fault::new(Method::Cancel, FaultEffect::Fails(unsupported)).times(1));
    harness.at(2000).step();
    assert_eq!(harness.store().reread(&first).status(), OperationStatus::Failed);
    assert_eq!(harness.store().turn(&turn).phase(), Phase::Running);

    harness.agents().reply_to_cancels([CancelVerdict::Confirmed(vec![turn.to_ref()])]);
    let third = harness.at(60_000).cancel(&turn).operation.unwrap();
    assert_ne!(third.id, first.id);
    assert_eq!(third.result(), Some(OperationResult::Canceled));
    assert_eq!(harness.store().ending(&turn), CANCELED);
    assert_eq!(
        call_times(&harness, Method::Stop).len(),
        0,
        "the new cancel has a grace of its own"
    );
}

/// A prompt that was never sent needs no call to be canceled.
pub fn cancel_never_starts_an_agent_or_hits_a_later_turn(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let unsent = harness.submit(&session("s"), prompt("unsent")).unwrap();

    assert_eq!(harness.cancel(&unsent).status, CancelStatus::Settled(Outcome::Canceled));
    harness.step();
    assert_eq!(harness.store().ending(&unsent), CANCELED);
    assert_eq!(call_times(&harness, Method::Start).len(), 0);
    assert_eq!(call_times(&harness, Method::Prompt).len(), 0);

    let next = harness.run("s", "next");
    let again = harness.store().without_events(|| harness.cancel(&unsent));
    assert_eq!(again.status, CancelStatus::AlreadySettled(Outcome::Canceled));
    assert_eq!(again.operation, None);
    assert_eq!(call_times(&harness, Method::Cancel).len(), 0);
    assert_eq!(harness.store().turn(&next).phase(), Phase::Running);
}

/// Its parent and its sibling go on, and may still make children.
pub fn child_cancel_covers_descendants_only(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let root = harness.run("root", "root");
    let [left, right] = ["left", "right"].map(|task| harness.delegate(&root, task).unwrap());
    let leaf = harness.delegate(&left, "leaf").unwrap();
    harness.agents().reply_to_cancels([CancelVerdict::DeliveryUnconfirmed]);

    let cancel = harness.cancel(&left).operation.unwrap();
    let Task::Cancel(task) = &cancel.task else { panic!("{cancel:?}") };
    assert_eq!(task.targets, [leaf.to_ref(), left.to_ref()]);
    let refused = harness.delegate(&leaf, "below the leaf");
    assert!(
        refused.as_ref().is_err_and(|e| e.message.contains("parent turn cancellation started"))
    );
    assert_eq!(refusal(refused), ErrorCode::CancelStarted);
    let nephew = harness.delegate(&right, "below the right").unwrap();

    harness.agents().reply_to_cancels([]);
    harness.at(1000).step();
    assert_eq!([leaf, left].map(|turn| harness.store().ending(&turn)), [CANCELED; 2]);
    let others = [root, right, nephew].map(|turn| harness.store().turn(&turn).phase());
    assert_eq!(others, [Phase::Running; 3]);
}

/// The last pause is cut short, so that the kill comes exactly at the end of the grace.
pub fn ignored_cancel_is_killed_after_grace(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    let (turn, cancel) = ignored_cancel(&harness);

    step_seconds(&harness, 1, 10);
    harness.at(10_999).step();
    assert_eq!(call_times(&harness, Method::Cancel), [1000, 2000, 4000, 8000]);
    assert_eq!(call_times(&harness, Method::Stop).len(), 0);
    assert!(harness.agents().is_running(&turn.session));

    harness.at(11_000).step();
    assert_eq!(call_times(&harness, Method::Stop), [11_000]);
    assert!(!harness.agents().is_running(&turn.session));
    assert_eq!(harness.store().ending(&turn), CANCELED);
    assert_eq!(harness.store().reread(&cancel).result(), Some(OperationResult::Canceled));
}

/// An agent that is never seen dead is never recorded as canceled.
pub fn unconfirmable_cancel_fails_at_limit(fixture: &dyn Fixture) {
    let harness = Harness::new(fixture);
    harness.agents().inject(Fault::new(Method::Stop, FaultEffect::lost_link()));
    let (turn, cancel) = ignored_cancel(&harness);

    step_seconds(&harness, 1, 60);
    harness.at(60_999).step();
    assert_eq!(harness.store().turn(&turn).phase(), Phase::Running);

    harness.at(61_000).step();
    assert_eq!(call_times(&harness, Method::Stop).last(), Some(&61_000), "one last kill is tried");
    assert_eq!(harness.store().ending(&turn), UNKNOWN);
    assert_eq!(harness.store().reread(&cancel).result(), Some(OperationResult::Unconfirmed));
}

/// A running turn, and its cancel, stored at 1000, that the agent never confirms.
fn ignored_cancel(harness: &Harness<'_>) -> (TurnKey, Operation) {
    let turn = harness.run("s", "never stop");
    harness.agents().reply_to_cancels([CancelVerdict::DeliveryUnconfirmed]);
    let canceled = harness.at(1000).cancel(&turn);
    assert_eq!(canceled.status, CancelStatus::InProgress);
    (turn, canceled.operation.unwrap())
}
