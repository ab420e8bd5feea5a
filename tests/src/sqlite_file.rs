//! A real SQLite file as a conformance fixture.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use downbeat_conformance::{DurableFixture, Fixture, Record};
use downbeat_domain::{Cursor, OperationId, Result};
use downbeat_ports::Store;
use downbeat_sqlite::SqliteStore;
use rusqlite::types::Value;
use rusqlite::{Connection, Params};
use tempfile::TempDir;

/// A store in a folder of its own. Its hooks go through a second connection.
pub struct SqliteFile {
    /// While this reads, the write-ahead log cannot start over, so its size counts every write.
    meter: Mutex<Option<Connection>>,
    folder: TempDir,
}

impl Default for SqliteFile {
    fn default() -> Self {
        Self { meter: Mutex::default(), folder: tempfile::tempdir().unwrap() }
    }
}

impl SqliteFile {
    /// Where the database is, or will be.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("downbeat.db")
    }

    /// A connection that knows no rule and takes no lock on the store.
    pub fn connect(&self) -> Connection {
        let connection = Connection::open(self.path()).unwrap();
        connection.pragma_update(None, "busy_timeout", 60_000).unwrap();
        connection
    }

    #[track_caller]
    fn change(&self, sql: &str, params: impl Params) {
        assert_ne!(self.connect().execute(sql, params).unwrap(), 0, "{sql} changed no row");
    }
}

#[async_trait]
impl Fixture for SqliteFile {
    async fn open(&self) -> Result<Arc<dyn Store>> {
        Ok(Arc::new(SqliteStore::open(self.path())?))
    }

    async fn abort_operation_events(&self) {
        let trigger = "CREATE TRIGGER fault BEFORE INSERT ON outbox
                       BEGIN SELECT RAISE(ABORT, 'the test broke this insert'); END";
        self.connect().execute_batch(trigger).unwrap();
    }
}

#[async_trait]
impl DurableFixture for SqliteFile {
    async fn forget_operations_migration(&self) {
        self.change("DELETE FROM migrations WHERE name = 'operations'", []);
    }

    async fn add_unknown_migration(&self) {
        self.change("INSERT INTO migrations (version, name) VALUES (9999, 'from_the_future')", []);
    }

    async fn dump(&self) -> String {
        let connection = self.connect();
        let mut dump = String::new();
        // A virtual table's content is in ordinary ones.
        let tables = "SELECT name FROM pragma_table_list
            WHERE schema = 'main' AND type != 'virtual' ORDER BY name";
        for table in rows(&connection, tables).into_iter().flatten() {
            let Value::Text(table) = table else { continue };
            let content = rows(&connection, &format!("SELECT * FROM {table}"));
            writeln!(dump, "{table}: {content:?}").unwrap();
        }
        dump
    }

    async fn corrupt_operation(&self, id: &OperationId, payload: &str) {
        self.change("UPDATE operations SET payload = ?2 WHERE id = ?1", (id.as_str(), payload));
    }

    async fn corrupt_event(&self, cursor: Cursor) {
        let sql = "UPDATE events SET chunk = NULL, body = '{not json' WHERE cursor = ?1";
        self.change(sql, [i64::try_from(cursor.0).unwrap()]);
    }

    async fn corrupt(&self, record: Record, id: &str) {
        let table = match record {
            Record::Session => "sessions",
            Record::Turn => "turns",
            Record::Message => "messages",
            Record::Interaction => "interactions",
        };
        self.change(&format!("UPDATE {table} SET record = '{{not json' WHERE id = ?1"), [id]);
    }

    async fn start_meter(&self) {
        let reader = self.connect();
        // The store's own checkpoint makes this one give way, whatever the busy timeout.
        while rows(&reader, "PRAGMA wal_checkpoint(TRUNCATE)")[0][0] != Value::Integer(0) {
            std::thread::yield_now();
        }
        reader.execute_batch("BEGIN").unwrap();
        rows(&reader, "SELECT count(*) FROM sessions");
        *self.meter.lock().unwrap() = Some(reader);
    }

    async fn stop_meter(&self) -> u64 {
        let written = fs::metadata(self.path().with_extension("db-wal")).unwrap().len();
        *self.meter.lock().unwrap() = None;
        written
    }
}

/// Every row that `sql` gives.
pub fn rows(connection: &Connection, sql: &str) -> Vec<Vec<Value>> {
    let mut query = connection.prepare(sql).unwrap();
    let columns = 0..query.column_count();
    let rows = query.query_map([], |row| columns.clone().map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}
