//! Which of the agent's conversations a session resumes, forks, rewinds to or imports.

use downbeat_conformance::terms::{collaboration, prompt, session, update};
use downbeat_domain::{
    Agent, CollaborationKind, ConversationStart, DeliveryOutcome, ExitCause, FailureCode,
    ForkPoint, ImportedConversation, ImportedTurn, MessageKind, NewSession, Outcome, Report,
    SessionKey, TurnKey, TurnOrigin,
};

use crate::store::{Store, capable};

fn start_for(store: &Store, turn: &TurnKey) -> ConversationStart {
    store.ask(|store| store.conversation_for(turn, None)).unwrap()
}

/// A whole turn, which the agent can fork at as the message `text`.
fn converse(store: &Store, key: &SessionKey, text: &str) -> (TurnKey, ConversationStart) {
    let turn = store.converse(key, prompt(text), "ok");
    let point = ForkPoint::new("conversation", text);
    store.accept(&turn, Report::ForkPoint { turn: turn.to_ref(), point: point.clone() });
    (turn, ConversationStart::ForkAt(point))
}

fn fork(store: &Store, key: &SessionKey, through: Option<&TurnKey>, text: &str) -> TurnKey {
    let mut request = collaboration(CollaborationKind::Fork, key, text);
    request.through = through.map(|turn| turn.id.clone());
    store.collaborate(request).unwrap().target_turn_key().unwrap()
}

fn preamble(store: &Store, turn: &TurnKey) -> String {
    let dispatched = store.deliver(turn, capable());
    store.ask(|store| store.preamble(turn, &dispatched)).unwrap()
}

#[test]
fn a_cleared_conversation_stays_cleared_even_if_its_delivery_is_recorded_later() {
    let (store, main) = Store::idle();
    store.converse(&main, prompt("secret"), "ok");
    let clear = store.send(&main, "clear");
    let (lease, _) = store.dispatch(&clear, &store.start_agent(&main, capable()));
    let context = "blank".to_owned();
    store.accept(
        &clear,
        Report::ConversationChanged { turn: clear.to_ref(), context, is_cleared: true },
    );
    store.complete(&lease, DeliveryOutcome::Delivered).unwrap();
    store.finish(&clear);
    let after = store.converse(&main, prompt("after"), "ok");
    assert_eq!(start_for(&store, &after), ConversationStart::Resume("blank".to_owned()));

    let handoff = store.collaborate(collaboration(CollaborationKind::Handoff, &main, "on"));
    let seed = preamble(&store, &handoff.unwrap().target_turn_key().unwrap());
    assert!(seed.contains("after") && !seed.contains("secret"), "{seed}");
}

#[test]
fn a_fork_is_cut_at_its_turn_when_the_source_has_gone_further() {
    let (store, main) = Store::idle();
    let (first, at_first) = converse(&store, &main, "one");
    let (_, at_second) = converse(&store, &main, "two");
    let early = fork(&store, &main, Some(&first), "early");
    let latest = fork(&store, &main, None, "latest");
    assert_eq!(start_for(&store, &early), at_first);
    assert_eq!(start_for(&store, &latest), ConversationStart::Fork("conversation".to_owned()));

    converse(&store, &main, "three");
    assert_eq!(start_for(&store, &latest), at_second);

    let refusal = FailureCode::ContextLost.because("no such message");
    let fallback = store.ask(|store| store.conversation_for(&early, Some(&refusal)));
    assert_eq!(fallback, Ok(ConversationStart::Fresh));
    let seed = preamble(&store, &early);
    assert!(seed.contains("one") && !seed.contains("two"), "{seed}");
}

#[test]
fn a_rewind_retires_the_agent_and_has_the_transcript_to_fall_back_on() {
    let (store, main) = Store::idle();
    let (first, at_first) = converse(&store, &main, "one");
    converse(&store, &main, "two");
    let runtime = store.start_agent(&main, capable());
    store.must(|tx| tx.rewind_conversation(&main, Some(&first.id)));
    assert!(!store.must(|tx| tx.runtime_ready(&runtime, &capable())));
    store.must(|tx| tx.end_runtime(&runtime, &ExitCause::Stopped));

    let next = store.send(&main, "next");
    assert_eq!(start_for(&store, &next), at_first);
    assert!(preamble(&store, &next).contains("one"));
    assert!(store.attempt(|tx| tx.rewind_conversation(&main, None)).is_err());
}

#[test]
fn an_import_is_stored_whole_and_once() {
    let store = Store::new();
    let mut answered = ImportedTurn::default();
    answered.prompt = "hello".to_owned();
    let unanswered = answered.clone();
    answered.messages.push(update("answer", MessageKind::Text).appending("hi"));
    let mut conversation = ImportedConversation::default();
    (conversation.info, conversation.turns) = (capable(), vec![answered, unanswered]);
    let import = |name| {
        let new = NewSession::new(session(name), Agent::named("agent"), "/project");
        store.must(|tx| tx.import(&new, &conversation)).key()
    };
    assert_eq!([import("one"), import("one"), import("two")], ["one"; 3].map(session));

    let turns = store.ask(|store| store.session_view(&session("one"))).turns.unwrap();
    let turns = Vec::from_iter(turns.iter().map(|it| (it.origin, &*it.text, it.outcome.unwrap())));
    let origin = TurnOrigin::Import;
    assert_eq!(turns, [(origin, "hi", Outcome::Completed), (origin, "", Outcome::Interrupted)]);
    let next = store.send(&session("one"), "next");
    assert_eq!(start_for(&store, &next), ConversationStart::Resume("conversation".to_owned()));
}
