//! Messages, their text, and the log that holds it.

use downbeat_domain::{
    Cursor, EventBody, MessageKind, MessageStatus, Outcome, Phase, Report, Scope, SessionKey,
    TurnKey, limits,
};

use super::records::{assert_pages, assert_scopes, four_scopes};
use super::{ids, in_other_workspace};
use crate::suites::{prepare_answer, retry_later};
use crate::terms::{
    asked, ended, entered, id, ms, question, said, session, turn, update, workspace, wrote,
};
use crate::{Fixture, TestStore};

/// A message that is closed later keeps its position.
pub fn messages_are_paged_by_session_and_turn(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let (first, second, other) = (turn("s", "first"), turn("s", "second"), turn("other", "second"));
    store.create_running(&other);
    store.accept(&other, said(&other, "a", "elsewhere"));
    store.create_running(&first);
    store.accept(&first, said(&first, "early", "1"));
    store.accept(&first, ended(&first, Outcome::Completed));
    store.accept(&second, entered(&second, Phase::Running));
    ["c", "a", "b"].iter().for_each(|name| store.accept(&second, said(&second, name, "2")));
    say_whole(&store, &second, "c", "");

    assert_eq!(
        ids(&store.messages(&session("s")), |view| &view.message.id),
        ["early", "c", "a", "b"]
    );
    assert_pages(["c", "a", "b"], |page| {
        let found = store.read(&second, move |read, turn| {
            read.rows().messages(&turn.session, Some(&turn.id), &page)
        });
        ids(&found, |message| &message.id)
    });
    let open =
        |turn| ids(&store.read(turn, |read, turn| read.rows().open_messages(turn)), |m| &m.id);
    assert_eq!(open(&second), ["a", "b"]);
    assert!(open(&first).is_empty());
    let one = |key| store.read(&key, |read, key| read.rows().message(key, &id("c")));
    assert_eq!(one(session("s")).unwrap().status, MessageStatus::Completed);
    assert_eq!(one(session("other")), None);
}

/// NUL, whitespace and non-ASCII text come back as they went in, also from the log.
pub fn message_text_is_its_chunks_byte_for_byte(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let (turn, twin) = (turn("s", "t"), in_other_workspace("s").turn(&id("t")));
    let chunks =
        ["\0", " ", "a\0b", "\r\n", "日本語 🎉", "'\"\\u0000%", "\u{feff}e\u{301}", "0012", "null"];
    [&turn, &twin].into_iter().for_each(|turn| store.create_running(turn));
    for chunk in chunks {
        store.accept(&turn, said(&turn, "answer", chunk));
        store.accept(&turn, said(&turn, "another", "x"));
        store.accept(&twin, said(&twin, "answer", "y"));
    }
    let text = |name: &'static str, enough| {
        store.read(&turn.session, move |read, key| read.rows().message_text(key, &id(name), enough))
    };

    let whole = chunks.concat();
    assert_eq!(text("answer", usize::MAX), whole);
    assert_eq!(text("missing", usize::MAX), "");
    for enough in 0..whole.len() {
        let start = text("answer", enough);
        assert!(start.len() > enough && whole.starts_with(&start), "{start:?} for {enough}");
    }
    let mut events = store.events_after(Cursor(0));
    events.retain(|event| event.workspace == workspace());
    let logged = events.iter().filter_map(|event| event.body.chunk());
    let logged: Vec<_> = logged.filter(|c| c.message == id("answer")).map(|c| &c.text).collect();
    assert_eq!(logged, chunks);
}

/// Case plays no part, and nothing in a query is an operator.
pub fn search_needs_every_word_and_takes_any_query(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let (turn, twin) = (turn("s", "t"), in_other_workspace("s").turn(&id("t")));
    [&turn, &twin].into_iter().for_each(|turn| store.create_running(turn));
    say_whole(&store, &turn, "older", "The quick brown fox.");
    say_whole(&store, &turn, "newer", "A FOX,\0and a Straße in Москва");
    say_whole(&store, &twin, "twin", "quick fox");
    store.accept(&turn, said(&turn, "unindexed", "fox"));
    let search = |query: &'static str, limit| {
        let found = store.read(&workspace(), move |read, ws| read.rows().search(ws, query, limit));
        ids(&found, |message| &message.id)
    };

    assert_eq!(search("fox", 10), ["newer", "older"]);
    assert_eq!(search("fox", 1), ["newer"]);
    for query in ["fox quick", "  QUICK ", "\"quick", "quick)", "-quick"] {
        assert_eq!(search(query, 10), ["older"], "{query:?}");
    }
    for query in ["москва", "straße", "AND"] {
        assert_eq!(search(query, 10), ["newer"], "{query:?}");
    }
    for query in ["fox wolf", "quick OR wolf", "", " ", "*", "\"", "\0", "body:fox", "NEAR(", "%"] {
        assert!(search(query, 10).is_empty(), "{query:?}");
    }

    store.accept(&turn, said(&turn, "newer", " with a wolf"));
    assert_eq!(search("fox wolf", 10), ["newer"]);
    assert_eq!(search("fox", 10), ["newer", "older"], "indexing again leaves one entry");
}

