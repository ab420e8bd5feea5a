//! Brings a schema up to date.
//!
//! # Invariant: a migration and the row that records it commit together
//!
//! Each script can also run again on a schema that already has it, so a lost row does no harm.

use downbeat_domain::Result;
use downbeat_ports::adapter::{Script, Scripts, damaged};
use rusqlite::{Connection, TransactionBehavior};

use crate::error::OrStoreError;

/// Marks a file as a Downbeat store, in its header.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"DnBt");
pub(crate) const SCRIPTS: Scripts = Scripts(include!("../migrations/list.rs"));

pub(crate) fn apply(script: &Script, connection: &mut Connection) -> Result<()> {
    let mut attempt = || {
        let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        tx.pragma_update(None, "application_id", APPLICATION_ID)?;
        tx.execute_batch(
            "CREATE TABLE IF NOT EXISTS migrations (
                 version INTEGER PRIMARY KEY, name TEXT NOT NULL
             ) STRICT",
        )?;
        tx.execute_batch(script.sql)?;
        tx.execute("INSERT INTO migrations VALUES (?1, ?2)", (script.version, script.name))?;
        tx.commit()
    };
    attempt().or_store_error()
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
