//! The transcript that seeds an agent which was not there.

use downbeat_conformance::terms::{
    collaboration, ended, entered, prompt, said, turn, update, wrote,
};
use downbeat_domain::{
    CollaborationKind, MessageKind, Outcome, Phase, PlanEntry, PlanEntryStatus, SessionKey,
    ToolCall,
};

use crate::store::{Store, capable};

const LEFT_OUT: &str = "[Earlier messages are left out, because the transcript is too long.]\n\n";

/// What a handoff from `source` is seeded with.
fn seed(store: &Store, source: &SessionKey) -> String {
    let handoff = collaboration(CollaborationKind::Handoff, source, "Take over.");
    store.collaborate(handoff).unwrap().seed.unwrap()
}

#[test]
fn a_seed_tells_what_was_said_and_done_and_how_each_turn_ended() {
    let (store, key) = Store::idle();
    store.converse(&key, prompt("Hello."), "Hi.");
    let failed = store.send(&key, "Build it.");
    let mut tool = ToolCall::default();
    tool.command = Some("make".to_owned());
    let step = PlanEntry::new("Compile".to_owned(), PlanEntryStatus::Pending);
    for message in [
        update("idea", MessageKind::Thought).appending("Private."),
        update("plan", MessageKind::Plan).with_plan(vec![step]),
        update("tool", MessageKind::ToolCall).with_tool(tool).appending("x".repeat(1001)),
    ] {
        store.accept(&failed, wrote(&failed, message));
    }
    store.accept(&failed, ended(&failed, Outcome::Failed));
    store.send(&key, "Again.");

    let expected = format!(
        "User: Hello.\n\nAssistant: Hi.\n\nUser: Build it.\n\nPlan: - (pending) Compile\n\n\
         Tool call (aborted) make: {}\n[The rest of this is left out.]\n\n\
         [That turn ended: failed.]\n\nUser: Again.\n\n[That turn was still running.]\n\n",
        "x".repeat(1000)
    );
    assert_eq!(seed(&store, &key), expected);
}

#[test]
fn a_seed_is_handed_on_and_is_read_before_the_first_prompt_only() {
    let (store, key) = Store::idle();
    store.converse(&key, prompt("Hello."), "Hi.");
    let made = store.collaborate(collaboration(CollaborationKind::Handoff, &key, "Go on."));
    let first = made.unwrap().target_turn_key().unwrap();
    let preamble = |turn| {
        let dispatched = store.deliver(turn, capable());
        store.finish(turn);
        store.ask(|read| read.preamble(turn, &dispatched))
    };

    let told = preamble(&first).unwrap();
    assert!(
        told.ends_with("<transcript>\nUser: Hello.\n\nAssistant: Hi.\n\n</transcript>"),
        "{told}"
    );
    let second = store.send(&first.session, "More.");
    assert_eq!(preamble(&second), None);
    assert_eq!(
        seed(&store, &first.session),
        "User: Hello.\n\nAssistant: Hi.\n\nUser: Go on.\n\nUser: More.\n\n"
    );
}

#[test]
fn a_seed_fills_its_limit_exactly_and_then_the_oldest_part_gives_way() {
    const FRAME: usize = "Assistant: \n\n".len();
    const RUNNING: &str = "[That turn was still running.]\n\n";
    let seed_with = |extra: usize| {
        let (store, turn) = (Store::new(), turn("main", "turn"));
        store.create(&turn.session);
        store.accept(&turn, entered(&turn, Phase::Running));
        let oldest = 200_000 - LEFT_OUT.len() - RUNNING.len() - 4 * FRAME - 3 * 50_000 + extra;
        for (name, size) in [("a", oldest), ("b", 50_000), ("c", 50_000), ("d", 50_000)] {
            store.accept(&turn, said(&turn, name, &name.repeat(size)));
        }
        seed(&store, &turn.session)
    };

    let whole = seed_with(0);
    assert!(whole.starts_with("Assistant: aaa") && whole.len() == 200_000 - LEFT_OUT.len());
    let cut = seed_with(1);
    assert!(cut.starts_with(&format!("{LEFT_OUT}Assistant: bbb")) && cut.ends_with(RUNNING));
}

#[test]
fn one_long_message_takes_no_more_than_a_quarter_of_a_seed() {
    let (store, turn) = Store::running();
    store.accept(&turn, said(&turn, "long", &"x".repeat(50_001)));
    let start = format!("Assistant: {}\n[The rest of this is left out.]", "x".repeat(50_000));
    assert!(seed(&store, &turn.session).starts_with(&start));
}
