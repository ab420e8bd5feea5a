//! A store that an earlier version wrote opens whole.
//!
//! Each file in `fixtures/` has every kind of row that its version had. `examples/make_fixture.rs`
//! writes one.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use downbeat_conformance::TestStore;
use downbeat_conformance::terms::{allow, ended, id, prompt, session};
use downbeat_domain::{
    Cursor, ErrorCode, EventBody, MessageKind, OperationRow, Outcome, Result, Scope,
};
use downbeat_ports::adapter::{Dump, DumpRow, Table};
use downbeat_postgres::load;
use downbeat_sqlite::Snapshot;
use downbeat_tests::{Contents, SqliteFile, open_postgres, rows};
use rusqlite::types::Value as Sql;
use scratch_postgres::Database;
use serde::Serialize;
use serde_json::{Value, json};

// The extensions of the fixtures' files.
const SQLITE: &str = "db";
const POSTGRES: &str = "sql";

// The two columns that PostgreSQL stores differently, as SQLite selects them.
const PROMPT_CONTENTS: &str = "record FROM prompt_contents";
const EVENT_BODIES: &str = "iif(chunk IS NULL, body, json_object('text', body)) FROM events";

/// A scratch copy of one fixture.
enum StoredFixture {
    Sqlite(SqliteFile),
    Postgres(Database),
}

impl StoredFixture {
    /// Each fixture whose file name ends in `extension`.
    fn all(extension: &str) -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let wanted = paths.filter(|path| path.extension().is_some_and(|it| it == extension));
        let copies: Vec<_> = wanted.map(|path| Self::copy(&path)).collect();
        assert!(!copies.is_empty());
        copies
    }

    fn copy(path: &Path) -> Self {
        if path.extension().is_some_and(|extension| extension == SQLITE) {
            let file = SqliteFile::default();
            fs::copy(path, file.path()).unwrap();
            Self::Sqlite(file)
        } else {
            let database = Database::default();
            database.restore(path);
            Self::Postgres(database)
        }
    }

    /// Opens the store, which migrates it.
    fn open(&self) -> TestStore {
        match self {
            Self::Sqlite(file) => TestStore::open(file),
            Self::Postgres(database) => open_postgres(&database.url()),
        }
    }

    /// The JSON in one column, read with no code of the store's.
    fn stored(&self, column: &str) -> Vec<Value> {
        let parse = |text: &str| serde_json::from_str(text).unwrap();
        match self {
            Self::Sqlite(file) => {
                let values =
                    rows(&file.connect(), &format!("SELECT {column}")).into_iter().flatten();
                let text = |value| if let Sql::Text(text) = value { Some(text) } else { None };
                values.map(|value| parse(&text(value).unwrap())).collect()
            }
            Self::Postgres(database) => {
                let column = match column {
                    PROMPT_CONTENTS => "content FROM prompts",
                    EVENT_BODIES => "body FROM events",
                    same_as_in_sqlite => same_as_in_sqlite,
                };
                database.psql(&format!("SELECT {column}")).lines().map(parse).collect()
            }
        }
    }

    /// What the adapter's own check finds.
    fn problems(&self) -> Vec<String> {
        match self {
            Self::Sqlite(file) => downbeat_sqlite::check(file.path()).unwrap().problems,
            Self::Postgres(database) => {
                downbeat_postgres::check(&database.url().parse().unwrap()).unwrap().problems
            }
        }
    }
}

#[test]
fn every_stored_row_is_read_back_with_every_field() {
    assert_every_row_is_read_back(SQLITE);
}

#[test]
fn work_goes_on_from_where_a_stored_fixture_left_it() {
    assert_work_goes_on(SQLITE);
}

#[test]
#[ignore = "needs a database server"]
fn a_copy_to_postgres_holds_all_that_its_source_does_and_takes_more() {
    for fixture in StoredFixture::all(SQLITE) {
        let StoredFixture::Sqlite(file) = &fixture else { continue };
        let source = Contents::of(&fixture.open());
        let (database, snapshot) = (Database::default(), Snapshot::open(file.path()).unwrap());
        let load = |from: &dyn Dump| load(&database.url().parse().unwrap(), from, &id("heir"));

        let refused = load(&Fickle(&snapshot, Cell::new(false))).unwrap_err();
        assert!(refused.message.contains("row 1 of turns differs"), "{refused}");
        assert_eq!(load(&snapshot).unwrap().rows["turns"], source.turns.len() as u64);
        assert_eq!(load(&snapshot).unwrap_err().code, ErrorCode::Conflict);

        let store = open_postgres(&database.url());
        let mut copy = Contents::of(&store);
        assert_eq!(copy.nodes.pop().unwrap().id, id("heir"));
        let owners = copy.sessions.iter_mut().map(|it| &mut it.node);
        for node in owners.chain(copy.schedules.iter_mut().map(|it| &mut it.node)) {
            assert!(node.is_some());
            node.take_if(|node| node.as_str() == "heir");
        }
        // They show the node.
        copy.views.clone_from(&source.views);
        assert!(copy == source, "the copy differs");
        store.create(&session("new"));
        assert_eq!(store.head(), Cursor(snapshot.query(|it| it.head()).unwrap().0 + 1));
    }
}

