//! Brings a schema up to date.
//!
//! # Invariant: a migration and the row that records it commit together
//!
//! Each script can also run again on a schema that already has it, so a lost row does no harm.

use downbeat_domain::{ErrorCode, Result};
use rusqlite::{Connection, TransactionBehavior};

use crate::error::{OrStoreError, damaged};

/// Marks a file as a Downbeat store, in its header.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"DnBt");
const SCRIPTS: &[Script] = include!(concat!(env!("OUT_DIR"), "/migrations.rs"));

/// One step in the history of the schema.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Migration {
    /// Its number, from 1.
    pub version: i64,
    /// What it is called.
    pub name: String,
    /// Whether the store has it.
    pub state: MigrationState,
}

/// Where a store stands with one migration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MigrationState {
    /// The store has it.
    Applied,
    /// The next [`crate::SqliteStore::open`] will apply it.
    Pending,
    /// A later version of Downbeat applied it, so this one cannot open the store.
    Unknown,
}

pub(crate) struct Script {
    version: i64,
    name: &'static str,
    sql: &'static str,
}

impl Script {
    pub(crate) fn apply(&self, connection: &mut Connection) -> Result<()> {
        let mut attempt = || {
            let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            tx.pragma_update(None, "application_id", APPLICATION_ID)?;
            tx.execute_batch(
                "CREATE TABLE IF NOT EXISTS migrations (
                     version INTEGER PRIMARY KEY, name TEXT NOT NULL
                 ) STRICT",
            )?;
            tx.execute_batch(self.sql)?;
            tx.execute("INSERT INTO migrations VALUES (?1, ?2)", (self.version, self.name))?;
            tx.commit()
        };
        attempt().or_store_error()
    }

    fn is(&self, (version, name): &(i64, String)) -> bool {
        self.version == *version && self.name == name
    }
}

/// The scripts that the store lacks. Refuses a store that is foreign or too new.
pub(crate) fn pending(connection: &Connection) -> Result<Vec<&'static Script>> {
    let recorded = recorded(connection)?;
    if let Some((version, name)) = unknown(&recorded).next() {
        return Err(ErrorCode::StoreTooNew.because(format!(
            "a later version of Downbeat has used this store (migration {version}, {name}); \
             upgrade Downbeat"
        )));
    }
    Ok(SCRIPTS.iter().filter(|script| !recorded.iter().any(|row| script.is(row))).collect())
}

/// Every migration that this version knows, and then those that only the store does.
pub(crate) fn status(recorded: &[(i64, String)]) -> Vec<Migration> {
    let known = SCRIPTS.iter().map(|script| {
        let is_applied = recorded.iter().any(|row| script.is(row));
        let state = if is_applied { MigrationState::Applied } else { MigrationState::Pending };
        Migration { version: script.version, name: script.name.to_owned(), state }
    });
    let unknown = unknown(recorded).cloned();
    known
        .chain(unknown.map(|(version, name)| Migration {
            version,
            name,
            state: MigrationState::Unknown,
        }))
        .collect()
}

/// The rows of the `migrations` table. An empty database has none; a foreign one is refused.
pub(crate) fn recorded(connection: &Connection) -> Result<Vec<(i64, String)>> {
    let identity = "SELECT application_id, (SELECT count(*) FROM sqlite_schema),
                        EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'migrations')
                    FROM pragma_application_id";
    match connection.query_row(identity, [], |row| row.try_into()).or_store_error()? {
        (APPLICATION_ID, _, true) => {}
        (APPLICATION_ID | 0, 0, _) | (APPLICATION_ID, _, false) => return Ok(Vec::new()),
        _ => return Err(damaged("this is another program's database")),
    }
    connection
        .prepare("SELECT version, name FROM migrations ORDER BY version")
        .and_then(|mut query| query.query_map([], |row| row.try_into())?.collect())
        .or_store_error()
}

fn unknown(recorded: &[(i64, String)]) -> impl Iterator<Item = &(i64, String)> {
    recorded.iter().filter(|row| !SCRIPTS.iter().any(|script| script.is(row)))
}
