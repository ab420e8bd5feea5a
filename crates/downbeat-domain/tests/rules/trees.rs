//! What the end of a turn means for the turns above and below it.

use downbeat_conformance::terms::{approval, asked, deny, ended, entered, refusal, spawned};
use downbeat_domain::{ErrorCode, FailureCode, Outcome, Phase, PromptState, ToolKind, TurnResult};

use crate::store::{Store, sub_agent};

const UNKNOWN: Option<FailureCode> = Some(FailureCode::ExecutionStatusUnknown);

#[test]
fn a_failure_interrupts_sub_agents_and_cancels_delegates_at_any_depth() {
    let (store, root) = Store::running();
    let (working, finished) = (sub_agent("working"), sub_agent("finished"));
    store.accept(&root, spawned(&root, &working, "spawn"));
    store.accept(&root, spawned(&root, &finished, "spawn"));
    let delegate = store.delegate(&finished, "task");
    store.finish(&finished);

    store.accept(&root, ended(&root, FailureCode::AgentError.because("overloaded")));
    assert_eq!(store.ending(&working), Some((Outcome::Interrupted, None)));
    assert_eq!(store.turn(&delegate).cancels.len(), 1);
    let late = store.report(&root, spawned(&root, &sub_agent("late"), "spawn"));
    assert_eq!(refusal(late), ErrorCode::SubjectState);

    store.accept(&delegate, ended(&delegate, Outcome::Canceled));
    assert_eq!(store.ending(&finished), Some((Outcome::Completed, None)));
    assert_eq!(store.ending(&root), Some((Outcome::Failed, Some(FailureCode::AgentError))));
}

#[test]
fn giving_up_after_a_denial_cancels_no_delegate() {
    let (store, root) = Store::running();
    let delegate = store.delegate(&root, "task");
    store.accept(&root, asked(&root, approval("edit", ToolKind::Edit)));
    store.answer(&root, "edit", deny(None), None).unwrap();
    store.accept(&root, ended(&root, Outcome::Canceled));
    assert!(store.turn(&root).has_ended() && store.turn(&delegate).cancels.is_empty());
}

#[test]
fn a_turn_with_open_children_does_not_start_settling() {
    let (store, root) = Store::running();
    store.delegate(&root, "task");
    assert_eq!(store.report(&root, entered(&root, Phase::Settling)), Ok(false));
}

#[test]
fn a_completed_turn_that_waits_for_a_child_can_be_canceled_and_can_gain_another() {
    let (store, root) = Store::running();
    let (first, second) = (sub_agent("first"), sub_agent("second"));
    store.accept(&root, spawned(&root, &first, "spawn"));
    store.finish(&root);
    store.accept(&root, spawned(&root, &second, "spawn"));
    assert!(store.ask(|read| read.turn_view(&root)).held);

    store.cancel(&root);
    store.finish(&first);
    store.finish(&second);
    assert_eq!(store.ending(&root), Some((Outcome::Canceled, None)));
}

#[test]
fn a_cancel_vouches_neither_for_a_lost_agent_nor_for_its_sub_agents() {
    let (store, root) = Store::running();
    let child = sub_agent("child");
    store.accept(&root, spawned(&root, &child, "spawn"));
    let delegate = store.delegate(&child, "task");
    store.cancel(&root);

    store.accept(&root, ended(&root, TurnResult::unknown("no reply")));
    store.accept(&delegate, ended(&delegate, Outcome::Canceled));
    assert_eq!(store.ending(&child), Some((Outcome::Interrupted, UNKNOWN)));
    assert_eq!(store.ending(&root), Some((Outcome::Failed, UNKNOWN)));
}

#[test]
fn a_childs_queue_is_dropped_when_the_turn_above_is_canceled() {
    let (store, root) = Store::running();
    let delegate = store.delegate(&root, "task");
    let queued = store.send(&delegate.session, "more");
    store.cancel(&root);
    store.finish(&delegate);
    assert_eq!(store.ask(|read| read.rows().prompt(&queued)).unwrap().state, PromptState::Removed);
}