/// A source whose turns are different when they are read again.
struct Fickle<'a>(&'a Snapshot, Cell<bool>);

impl Dump for Fickle<'_> {
    fn for_each(&self, table: Table, visit: &mut dyn FnMut(DumpRow) -> Result<()>) -> Result<()> {
        let is_again = table == Table::Turns && self.1.replace(true);
        self.0.for_each(table, &mut |mut row| {
            row.extend(is_again.then(|| ("record".to_owned(), json!("{}"))));
            visit(row)
        })
    }
}

#[test]
#[ignore = "needs a database server"]
fn every_stored_row_is_read_back_with_every_field_on_postgres() {
    assert_every_row_is_read_back(POSTGRES);
}

#[test]
#[ignore = "needs a database server"]
fn work_goes_on_from_where_a_stored_fixture_left_it_on_postgres() {
    assert_work_goes_on(POSTGRES);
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

fn assert_every_row_is_read_back(extension: &str) {
    type Rows = fn(&Contents) -> Vec<Value>;
    fn operations(all: &Contents, column: fn(OperationRow) -> String) -> Vec<Value> {
        let rows = all.operations.iter().map(|it| column(it.try_into().unwrap()));
        rows.map(|text| serde_json::from_str(&text).unwrap()).collect()
    }
    let columns: [(&str, Rows); 12] = [
        ("record FROM sessions", |all| as_json(&all.sessions)),
        ("record FROM turns", |all| as_json(&all.turns)),
        ("record FROM prompts", |all| as_json(&all.prompts)),
        (PROMPT_CONTENTS, |all| as_json(&all.prompt_contents)),
        ("record FROM messages", |all| as_json(&all.message_rows)),
        ("record FROM interactions", |all| as_json(&all.interactions)),
        ("record FROM runtimes", |all| as_json(&all.runtimes)),
        ("record FROM collaborations", |all| as_json(&all.collaborations)),
        ("record FROM nodes", |all| as_json(&all.nodes)),
        ("progress FROM operations", |all| operations(all, |row| row.progress)),
        ("payload FROM operations", |all| operations(all, |row| row.payload)),
        (EVENT_BODIES, |all| as_json(&all.event_rows)),
    ];
    for fixture in StoredFixture::all(extension) {
        let before = columns.map(|(column, _)| fixture.stored(column));

        let all = Contents::of(&fixture.open());

        assert_eq!(fixture.problems(), [""; 0]);
        for ((column, read), stored) in columns.iter().zip(before) {
            let read = read(&all);
            assert!(!stored.is_empty(), "the fixture has no {column}");
            assert_eq!(read.len(), stored.len(), "{column}");
            for row in stored {
                assert!(read.iter().any(|it| holds(it, &row)), "{column} lost some of {row}");
            }
        }
        // Format 1 had none, so they are read once the table is there.
        let schedules = fixture.stored("record FROM schedules");
        assert_eq!(all.schedules.len(), schedules.len());
        assert!(as_json(&all.schedules).iter().zip(&schedules).all(|(it, row)| holds(it, row)));
        assert!(all.events.iter().all(|event| event.body != EventBody::Unreadable));
        let kinds: BTreeSet<_> = all.events.iter().map(|event| event.body.name()).collect();
        assert!(kinds.len() >= 35, "the fixture has only the events {kinds:?}");
        assert!(!all.outbox.is_empty() && !all.found.is_empty());
    }
}

fn assert_work_goes_on(extension: &str) {
    for fixture in StoredFixture::all(extension) {
        let store = fixture.open().at(1_000_000);
        let key = session("busy");
        let open = store.session(&key).active_turn_key().unwrap();
        assert_eq!(store.texts(&open, MessageKind::Text), ["Carry on.", "Half a sentence, \0é"]);

        let hits = store.read(&key.workspace, |read, workspace| read.search(workspace, "wor", 9));
        assert!(!hits.is_empty(), "an old message is found by the start of a word");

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
