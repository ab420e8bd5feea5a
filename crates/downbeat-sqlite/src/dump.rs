//! The rows of a store as of one moment, for another store to load.

use std::path::Path;

use downbeat_domain::{ErrorCode, Reader, Result};
use downbeat_ports::adapter::{Dump, DumpRow, Table, damaged};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;

use crate::connection::{open_for_inspection, resolve, run};
use crate::error::{OrStoreError, with_path};
use crate::migrations::{self, SCRIPTS};
use crate::rows::{Cache, SqlRows};

/// SQLite keeps these as integers.
const BOOLEAN_COLUMNS: [&str; 4] = ["open", "waiting", "pending", "owed"];

/// A store as of the moment that this was opened. It blocks; a host may be running meanwhile.
#[derive(Debug)]
pub struct Snapshot(Connection);

impl Snapshot {
    /// Opens the store at `path` for reading.
    ///
    /// # Errors
    /// `not_found` if there is no such file, `store_damaged` if it is no Downbeat store, and
    /// `subject_state` if it has not been opened by this version yet.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = resolve(path.as_ref())?;
        if !path.exists() {
            let message = format!("there is no store at {}", path.display());
            return Err(ErrorCode::NotFound.because(message));
        }
        let open = || {
            let connection = open_for_inspection(&path)?;
            run(&connection, "BEGIN")?;
            if !SCRIPTS.pending(&migrations::recorded(&connection)?)?.is_empty() {
                return Err(ErrorCode::SubjectState.because("open it once, so that it is migrated"));
            }
            Ok(Self(connection))
        };
        open().map_err(with_path(&path))
    }

    /// Asks `query` of it.
    ///
    /// # Errors
    /// The one that `query` returns.
    pub fn query<T>(&self, query: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
        query(Reader::new(&SqlRows::new(&self.0, &mut Cache::default())))
    }
}

impl Dump for Snapshot {
    fn for_each(&self, table: Table, visit: &mut dyn FnMut(DumpRow) -> Result<()>) -> Result<()> {
        let sql = match table {
            Table::Events => return SqlRows::new(&self.0, &mut Cache::default()).dump_log(visit),
            Table::Head => {
                let head = self.query(|store| store.head())?;
                return visit(DumpRow::from_iter([("cursor".to_owned(), head.0.into())]));
            }
            Table::Prompts => "SELECT prompts.*, c.record AS content FROM prompts
                LEFT JOIN prompt_contents AS c ON prompt = n ORDER BY n"
                .to_owned(),
            Table::Outbox => {
                "SELECT cursor, (SELECT name FROM names WHERE n = workspace) AS workspace
                FROM outbox ORDER BY cursor"
                    .to_owned()
            }
            Table::Schedules => "SELECT * FROM schedules ORDER BY workspace, name".to_owned(),
            _ => format!("SELECT * FROM {} ORDER BY n", table.name()),
        };
        let mut statement = self.0.prepare(&sql).or_store_error()?;
        let columns = Vec::from_iter(statement.column_names().map(str::to_owned));
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().or_store_error()? {
            let mut values = DumpRow::new();
            for (index, column) in columns.iter().enumerate() {
                values.insert(column.clone(), value(column, row.get_ref(index).or_store_error()?)?);
            }
            visit(values)?;
        }
        Ok(())
    }
}

fn value(column: &str, stored: ValueRef<'_>) -> Result<Value> {
    Ok(match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) if BOOLEAN_COLUMNS.contains(&column) => (number != 0).into(),
        ValueRef::Integer(number) => number.into(),
        other => other.as_str().map_err(damaged)?.into(),
    })
}
