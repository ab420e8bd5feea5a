//! Erases a session a bounded part at a time.
//!
//! The search terms go first, since they are worked out from the text. Then each table goes before
//! those that it refers to, so that no step sets off a long cascade.

use downbeat_domain::{ReadRows, Result, SessionKey};
use downbeat_ports::adapter::codec::session_columns;
use rusqlite::Params;

use super::log::cursor_to_sql;
use super::{SqlRows, continue_if, sql};
use crate::error::OrStoreError;

/// What a row counts as beside its text, for its entries in indexes.
const ROW_BYTES: usize = 256;
/// What a search term counts as. Each may lie in a page of its own.
const TERM_BYTES: usize = 1024;

impl SqlRows<'_> {
    pub(super) fn erase_rows(&self, key: &SessionKey, mut budget: usize) -> Result<usize> {
        let columns = session_columns(key);
        while budget > 0
            && let Some(message) = self.value::<i64>(sql::MESSAGE_ROWIDS, columns)?
        {
            let limit = budget.div_ceil(TERM_BYTES);
            let terms = self.unindex(message, limit)?;
            if terms == limit {
                return Ok(0);
            }
            let bytes: u32 = self.value(sql::MESSAGE_BYTES, [message])?.unwrap_or(0);
            self.execute(sql::ERASE_MESSAGE, [message])?;
            budget = budget.saturating_sub(terms * TERM_BYTES + ROW_BYTES + bytes as usize);
        }
        if let Some(session) = self.interned_session(key)? {
            self.execute(sql::RAISE_CURSOR_FLOOR, [cursor_to_sql(self.head()?)])?;
            budget = self.erase_listed(sql::EVENT_SIZES, [session], sql::ERASE_EVENT, budget)?;
            budget = self.erase_listed(sql::NAME_SIZES, [session], sql::ERASE_NAME, budget)?;
        }
        for (list, erase) in [
            (sql::INTERACTION_SIZES, sql::ERASE_INTERACTION),
            (sql::OPERATION_SIZES, sql::ERASE_OPERATION),
            (sql::PROMPT_SIZES, sql::ERASE_PROMPT),
            (sql::TURN_SIZES, sql::ERASE_TURN),
        ] {
            budget = self.erase_listed(list, columns, erase, budget)?;
        }
        Ok(budget.saturating_sub(ROW_BYTES))
    }

    /// Takes every message of a session out of the search index.
    pub(super) fn unindex_session(&self, key: &SessionKey) -> Result<()> {
        let mut messages = Vec::new();
        self.for_each_row(sql::MESSAGE_ROWIDS, session_columns(key), |row| {
            messages.push(row.get(0).or_store_error()?);
            Ok(continue_if(true))
        })?;
        messages.into_iter().try_for_each(|message| self.unindex(message, usize::MAX).map(drop))
    }

    /// Erases the rows that `list` gives, each as its rowid and its size, until `budget` is spent.
    fn erase_listed(
        &self,
        list: &str,
        params: impl Params,
        erase: &str,
        mut budget: usize,
    ) -> Result<usize> {
        let mut rowids: Vec<i64> = Vec::new();
        if budget > 0 {
            self.for_each_row(list, params, |row| {
                let (rowid, bytes): (i64, u32) = row.try_into().or_store_error()?;
                rowids.push(rowid);
                budget = budget.saturating_sub(ROW_BYTES + bytes as usize);
                Ok(continue_if(budget > 0))
            })?;
        }
        rowids.into_iter().try_for_each(|rowid| self.execute(erase, [rowid]).map(drop))?;
        Ok(budget)
    }
}
