//! The numbers of turns, and the ways to name one.

use downbeat_conformance::terms::{prompt, refusal};
use downbeat_domain::{ErrorCode, SessionKey, TurnKey};
use serde_json::json;

use crate::store::Store;

/// A session with two settled turns, a running one and a waiting prompt.
fn session_of_four() -> (Store, SessionKey, [TurnKey; 4]) {
    let (store, key) = Store::idle();
    let [first, second] = ["first", "second"].map(|text| store.converse(&key, prompt(text), "ok"));
    let [third, waiting] = ["third", "waiting"].map(|text| store.send(&key, text));
    (store, key, [first, second, third, waiting])
}

fn numbers(store: &Store, key: &SessionKey) -> Vec<Option<u32>> {
    let turns = store.ask(|read| read.session_view(key)).turns.unwrap();
    for listed in &turns {
        assert_eq!(store.ask(|read| read.turn_view(&key.turn(&listed.id))).number, listed.number);
    }
    turns.iter().map(|turn| turn.number).collect()
}

#[test]
fn turns_count_from_one_and_a_removed_prompt_has_no_number() {
    let (store, key, [.., waiting]) = session_of_four();
    assert_eq!(numbers(&store, &key), [1, 2, 3, 4].map(Some));

    store.must(|tx| tx.remove_prompt(&waiting));
    assert_eq!(store.ask(|read| read.turn_view(&waiting)).number, None);
}

#[test]
fn turns_that_were_stored_without_a_number_are_counted() {
    let (store, key, turns) = session_of_four();
    for turn in &turns[..3] {
        let mut record = json!(store.turn(turn));
        record.as_object_mut().unwrap().remove("number").unwrap();
        let record = serde_json::from_value(record).unwrap();
        store.write_rows(&record, |rows, turn| rows.put_turn(turn)).unwrap();
    }
    assert_eq!(numbers(&store, &key), [1, 2, 3, 4].map(Some));

    store.finish(&turns[2]);
    assert_eq!(json!(store.turn(&turns[3]))["number"], 4);
    assert_eq!(numbers(&store, &key), [1, 2, 3, 4].map(Some));
}

#[test]
fn a_turn_is_named_by_its_id_a_prefix_its_number_or_last() {
    let (store, key, [first, second, third, waiting]) = session_of_four();
    let turn = |text: &str| store.try_ask(|read| read.resolve_turn(&key, text));
    assert_eq!(turn(first.id.as_str()), Ok(first.clone()));
    assert_eq!(turn(&first.id.as_str()[..6]), Ok(first));
    assert_eq!(turn("2"), Ok(second));
    assert_eq!(turn("last"), Ok(third));
    for missing in ["0", "4", "-1", "nothing", "99999999999999999999999"] {
        assert_eq!(refusal(turn(missing)), ErrorCode::NotFound, "{missing}");
    }
    for text in ["4", "last"] {
        assert_eq!(store.ask(|read| read.resolve_prompt(&key, text)), waiting);
    }
}

#[test]
fn a_prefix_of_several_ids_is_refused() {
    let (store, key) = Store::idle();
    for name in ["turn-a", "turn-b"] {
        store.finish(&key.turn(&name.parse().unwrap()));
    }
    let found = store.try_ask(|read| read.resolve_turn(&key, "turn-"));
    assert_eq!(refusal(found), ErrorCode::InvalidArgument);
}
