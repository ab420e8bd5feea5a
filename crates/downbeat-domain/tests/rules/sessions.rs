//! Queues, agent processes and the end of a session.

use std::time::Duration;

use downbeat_conformance::terms::{id, prompt, refusal, said, spawned};
use downbeat_domain::{
    AgentInfo, Context, ErrorCode, ExitCause, FailureCode, Outcome, Prompt, RuntimeId, RuntimeState,
};

use crate::store::{Store, capable, sub_agent};

const IDLE: Duration = Duration::from_millis(100);

fn crash() -> ExitCause {
    ExitCause::Exited(FailureCode::AgentExited.because("it crashed"))
}

fn state(store: &Store, runtime: &RuntimeId) -> RuntimeState {
    store.ask(|read| read.runtime(runtime)).state
}

#[test]
fn a_queue_holds_1000_prompts_and_can_be_dropped() {
    let (store, turn) = Store::running();
    let first = store.submit(&turn.session, prompt("first")).unwrap();
    let fill = store.memory.write_now(|rows| {
        (2..1000).try_for_each(|n| {
            let mut copy: Prompt = first.clone();
            (copy.turn, copy.position) = (id(&n.to_string()), n);
            rows.put_prompt(&copy)
        })
    });
    fill.unwrap();

    store.send(&turn.session, "last");
    assert_eq!(refusal(store.submit(&turn.session, prompt("more"))), ErrorCode::LimitExceeded);
    assert_eq!(store.must(|tx| tx.drop_queue(&turn.session)), 1000);
}

#[test]
fn a_session_is_removed_only_with_no_open_turn_and_no_agent() {
    let (store, turn) = Store::running();
    let remove = || store.attempt(|tx| tx.remove_session(&turn.session));
    assert_eq!(refusal(remove()), ErrorCode::SubjectState);
    store.finish(&turn);
    let runtime = store.start_agent(&turn.session, capable());
    assert_eq!(refusal(remove()), ErrorCode::SubjectState);

    let forget = || store.attempt(|tx| tx.forget_runtime(&runtime));
    assert_eq!(refusal(forget()), ErrorCode::SubjectState);
    store.must(|tx| tx.end_runtime(&runtime, &ExitCause::Stopped));
    assert_eq!((forget(), remove()), (Ok(()), Ok(())));
    assert_eq!(store.ask(|read| read.rows().session(&turn.session)), None);
}

#[test]
fn a_start_is_abandoned_only_while_its_agent_is_not_known_to_be_up() {
    for is_up in [false, true] {
        let (store, key) = Store::idle();
        let runtime = store.must(|tx| tx.register_runtime(&key, &Context::Fresh)).id;
        let ready = || store.must(|tx| tx.runtime_ready(&runtime, &capable()));
        assert!(!is_up || ready());
        store.must(|tx| tx.retire_if_starting(&runtime));
        assert_eq!(store.without_events(ready), is_up);
    }
}

#[test]
fn an_idle_agent_is_stopped_only_if_no_conversation_is_lost_with_it() {
    let retires = |can_resume, has_output, now| {
        let (store, turn) = Store::running();
        let mut info = AgentInfo::default();
        info.can_resume = can_resume;
        let runtime = store.start_agent(&turn.session, info);
        if has_output {
            store.accept(&turn, said(&turn, "answer", "Hi."));
        }
        store.at(1000).finish(&turn);
        store.at(now).must(|tx| tx.retire_if_unused(&runtime, IDLE))
    };
    assert!(retires(true, true, 1100) && retires(false, false, 1100));
    assert!(!retires(true, true, 1099) && !retires(false, true, 1100));
}

#[test]
fn an_agent_that_is_closed_or_retired_is_stopped_as_soon_as_it_is_free() {
    for is_closed in [false, true] {
        let (store, turn) = Store::running();
        let runtime = store.start_agent(&turn.session, capable());
        let retires = || store.must(|tx| tx.retire_if_unused(&runtime, IDLE));
        if is_closed {
            store.must(|tx| tx.close_session(&turn.session));
        } else {
            store.must(|tx| tx.retire(&runtime));
        }
        assert!(!retires());
        store.finish(&turn);
        assert!(retires() && state(&store, &runtime) == RuntimeState::Retiring);
        store.without_events(retires);
    }
}

#[test]
fn an_agents_death_fails_its_turn_and_interrupts_its_sub_agents() {
    let ((store, root), child) = (Store::running(), sub_agent("child"));
    let runtime = store.start_agent(&root.session, capable());
    store.accept(&root, spawned(&root, &child, "spawn"));
    store.must(|tx| tx.end_runtime(&runtime, &crash()));
    assert_eq!(store.ending(&root), Some((Outcome::Failed, Some(FailureCode::AgentExited))));
    assert_eq!(store.ending(&child), Some((Outcome::Interrupted, None)));
}

#[test]
fn an_unsent_prompt_outlives_its_agent_unless_that_was_new_and_crashed_at_once() {
    let ending = |is_new: bool, loss| {
        let (store, key) = Store::idle();
        if !is_new {
            store.start_agent(&key, capable());
        }
        let turn = store.send(&key, "work");
        let runtime = store.start_agent(&key, capable());
        store.must(|tx| tx.end_runtime(&runtime, &loss));
        assert!(!store.must(|tx| tx.settle_if_stale(&turn)), "its delivery is still open");
        store.turn(&turn).outcome()
    };
    assert_eq!(ending(true, crash()), Some(Outcome::Failed));
    assert_eq!([ending(false, crash()), ending(true, ExitCause::Vanished)], [None; 2]);
}

#[test]
fn a_turn_that_its_dead_agent_had_begun_is_stale_even_with_its_delivery_open() {
    let (store, key) = Store::idle();
    let turn = store.send(&key, "work");
    let runtime = store.start_agent(&key, capable());
    store.dispatch(&turn, &runtime);
    store.accept(&turn, said(&turn, "answer", "Hi."));
    store.must(|tx| tx.end_runtime(&runtime, &ExitCause::FoundDead));
    assert!(store.must(|tx| tx.settle_if_stale(&turn)));
    assert_eq!(store.ending(&turn), Some((Outcome::Interrupted, Some(FailureCode::AgentLost))));
}
