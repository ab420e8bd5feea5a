//! The domain's row access, on one SQLite transaction.

mod cache;
mod columns;
mod erase;
mod log;
#[cfg(test)]
mod plans;
mod read;
mod search;
mod sql;
mod write;

use std::cell::RefCell;
use std::ops::ControlFlow;

use downbeat_domain::{Event, Result};
use downbeat_ports::adapter::codec::{Record, decode_required};
use downbeat_ports::adapter::unavailable;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, params_from_iter};

pub(crate) use self::cache::Cache;
use self::columns::SqliteRow;
use crate::error::OrStoreError;

/// The rows as one job sees them.
pub(crate) struct SqlRows<'c> {
    connection: &'c Connection,
    appended: Vec<(Event, usize)>,
    cache: RefCell<&'c mut Cache>,
}

impl<'c> SqlRows<'c> {
    pub(crate) fn new(connection: &'c Connection, cache: &'c mut Cache) -> Self {
        Self { connection, appended: Vec::new(), cache: RefCell::new(cache) }
    }

    /// The events that the job appended, with their cursors, and the bytes of their bodies.
    pub(crate) fn into_appended(self) -> Vec<(Event, usize)> {
        self.appended
    }

    /// Runs a statement that writes. Returns how many rows it changed.
    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        // Some faults end the transaction. A job that went on would commit row by row.
        if self.connection.is_autocommit() {
            return Err(unavailable("a fault undid the transaction"));
        }
        self.connection.prepare_cached(sql).and_then(|mut it| it.execute(params)).or_store_error()
    }

    /// Calls `visit` for each row until it breaks.
    ///
    /// SQLite reads no further, so a query whose order comes from an index needs no `LIMIT`.
    fn for_each_row(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).or_store_error()?;
        let mut rows = statement.query(params).or_store_error()?;
        while let Some(row) = rows.next().or_store_error()?
            && visit(row)?.is_continue()
        {}
        Ok(())
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql).or_store_error()?;
        statement.query_row(params, |row| row.get(0)).optional().or_store_error()
    }

    /// The row with the key `ids`, which `sql` selects.
    fn get<T: Record>(&self, sql: &str, ids: &[&str]) -> Result<Option<T>> {
        if let Some(cached) = self.cache.borrow_mut().row(ids) {
            return Ok(cached);
        }
        let (found, bytes) = self.one_with_size(sql, params_from_iter(ids))?;
        self.cache.borrow_mut().insert_row(ids, found.as_ref(), bytes);
        Ok(found)
    }

    fn one<T: Record>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one_with_size(sql, params).map(|(found, _)| found)
    }

    /// The first row, and the size of its last column, which must be the one that holds the JSON.
    fn one_with_size<T: Record>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<(Option<T>, usize)> {
        let mut found = (None, 0);
        self.for_each_row(sql, params, |row| {
            let last = row.get_ref(row.as_ref().column_count() - 1).or_store_error()?;
            let bytes = last.as_bytes().map_or(0, <[u8]>::len);
            found = (Some(decode_required(&SqliteRow(row))?), bytes);
            Ok(ControlFlow::Break(()))
        })?;
        Ok(found)
    }

    fn all<T: Record>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.first(usize::MAX, sql, params)
    }

    /// The first `limit` rows that can be decoded.
    fn first<T: Record>(&self, limit: usize, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut found = Vec::new();
        if limit > 0 {
            self.for_each_row(sql, params, |row| {
                match T::decode(&SqliteRow(row)) {
                    Ok(record) => found.push(record),
                    Err(cause) => {
                        tracing::warn!(table = T::TABLE, %cause, "skipped a damaged row");
                        let cause = format!("a row of {} cannot be read", T::TABLE);
                        crate::condition::note(downbeat_domain::StoreFaultKind::BadRow, &cause);
                    }
                }
                Ok(continue_if(found.len() < limit))
            })?;
        }
        Ok(found)
    }
}

fn continue_if(wants_more: bool) -> ControlFlow<()> {
    if wants_more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}
