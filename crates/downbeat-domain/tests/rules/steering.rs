//! Messages for a running turn.

use downbeat_conformance::terms::{allow, approval, asked, id, ms, prompt, refusal};
use downbeat_domain::{
    ErrorCode, FailureCode, Lease, MessageKind, Operation, OperationKind, PromptState, Report,
    Schedule, Scope, SteerDelivery, SteerOutcome, ToolKind, TurnKey,
};

use crate::store::{Store, capable};

/// A store whose turn is running on an agent that can be steered.
fn steerable() -> (Store, TurnKey) {
    let (store, session) = Store::idle();
    let turn = store.send(&session, "work");
    let mut info = capable();
    info.can_steer = true;
    store.deliver(&turn, info);
    (store, turn)
}

fn steer(store: &Store, turn: &TurnKey, text: &str) -> Operation {
    store.must(|tx| tx.steer(&turn.session, &prompt(text))).unwrap()
}

fn dispatched(store: &Store, turn: &TurnKey, text: &str) -> Lease {
    let lease = store.claim(&steer(store, turn, text), "worker", 100);
    assert!(store.must(|tx| tx.dispatch_steering(&lease)).is_some());
    lease
}

fn delivery(store: &Store, turn: &TurnKey, text: &str) -> Option<SteerDelivery> {
    store.ask(|read| read.steered(&turn.session, &id(text))).map(|steered| steered.delivery)
}

fn queue(store: &Store, turn: &TurnKey) -> Vec<(String, bool)> {
    let waiting = store.ask(|read| read.queue_view(&turn.session));
    waiting.into_iter().map(|prompt| (prompt.prompt, prompt.paused)).collect()
}

#[test]
fn a_message_is_recorded_once_whether_its_report_or_its_completion_comes_first() {
    let (store, turn) = steerable();
    let report =
        |lease: &Lease| Report::Steered { turn: turn.to_ref(), operation: lease.operation.clone() };
    let first = dispatched(&store, &turn, "first");
    store.accept(&turn, report(&first));
    // The agent has died since, but what it reported stands.
    store.complete(&first, SteerOutcome::Unknown).unwrap();
    let second = dispatched(&store, &turn, "second");
    store.complete(&second, SteerOutcome::Injected).unwrap();
    assert_eq!(store.report(&turn, report(&second)), Ok(false));

    assert_eq!(store.texts(&turn, MessageKind::Text), ["work", "first", "second"]);
    assert_eq!(store.texts(&turn, MessageKind::Notice), [""; 0]);
    assert_eq!(delivery(&store, &turn, "first"), Some(SteerDelivery::Injected));
}

#[test]
fn a_message_never_reaches_a_later_turn_and_goes_ahead_of_the_queue() {
    let (store, turn) = steerable();
    store.send(&turn.session, "ordinary");
    let lease = store.claim(&steer(&store, &turn, "hint"), "worker", 100);
    store.finish(&turn);
    assert_eq!(store.session(&turn.session).active_turn, None, "the queue is held for it");
    assert_eq!(store.at(2).must(|tx| tx.steer(&turn.session, &prompt("later"))), None);

    assert_eq!(store.must(|tx| tx.dispatch_steering(&lease)), None);
    assert_eq!(refusal(store.complete(&lease, SteerOutcome::Injected)), ErrorCode::SubjectState);
    store.complete(&lease, SteerOutcome::NotTaken).unwrap();
    let next = store.session(&turn.session).active_turn_key().unwrap();
    assert_eq!(store.ask(|read| read.prompt_content(&next)).text, "hint");
    assert_eq!(queue(&store, &turn), [("later".into(), false), ("ordinary".into(), false)]);
}

#[test]
fn an_agent_that_does_not_say_it_can_be_steered_is_sent_nothing() {
    let (store, session) = Store::idle();
    let turn = store.send(&session, "work");
    store.deliver(&turn, capable());
    let lease = store.claim(&steer(&store, &turn, "hint"), "worker", 100);
    assert_eq!(store.must(|tx| tx.dispatch_steering(&lease)), None);
}

#[test]
fn a_slash_command_is_the_next_prompt_since_in_a_turn_it_would_be_prose() {
    let (store, turn) = steerable();
    assert_eq!(store.must(|tx| tx.steer(&turn.session, &prompt("/compact"))), None);
    steer(&store, &turn, "/src/main.rs is the file");
    assert_eq!(queue(&store, &turn), [("/compact".into(), false)]);
}

#[test]
fn a_cancel_pauses_and_a_close_removes_a_message_that_falls_back() {
    let (store, turn) = steerable();
    let [paused, removed] = ["paused", "removed"].map(|text| dispatched(&store, &turn, text));
    store.cancel(&turn);
    store.complete(&paused, SteerOutcome::NotTaken).unwrap();
    assert_eq!(queue(&store, &turn), [("paused".into(), true)]);

    store.must(|tx| tx.close_session(&turn.session));
    store.complete(&removed, SteerOutcome::NotTaken).unwrap();
    let made = store.ask(|read| read.steered(&turn.session, &id("removed"))).unwrap().turn;
    let stored = store.ask(|read| read.find_prompt(&turn.session.turn(&made))).unwrap();
    assert_eq!(stored.state, PromptState::Removed);
}

#[test]
fn a_message_that_is_given_up_is_queued_only_if_it_was_certainly_unsent() {
    let (store, turn) = steerable();
    let sent = dispatched(&store, &turn, "sent");
    let unsent = store.claim(&steer(&store, &turn, "unsent"), "worker", 100);
    for lease in [sent, unsent] {
        store.fail(&lease, FailureCode::RuntimeUnavailable.because("no reply")).unwrap();
    }
    assert_eq!(delivery(&store, &turn, "sent"), Some(SteerDelivery::Unknown));
    assert!(store.texts(&turn, MessageKind::Notice)[0].ends_with("\nsent"));
    assert_eq!(queue(&store, &turn), [("unsent".into(), true)]);
}

#[test]
fn messages_wait_for_the_prompt_and_for_each_other_but_no_answer_waits_for_them() {
    let (store, session) = Store::idle();
    let turn = store.send(&session, "work");
    let ready = || {
        let open = store.claimable(&Scope::Store, 10);
        Vec::from_iter(Schedule::new(open, ms(1)).ready.iter().map(|it| it.subject.kind))
    };
    for text in ["first", "second"] {
        steer(&store, &turn, text);
    }
    assert_eq!(ready(), [OperationKind::DeliverPrompt]);

    store.deliver(&turn, capable());
    store.accept(&turn, asked(&turn, approval("edit", ToolKind::Edit)));
    store.answer(&turn, "edit", allow(), None).unwrap();
    assert_eq!(ready(), [OperationKind::SteerTurn, OperationKind::AnswerInteraction]);
}
