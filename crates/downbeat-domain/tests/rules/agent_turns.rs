//! Turns that an agent begins by itself.

use std::time::Duration;

use downbeat_conformance::terms::{approval, asked, ended, prompt, said, turn};
use downbeat_domain::{
    Action, CancelReason, Effect, FailureCode, Outcome, Policy, Report, Rule, RuntimeState,
    ToolKind, TurnKey, TurnOrigin,
};

use crate::store::{Store, capable};

fn wake(store: &Store) -> TurnKey {
    let own = turn("main", "own");
    store.accept(&own, Report::AgentTurnStarted { turn: own.to_ref(), reason: String::new() });
    own
}

#[test]
fn it_has_the_sessions_policy_and_the_last_prompts_rules() {
    let (store, main) = Store::idle();
    let mut first = prompt("first");
    let no_edits = Rule::new(Effect::Deny, Some(ToolKind::Edit), None, None).unwrap();
    (first.policy, first.rules) = (Some(Policy::All), vec![no_edits]);
    store.converse(&main, first, "done");

    let own = wake(&store);
    store.accept(&own, asked(&own, approval("read", ToolKind::Read)));
    store.accept(&own, asked(&own, approval("edit", ToolKind::Edit)));
    let interactions = store.ask(|store| store.interactions_of(&main));
    let actions = Vec::from_iter(interactions.iter().map(|it| it.answer.as_ref()?.action));
    assert_eq!(actions, [Some(Action::Approve), Some(Action::Deny)]);
    assert_eq!(store.ask(|store| store.turn_view(&own)).origin, TurnOrigin::Agent);
}

#[test]
fn the_last_prompts_rules_hold_through_any_number_of_them() {
    let (store, main) = Store::idle();
    let mut first = prompt("first");
    first.rules = vec![Rule::new(Effect::Deny, Some(ToolKind::Edit), None, None).unwrap()];
    store.converse(&main, first, "done");

    for name in ["one", "two", "three"] {
        let own = turn("main", name);
        store.accept(&own, Report::AgentTurnStarted { turn: own.to_ref(), reason: String::new() });
        store.accept(&own, asked(&own, approval("edit", ToolKind::Edit)));
        store.finish(&own);
    }
    let interactions = store.ask(|store| store.interactions_of(&main));
    let actions = Vec::from_iter(interactions.iter().map(|it| it.answer.as_ref()?.action));
    assert_eq!(actions, [Some(Action::Deny); 3]);
}

#[test]
fn beside_an_open_turn_it_is_a_child_of_that_turn() {
    let (store, main) = Store::idle();
    store.converse(&main, prompt("first"), "done");
    let second = store.send(&main, "second");
    let own = wake(&store);
    store.accept(&own, said(&own, "text", "woke"));

    let child = store.ask(|store| store.children(&main))[0].active_turn_key().unwrap();
    let view = store.ask(|store| store.turn_view(&child));
    assert_eq!((view.origin, view.text.as_str()), (TurnOrigin::Agent, "woke"));
    assert!(!store.ask(|store| store.turn(&second)).taken);

    // The agent is still at work, so a failure above must stop it rather than write it off.
    let lease = store.lease(&second, downbeat_domain::OperationKind::DeliverPrompt);
    store.must(|tx| tx.fail(&lease, &FailureCode::InvalidSetting.because("no such model")));
    assert!(store.ask(|store| store.turn_view(&child)).stopping);
    store.finish(&own);
    assert_eq!(store.ask(|store| store.turn(&second)).outcome(), Some(Outcome::Failed));
}

#[test]
fn an_agent_whose_own_work_has_an_unknown_fate_gets_no_further_prompt() {
    let (store, main) = Store::idle();
    store.converse(&main, prompt("first"), "done");
    store.send(&main, "second");
    let own = wake(&store);

    let unknown = FailureCode::ExecutionStatusUnknown.because("it was not seen to stop");
    store.accept(&own, ended(&own, unknown));

    let runtime = store.ask(|store| store.find_runtime(&store.session(&main)?.runtime.unwrap()));
    assert_eq!(runtime.unwrap().state, RuntimeState::Retiring);
}

#[test]
fn it_is_refused_below_a_cancel_and_canceled_after_one_or_in_a_closed_session() {
    let (store, running) = Store::running();
    store.must(|tx| tx.cancel(&running, CancelReason::UserRequested, false));
    let report =
        Report::AgentTurnStarted { turn: turn("main", "own").to_ref(), reason: String::new() };
    assert!(store.attempt(|tx| tx.apply_report(&running.session, &report)).is_err());
    store.finish(&running);
    let own = wake(&store);
    assert!(store.ask(|store| store.turn_view(&own)).stopping);

    let (store, main) = Store::idle();
    store.must(|tx| tx.close_session(&main));
    let own = wake(&store);
    assert!(store.ask(|store| store.turn_view(&own)).stopping);
}

#[test]
fn neither_it_nor_background_work_is_idle() {
    let (store, main) = Store::idle();
    let first = store.converse(&main, prompt("first"), "done");
    let runtime = store.start_agent(&main, capable());
    let retires = || store.must(|tx| tx.retire_if_unused(&runtime, Duration::ZERO));

    store.accept(&first, Report::BackgroundWork { is_running: true });
    assert!(!retires());
    store.accept(&first, Report::BackgroundWork { is_running: false });
    let own = wake(&store);
    assert!(!retires());
    store.finish(&own);
    assert!(retires());
}
