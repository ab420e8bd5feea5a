//! The steps of a cancel.

use downbeat_conformance::terms::{ended, ms, refusal, spawned, turn, workspace};
use downbeat_domain::{
    Cancel, CancelReason, CancelVerdict, DeliveryOutcome, ErrorCode, EventBody, FailureCode,
    Operation, OperationKind, OperationState, Outcome, Stopped, TargetOutcome, Task, TurnKey,
};

use crate::store::{Store, capable, sub_agent};

fn task_of(operation: &Operation) -> Cancel {
    let Task::Cancel(cancel) = &operation.task else { unreachable!("it is a cancel") };
    cancel.clone()
}

/// A store whose running turn has an agent process, and a sub-agent.
fn tree() -> (Store, TurnKey, TurnKey) {
    let ((store, root), child) = (Store::running(), sub_agent("child"));
    store.start_agent(&root.session, capable());
    store.accept(&root, spawned(&root, &child, "spawn"));
    (store, root, child)
}

#[test]
fn each_target_is_told_of_a_cancel_and_of_its_forcing() {
    let (store, root, child) = tree();
    let head = store.head();
    for force in [false, true, true] {
        store.must(|tx| tx.cancel(&root, CancelReason::UserRequested, force));
    }
    let told = store.events_after(head).into_iter().filter_map(|event| match event.body {
        EventBody::CancelRequested { forced, .. } => Some((event.session, forced)),
        _ => None,
    });
    let (root, child) = (root.session.id, child.session.id);
    assert!(told.eq([(child.clone(), false), (root.clone(), false), (child, true), (root, true)]));
}

#[test]
fn each_agent_is_asked_once_about_the_turns_that_it_still_runs() {
    let (store, root, child) = tree();
    let (sent, unsent) = (store.delegate(&root, "sent"), store.delegate(&root, "unsent"));
    store.deliver(&sent, capable());
    store.start_agent(&unsent.session, capable());
    let cancel = task_of(&store.cancel(&root));
    let survey = || {
        let mut known = cancel.clone();
        let agents = store.ask(|read| read.agents_to_stop(&workspace(), &mut known));
        let stopped: Vec<_> = known.outcomes.into_iter().map(|it| it.target).collect();
        (stopped, agents.iter().map(|agent| agent.turns()).collect::<Vec<_>>())
    };
    let [sent, unsent, child, own] = [&sent, &unsent, &child, &root].map(TurnKey::to_ref);

    let both = vec![child.clone(), own.clone()];
    assert_eq!(survey(), (vec![unsent.clone()], vec![vec![sent.clone()], both]));
    store.finish(&root);
    assert_eq!(survey(), (vec![unsent, own], vec![vec![sent], vec![child]]));
}

#[test]
fn an_absent_target_is_unknown_unless_an_earlier_request_went_unconfirmed() {
    let (store, root, _) = tree();
    let mut cancel = task_of(&store.cancel(&root));
    let agents = store.ask(|read| read.agents_to_stop(&workspace(), &mut cancel));
    let outcome_after = |verdicts: &[CancelVerdict]| {
        let mut cancel = cancel.clone();
        verdicts.iter().for_each(|verdict| cancel.apply_verdict(&agents[0], verdict));
        cancel.outcome_of(&root.to_ref())
    };
    assert_eq!(outcome_after(&[CancelVerdict::TargetAbsent]), Some(Outcome::Failed));
    let asked_twice = [CancelVerdict::DeliveryUnconfirmed, CancelVerdict::TargetAbsent];
    assert_eq!(outcome_after(&asked_twice), None);
}

