//! Deliveries, plan decisions, leases and the rows that hold them.

use std::time::Duration;

use downbeat_conformance::terms::{id, ms, prompt, refusal};
use downbeat_domain::{
    ErrorCode, FailureCode, Operation, OperationKind, OperationRow, Outcome, PlanApproved,
    PlanDecision, Policy, PromptDelivery, Supervision, Task, Timing, TurnKey,
};

use crate::store::{Store, capable};

/// A store with a turn whose prompt is yet to be delivered, by the operation.
fn submitted() -> (Store, TurnKey, Operation) {
    let (store, key) = Store::idle();
    let turn = store.send(&key, "work");
    let delivery = store.operation_on(&turn, OperationKind::DeliverPrompt, None);
    (store, turn, delivery)
}

#[test]
fn a_subject_has_one_operation_and_a_lease_ends_in_the_future() {
    let (store, turn, delivery) = submitted();
    assert_eq!(
        refusal(store.prepare(&turn, "rival", PromptDelivery::default())),
        ErrorCode::Conflict
    );
    assert_eq!(refusal(store.at(5).try_claim(&delivery, "w", 5)), ErrorCode::InvalidArgument);
}

#[test]
fn a_checkpoint_cannot_take_a_dispatch_back() {
    let (store, turn, delivery) = submitted();
    let (lease, _) = store.dispatch(&turn, &store.start_agent(&turn.session, capable()));
    assert_eq!(store.checkpoint(&lease, store.reread(&delivery).task), Ok(false));
    let unsent = Task::Deliver(PromptDelivery::default());
    assert_eq!(refusal(store.checkpoint(&lease, unsent)), ErrorCode::SubjectState);
}

#[test]
fn a_dispatched_prompt_that_fails_is_unknown_unless_it_was_refused() {
    use FailureCode::{ExecutionStatusUnknown, PromptRefused, RuntimeUnavailable};
    for (error, recorded) in
        [(PromptRefused, PromptRefused), (RuntimeUnavailable, ExecutionStatusUnknown)]
    {
        let (store, turn, _) = submitted();
        let (lease, _) = store.dispatch(&turn, &store.start_agent(&turn.session, capable()));
        store.fail(&lease, error.because("no")).unwrap();
        assert_eq!(store.ending(&turn), Some((Outcome::Failed, Some(recorded))));
    }
}

#[test]
fn a_store_that_fails_during_the_requeue_fails_the_start_up() {
    let (store, _, delivery) = submitted();
    store.claim(&delivery, "worker", 100);
    store.memory.fail_appends(|_| true);
    assert_eq!(refusal(store.attempt(|tx| tx.requeue())), ErrorCode::StoreUnavailable);
}

#[test]
fn an_operation_is_retried_up_to_its_deadline_and_quarantined_past_the_cap() {
    let (timing, (_, _, mut operation)) = (Timing::default(), submitted());
    operation.attempt = 1;
    let deadline = operation.created_at + timing.deadline;
    let retries = |now| timing.retry_at(&operation, ms(1), now).is_some();
    assert!(retries(deadline) && !retries(deadline + Duration::from_millis(1)));

    let verdicts = [timing.attempt_cap, timing.attempt_cap + 1].map(|attempt| {
        operation.attempt = attempt;
        timing.quarantine(&operation).map(|failure| failure.code)
    });
    assert_eq!(verdicts, [None, Some(FailureCode::Quarantined)]);
}

#[test]
fn a_row_whose_parts_disagree_is_unreadable_and_keeps_its_payload() {
    let (_, _, operation) = submitted();
    let row = OperationRow::try_from(&operation).unwrap();
    assert_eq!(Operation::from(row.clone()), operation);

    let damages: [fn(&mut OperationRow); 3] = [
        |row| row.open = false,
        |row| row.progress.clear(),
        |row| row.subject.kind = OperationKind::CancelTurn,
    ];
    for damage in damages {
        let mut damaged = row.clone();
        damage(&mut damaged);
        let read = Operation::from(damaged.clone());
        assert_eq!(read.is_open(), damaged.open);
        assert_eq!(read.task, Task::Unreadable(row.payload.clone()));
    }
}

#[test]
fn only_the_plan_of_the_latest_turn_is_approved_and_only_plan_mode_is_left() {
    let (store, key) = Store::idle();
    let converse_in = |mode: &str| {
        let mut submission = prompt(mode);
        (submission.mode, submission.policy) = (Some(mode.to_owned()), Some(Policy::All));
        store.converse(&key, submission, "Done.")
    };
    let approve = |turn| store.prepare(turn, "approval", PlanDecision::new(id("key")));
    let settings = |turn| {
        let settings = store.ask(|read| read.settings_to_implement(turn));
        (settings.mode, settings.supervision)
    };

    let (stale, acting) = (converse_in("plan"), converse_in("edit"));
    assert_eq!(settings(&acting), (Some("edit".to_owned()), Supervision::Unattended));
    assert_eq!([&stale, &acting].map(|it| refusal(approve(it))), [ErrorCode::SubjectState; 2]);
    let latest = converse_in("architect");
    assert_eq!(settings(&latest), (Some("edit".to_owned()), Supervision::Unattended));
    assert!(approve(&latest).unwrap().created);
}

#[test]
fn a_failed_operation_says_why_also_in_a_row_that_has_no_last_error() {
    let (store, _, delivery) = submitted();
    let error = FailureCode::AgentNotFound.because("it is not installed");
    store.fail(&store.claim(&delivery, "worker", 100), error.clone()).unwrap();
    let failed = store.reread(&delivery);
    assert_eq!((failed.failure(), &failed.last_error), (Some(&error), &Some(error.clone())));

    let mut older = failed.clone();
    older.last_error = None;
    assert_eq!(Operation::from(OperationRow::try_from(&older).unwrap()), failed);
}

#[test]
fn a_completion_of_another_kind_and_a_task_about_a_turn_without_one_are_refused() {
    let (store, turn, delivery) = submitted();
    let lease = store.claim(&delivery, "worker", 100);
    assert_eq!(refusal(store.complete(&lease, PlanApproved)), ErrorCode::SubjectState);
    let task = PromptDelivery::default();
    let prepared = store.attempt(|tx| tx.prepare_for_session(&turn.session, None, task));
    assert_eq!(refusal(prepared), ErrorCode::InvalidArgument);
}
