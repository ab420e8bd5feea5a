//! A store that an earlier version wrote opens whole.
//!
//! Each file in `fixtures/` has every kind of row that its version had. `examples/make_fixture.rs`
//! writes one.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use downbeat_conformance::Bench;
use downbeat_conformance::terms::{allow, ended, prompt, session};
use downbeat_domain::{EventBody, MessageKind, OperationRow, Outcome, Scope};
use downbeat_tests::{Contents, SqliteFile, rows};
use rusqlite::types::Value as Sql;
use serde::Serialize;
use serde_json::{Value, json};

fn fixtures() -> Vec<SqliteFile> {
    let copy = |entry: std::io::Result<fs::DirEntry>| {
        let file = SqliteFile::default();
        fs::copy(entry.unwrap().path(), file.path()).unwrap();
        file
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let copies: Vec<_> = fs::read_dir(folder).unwrap().map(copy).collect();
    assert!(!copies.is_empty());
    copies
}

/// The JSON that a query gives, before the store is opened or migrated.
fn stored(file: &SqliteFile, sql: &str) -> Vec<Value> {
    let parse = |value| match value {
        Sql::Text(text) => serde_json::from_str(&text).ok(),
        _ => None,
    };
    rows(&file.connect(), sql).into_iter().flatten().map(|value| parse(value).unwrap()).collect()
}

/// Whether `read` has all that `stored` has. A later version may add fields.
fn holds(read: &Value, stored: &Value) -> bool {
    match (read, stored) {
        (Value::Object(read), Value::Object(stored)) => {
            stored.iter().all(|(key, field)| read.get(key).is_some_and(|it| holds(it, field)))
        }
        (Value::Array(read), Value::Array(stored)) => {
            read.len() == stored.len() && read.iter().zip(stored).all(|(it, item)| holds(it, item))
        }
        _ => read == stored,
    }
}

fn as_json<T: Serialize>(rows: &[T]) -> Vec<Value> {
    rows.iter().map(|row| json!(row)).collect()
}

#[test]
fn every_stored_row_is_read_back_with_every_field() {
    type Rows = fn(&Contents) -> Vec<Value>;
    fn operations(all: &Contents, column: fn(OperationRow) -> String) -> Vec<Value> {
        let rows = all.operations.iter().map(|it| column(it.try_into().unwrap()));
        rows.map(|text| serde_json::from_str(&text).unwrap()).collect()
    }
    let columns: [(&str, Rows); 12] = [
        ("record FROM sessions", |all| as_json(&all.sessions)),
        ("record FROM turns", |all| as_json(&all.turns)),
        ("record FROM prompts", |all| as_json(&all.prompts)),
        ("record FROM prompt_contents", |all| as_json(&all.prompt_contents)),
        ("record FROM messages", |all| as_json(&all.messages)),
        ("record FROM interactions", |all| as_json(&all.interactions)),
        ("record FROM runtimes", |all| as_json(&all.runtimes)),
        ("record FROM collaborations", |all| as_json(&all.collaborations)),
        ("record FROM nodes", |all| as_json(&all.nodes)),
        ("progress FROM operations", |all| operations(all, |row| row.progress)),
        ("payload FROM operations", |all| operations(all, |row| row.payload)),
        ("iif(chunk IS NULL, body, json_object('text', body)) FROM events", |all| {
            as_json(&all.events)
        }),
    ];
    for file in fixtures() {
        let before = columns.map(|(column, _)| stored(&file, &format!("SELECT {column}")));

        let all = Contents::of(&Bench::open(&file));

        assert_eq!(downbeat_sqlite::check(file.path()).unwrap().problems, [""; 0]);
        for ((column, read), stored) in columns.iter().zip(before) {
            let read = read(&all);
            assert!(!stored.is_empty(), "the fixture has no {column}");
            assert_eq!(read.len(), stored.len(), "{column}");
            for row in stored {
                assert!(read.iter().any(|it| holds(it, &row)), "{column} lost some of {row}");
            }
        }
        assert!(all.events.iter().all(|event| event.body != EventBody::Unreadable));
        let kinds: BTreeSet<_> = all.events.iter().map(|event| event.body.name()).collect();
        assert!(kinds.len() >= 35, "the fixture has only the events {kinds:?}");
        assert!(!all.outbox.is_empty() && !all.found.is_empty());
    }
}

#[test]
fn work_goes_on_from_where_a_stored_fixture_left_it() {
    for file in fixtures() {
        let (store, key) = (Bench::open(&file).at(1_000_000), session("busy"));
        let open = store.session(&key).active_turn_key().unwrap();
        assert_eq!(store.texts(&open, MessageKind::Text), ["Carry on.", "Half a sentence, \0é"]);

        let head = store.head();
        let repeat = store.without_events(|| store.submit(&key, prompt("Carry on.")));
        assert_eq!(repeat.unwrap().key(), open, "ids are derived as they were");
        assert_eq!(store.write(&(), |tx, ()| tx.requeue()), Ok(1));
        let answer = store.answer(&open, "pending", allow(), None).unwrap().operation.unwrap();
        assert!(store.claimable(&Scope::Store, 100).contains(&answer));
        store.accept(&open, ended(&open, Outcome::Completed));

        let next = store.session(&key).active_turn_key().unwrap();
        assert_eq!(store.texts(&next, MessageKind::Text), ["Queued."]);
        assert_eq!(store.events_after(head)[0].cursor.0, head.0 + 1);
    }
}