#[test]
fn a_checkpoint_of_a_cancel_only_adds_what_was_learned_of_its_targets() {
    let (store, root, child) = tree();
    let operation = store.cancel(&root);
    let (lease, mut stored) = (store.claim(&operation, "worker", 100), task_of(&operation));
    stored.delivery_unconfirmed = true;
    stored.record_outcome([child.to_ref()], Outcome::Canceled);
    assert_eq!(store.checkpoint(&lease, Task::Cancel(stored.clone())), Ok(true));

    let edits: [&dyn Fn(&mut Cancel); 5] = [
        &|cancel| cancel.forced_at = Some(ms(1)),
        &|cancel| cancel.delivery_unconfirmed = false,
        &|cancel| cancel.outcomes.clear(),
        &|cancel| cancel.record_outcome([root.to_ref()], Outcome::Completed),
        &|cancel| cancel.record_outcome([turn("main", "other").to_ref()], Outcome::Canceled),
    ];
    for edit in edits {
        let mut next = stored.clone();
        edit(&mut next);
        assert_eq!(refusal(store.checkpoint(&lease, Task::Cancel(next))), ErrorCode::SubjectState);
    }
}

#[test]
fn an_agent_is_marked_for_kill_only_for_its_own_turn() {
    let (store, root, child) = tree();
    let runtime = store.session(&root.session).runtime.unwrap();
    let marks = |turn| {
        let lease = store.claim(&store.cancel(turn), "worker", 100);
        store.must(|tx| tx.mark_for_kill(&lease, &runtime))
    };
    assert_eq!([&child, &root].map(marks), [false, true]);
}

#[test]
fn a_cancel_is_due_at_once_when_its_last_target_has_settled() {
    let not_yet = || FailureCode::RuntimeUnavailable.because("not yet");
    let (store, root, child) = tree();
    let operation = store.cancel(&root);
    let due = |at| OperationState::Prepared { due: ms(at) };
    store.release(&store.claim(&operation, "worker", 100), not_yet(), 50).unwrap();
    store.at(5).finish(&child);
    assert_eq!(store.reread(&operation).state, due(50));
    store.at(7).finish(&root);
    assert_eq!(store.reread(&operation).state, due(7));

    let lease = store.at(8).claim(&operation, "worker", 100);
    assert_eq!(store.at(9).release(&lease, not_yet(), 50).unwrap().state, due(9));
}

#[test]
fn a_failed_cancel_settles_only_what_was_seen_to_stop() {
    let (store, root, child) = tree();
    let operation = store.cancel(&root);
    let (lease, mut cancel) = (store.claim(&operation, "worker", 100), task_of(&operation));
    cancel.record_outcome([child.to_ref()], Outcome::Canceled);
    store.checkpoint(&lease, Task::Cancel(cancel)).unwrap();

    store.fail(&lease, FailureCode::Unsupported.because("it cannot")).unwrap();
    assert_eq!([&child, &root].map(|it| store.ending(it)), [Some((Outcome::Canceled, None)), None]);
}

#[test]
fn a_cancel_of_a_child_names_no_root_that_it_did_not_settle() {
    for has_root_settled in [false, true] {
        let (store, root, child) = tree();
        let lease = store.claim(&store.cancel(&child), "worker", 100);
        if has_root_settled {
            store.accept(&child, ended(&child, Outcome::Canceled));
            store.finish(&root);
        }
        let stopped = vec![TargetOutcome::new(child.to_ref(), Outcome::Canceled)];
        let event = store.complete(&lease, Stopped(stopped)).unwrap().event;
        let EventBody::TurnCanceled { summary, .. } = event else { unreachable!("it is a cancel") };
        assert_eq!(summary.reconciled_root, None);
    }
}

#[test]
fn a_prompt_is_withheld_only_from_a_turn_that_has_a_cancel_or_has_ended() {
    let (store, key) = Store::idle();
    let turn = store.send(&key, "work");
    let lease = store.lease(&turn, OperationKind::DeliverPrompt);
    assert_eq!(refusal(store.complete(&lease, DeliveryOutcome::Unwanted)), ErrorCode::SubjectState);
    store.cancel(&turn);
    store.complete(&lease, DeliveryOutcome::Unwanted).unwrap();
    assert_eq!(store.ending(&turn), Some((Outcome::Canceled, None)));
}
