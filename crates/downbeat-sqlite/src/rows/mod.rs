//! The domain's row access, on one SQLite transaction.

mod cache;
mod codec;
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
use downbeat_ports::adapter::{damaged, unavailable};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, params_from_iter};

pub(crate) use self::cache::Cache;
use self::cache::RowKey;
use self::codec::Stored;
use crate::error::OrStoreError;

/// The rows as one job sees them.
pub(crate) struct SqlRows<'c> {
    connection: &'c Connection,
    appended: Vec<Event>,
    cache: RefCell<&'c mut Cache>,
}

impl<'c> SqlRows<'c> {
    pub(crate) fn new(connection: &'c Connection, cache: &'c mut Cache) -> Self {
        Self { connection, appended: Vec::new(), cache: RefCell::new(cache) }
    }

    /// The events that the job appended, with their cursors.
    pub(crate) fn into_appended(self) -> Vec<Event> {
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

    /// Hands `visit` one row after the other. SQLite reads no further than that, so a query whose
    /// order comes from an index needs no `LIMIT`.
    fn walk(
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
    fn get<T: Stored>(&self, sql: &str, ids: &[&str]) -> Result<Option<T>> {
        let key = RowKey::of::<T>(ids);
        if let Some(known) = self.cache.borrow().row(&key) {
            return Ok(known);
        }
        let (found, bytes) = self.one_with_size(sql, params_from_iter(ids))?;
        self.cache.borrow_mut().keep_row(key, found.as_ref(), bytes);
        Ok(found)
    }

    fn one<T: Stored>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one_with_size(sql, params).map(|(found, _)| found)
    }

    /// The last column must be the large one.
    fn one_with_size<T: Stored>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<(Option<T>, usize)> {
        let mut found = (None, 0);
        self.walk(sql, params, |row| {
            let unreadable =
                |cause| damaged(format!("a row of {} is unreadable: {cause}", T::TABLE));
            let last = row.get_ref(row.as_ref().column_count() - 1).or_store_error()?;
            let bytes = last.as_bytes().map_or(0, <[u8]>::len);
            found = (Some(T::decode(row).map_err(unreadable)?), bytes);
            Ok(ControlFlow::Break(()))
        })?;
        Ok(found)
    }

    fn all<T: Stored>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.first(usize::MAX, sql, params)
    }

    /// The first `limit` rows that can be decoded.
    fn first<T: Stored>(&self, limit: usize, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut found = Vec::new();
        if limit > 0 {
            self.walk(sql, params, |row| {
                match T::decode(row) {
                    Ok(record) => found.push(record),
                    Err(cause) => tracing::warn!(table = T::TABLE, %cause, "skipped a damaged row"),
                }
                Ok(go_on_if(found.len() < limit))
            })?;
        }
        Ok(found)
    }
}

fn go_on_if(wants_more: bool) -> ControlFlow<()> {
    if wants_more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}
