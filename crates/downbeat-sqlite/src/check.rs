//! Looks at a store without taking its lock or changing it.

use std::path::Path;

use downbeat_domain::{ErrorCode, Result};
use downbeat_ports::adapter::{Migration, damaged};
use rusqlite::Connection;

use crate::connection::{open_for_inspection, resolve};
use crate::error::{OrStoreError, io_error, with_path};
use crate::migrations::{self, SCRIPTS};

/// What [`check`] found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// The version of SQLite in this program.
    pub sqlite_version: &'static str,
    /// Where the store stands with each migration.
    pub migrations: Vec<Migration>,
    /// The first few faults in the file. A sound store has none.
    pub problems: Vec<String>,
}

/// The version of SQLite in this program, such as `3.54.1`.
pub fn sqlite_version() -> &'static str {
    rusqlite::version()
}

/// Reads the whole store at `path` and reports its faults. It blocks; a host may be running.
///
/// # Errors
/// `not_found` if there is no such file, and `store_damaged` if it is no Downbeat store at all.
pub fn check(path: impl AsRef<Path>) -> Result<Health> {
    let path = resolve(path.as_ref())?;
    if !path.try_exists().map_err(io_error("find", &path))? {
        return Err(ErrorCode::NotFound.because(format!("there is no store at {}", path.display())));
    }
    open_for_inspection(&path).and_then(|connection| health(&connection)).map_err(with_path(&path))
}

/// Where the store at `path` stands with each migration. With no file there, all are pending.
///
/// # Errors
/// `store_damaged` if the file is no Downbeat store.
pub fn migration_status(path: impl AsRef<Path>) -> Result<Vec<Migration>> {
    let path = resolve(path.as_ref())?;
    if !path.try_exists().map_err(io_error("find", &path))? {
        return Ok(SCRIPTS.status(&[]));
    }
    let recorded =
        open_for_inspection(&path).and_then(|connection| migrations::recorded(&connection));
    Ok(SCRIPTS.status(&recorded.map_err(with_path(&path))?))
}

/// The first fault in the structure of the store at `path`. It reads every page.
///
/// It refuses a damaged store that has yet to be migrated, since that would write to it.
pub(crate) fn first_damage(path: &Path) -> Result<Option<String>> {
    let connection = open_for_inspection(path)?;
    let pending = SCRIPTS.pending(&migrations::recorded(&connection)?)?;
    let found = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    let damage = match found.or_store_error() {
        Err(error) if error.code == ErrorCode::StoreDamaged => Some(error.message),
        found => found?.lines().last().filter(|line| *line != "ok").map(str::to_owned),
    };
    match damage {
        Some(damage) if !pending.is_empty() => Err(damaged(damage)),
        damage => Ok(damage),
    }
}

fn health(connection: &Connection) -> Result<Health> {
    let migrations = SCRIPTS.status(&migrations::recorded(connection)?);
    let mut problems = Vec::new();
    for sql in [
        "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok' LIMIT 20",
        "SELECT format('row %d of %s refers to a missing row of %s', rowid, \"table\", parent)
         FROM pragma_foreign_key_check LIMIT 20",
    ] {
        let found: rusqlite::Result<Vec<String>> = connection
            .prepare(sql)
            .and_then(|mut it| it.query_map([], |row| row.get(0))?.collect());
        match found.or_store_error() {
            Ok(found) => problems.extend(found),
            Err(error) if error.code == ErrorCode::StoreDamaged => problems.push(error.message),
            Err(error) => return Err(error),
        }
    }
    Ok(Health { sqlite_version: sqlite_version(), migrations, problems })
}
