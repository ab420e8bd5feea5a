//! Brings a schema up to date, and says where one stands.
//!
//! # Invariant: a migration and the row that records it commit together, on one node
//!
//! Nodes that start together take turns under a lock, and each reads the record after taking it.

use downbeat_domain::{ErrorCode, Result};
use downbeat_ports::adapter::{Migration, Script, Scripts, damaged};

use crate::Address;
use crate::connection::{Call, Connection, column, single_row};

const SCRIPTS: Scripts = Scripts(include!("../migrations/list.rs"));

/// What [`check`] found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// The server's version.
    pub server_version: String,
    /// Where the store stands with each migration.
    pub migrations: Vec<Migration>,
    /// Server settings that break the store's guarantees. A sound store has none.
    pub problems: Vec<String>,
}

/// Looks at the store at `address` without changing it. It blocks; nodes may be running.
///
/// # Errors
/// `store_unavailable` if the database cannot be reached, or refuses the user.
pub fn check(address: &Address) -> Result<Health> {
    with_connection(address, |connection| {
        let sql = "SELECT current_setting('server_version'), current_setting('fsync') = 'on'";
        let rows = connection.query(Call::new(sql, []))?;
        let fsync_is_off = "the server runs with fsync off, so a power cut can lose commits";
        let syncs: bool = column(single_row(&rows)?, 1)?;
        Ok(Health {
            server_version: column(single_row(&rows)?, 0)?,
            migrations: SCRIPTS.status(&recorded(connection)?),
            problems: (!syncs).then(|| fsync_is_off.to_owned()).into_iter().collect(),
        })
    })
}

/// Brings the schema at `address` up to date, as opening the store does. It blocks.
///
/// # Errors
/// `store_too_new` if a later version has migrated it.
pub fn migrate(address: &Address) -> Result<()> {
    with_connection(address, apply_pending)
}

pub(crate) fn with_connection<T>(
    address: &Address,
    work: impl FnOnce(&mut Connection) -> Result<T>,
) -> Result<T> {
    let attempt = || {
        let mut connection = Connection::new(address.clone())?;
        connection.connect()?;
        crate::pooler::check(&mut connection, address)?;
        work(&mut connection)
    };
    attempt().map_err(address.with_address())
}

/// After an error the connection must be dropped, which frees the lock.
pub(crate) fn apply_pending(connection: &mut Connection) -> Result<()> {
    let rows = connection.query(Call::new("SELECT current_setting('server_encoding')", []))?;
    let encoding: &str = column(single_row(&rows)?, 0)?;
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        let message = format!("its encoding is {encoding}; create the database as UTF8");
        return Err(ErrorCode::InvalidArgument.because(message));
    }
    connection.run(
        "SET LOCAL lock_timeout = 0;
         SELECT pg_advisory_lock(hashtextextended('downbeat migrations', 0))",
    )?;
    for script in SCRIPTS.pending(&recorded(connection)?)? {
        apply(connection, script)?;
    }
    Ok(connection.run("SELECT pg_advisory_unlock(hashtextextended('downbeat migrations', 0))")?)
}

fn apply(connection: &mut Connection, script: &Script) -> Result<()> {
    // With `IF NOT EXISTS` it would need the right to create schemas even when it has one.
    connection.run(
        "BEGIN;
         DO $$ BEGIN
             IF to_regnamespace('downbeat') IS NULL THEN CREATE SCHEMA downbeat; END IF;
         END $$;
         CREATE TABLE IF NOT EXISTS migrations (version bigint PRIMARY KEY, name text NOT NULL)",
    )?;
    connection.run(script.sql)?;
    let record = "INSERT INTO migrations (name, version) VALUES ($1, $2)";
    connection.query(Call::new(record, [script.name]).and(script.version))?;
    Ok(connection.run("COMMIT")?)
}

/// The rows of the `migrations` table. A new store has none; a foreign schema is refused.
fn recorded(connection: &mut Connection) -> Result<Vec<(i64, String)>> {
    let tables = "SELECT count(*) > 0, count(*) FILTER (WHERE tablename = 'migrations') > 0
                  FROM pg_tables WHERE schemaname = 'downbeat'";
    let rows = connection.query(Call::new(tables, []))?;
    match (column(single_row(&rows)?, 0)?, column(single_row(&rows)?, 1)?) {
        (false, _) => return Ok(Vec::new()),
        (true, false) => return Err(damaged("the schema `downbeat` is another program's")),
        (true, true) => {}
    }
    let all = Call::new("SELECT version, name FROM migrations ORDER BY version", []);
    connection.query(all)?.iter().map(|row| Ok((column(row, 0)?, column(row, 1)?))).collect()
}