/// The last event of a session is the one with the highest cursor, whatever its time.
pub fn events_are_read_by_scope_after_a_cursor(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    assert_eq!(store.head(), Cursor(0));
    let turns = four_scopes(&store);
    store.at(90).accept(&turns[1], said(&turns[1], "answer", "hello"));
    let start = store.head();
    turns.iter().for_each(|turn| store.at(50).accept(turn, entered(turn, Phase::Waiting)));
    let read = |scope, after, limit| {
        store.read(&scope, move |read, scope| read.rows().events(scope, after, limit))
    };

    assert_scopes(&turns, |scope| {
        let events = read(scope, start, usize::MAX);
        events.iter().map(|event| event.session_key().turn(event.turn.as_ref().unwrap())).collect()
    });
    let all = read(Scope::Store, start, 10);
    assert!(all.is_sorted_by(|earlier, later| earlier.cursor < later.cursor));
    assert_eq!((all[0].at, all[0].root.as_str(), all[3].cursor), (ms(50), "root", store.head()));
    assert_eq!(read(Scope::Store, all[0].cursor, 2), all[1..3]);
    assert_eq!(read(Scope::Store, Cursor(u64::MAX), 10), []);
    let last_at = |key: SessionKey| store.read(&key, |read, key| read.rows().last_event_at(key));
    assert_eq!((last_at(session("root")), last_at(session("none"))), (Some(ms(50)), None));
    for turn in &turns {
        let Some(start) = store.read(turn, |read, turn| read.rows().turn_start(turn)) else {
            continue;
        };
        let found = read(Scope::Store, Cursor(start.0 - 1), 1).remove(0);
        let found = (found.session_key(), found.turn, found.body);
        assert_eq!(found, (turn.session.clone(), Some(turn.id.clone()), EventBody::TurnStarted));
    }
}

/// An event that is larger than a page still comes, alone.
pub fn a_page_of_events_ends_past_its_size(fixture: &dyn Fixture) {
    let (store, turn) = (TestStore::open(fixture), turn("s", "t"));
    store.create_running(&turn);
    store.accept(&turn, said(&turn, "answer", "x"));
    let mut after = store.head();
    for tenths in [4, 4, 4, 15, 1] {
        let text = "x".repeat(limits::EVENT_PAGE_BYTES / 10 * tenths);
        // A message's text that long would be cut into several chunks.
        let report = match tenths {
            15 => Report::Diagnostic { turn: Some(turn.to_ref()), text },
            _ => said(&turn, "answer", &text),
        };
        assert_eq!(store.report(&turn, report), Ok(true));
    }

    for expected in [3, 1, 1, 0] {
        let page = store.read(&after, |read, after| read.events(&Scope::Store, *after, 100));
        assert_eq!(page.events.len(), expected);
        after = page.cursor;
    }
}

/// Acknowledging is idempotent, and leaves the event in the log.
pub fn outbox_holds_operation_events_until_acknowledged(fixture: &dyn Fixture) {
    let store = TestStore::open(fixture);
    let turns = four_scopes(&store);
    for (index, name, at) in [(1, "z", 30), (3, "twin", 20), (2, "a", 10)] {
        let (store, turn) = (store.at(at), &turns[index]);
        store.accept(turn, asked(turn, question("request")));
        let operation = prepare_answer(&store, turn, "request", name);
        store.fail(&store.claim(&operation, "worker", 99), retry_later()).unwrap();
    }
    let pending =
        |space, limit| ids(&store.pending(space, limit), |e| e.body.ended_operation().unwrap());

    assert_eq!(pending(None, 10), ["z", "twin", "a"]);
    assert_eq!(pending(Some(workspace()), 10), ["z", "a"]);
    assert_eq!(pending(Some(id("ws-2")), 1), ["twin"]);

    let (log, twin) = (store.events_after(Cursor(0)), store.pending(None, 2)[1].cursor);
    for cursor in [twin, twin, Cursor(1), Cursor(u64::MAX)] {
        store.write(&cursor, |tx, cursor| tx.acknowledge(*cursor)).unwrap();
    }
    assert_eq!(pending(None, 10), ["z", "a"]);
    assert_eq!(store.events_after(Cursor(0)), log);
}

fn say_whole(store: &TestStore, turn: &TurnKey, name: &str, text: &str) {
    let message = update(name, MessageKind::Text).appending(text);
    store.accept(turn, wrote(turn, message.with_status(MessageStatus::Completed)));
}
