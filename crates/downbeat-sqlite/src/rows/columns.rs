//! Presents a SQLite row to the codec that the SQL stores share.

use std::borrow::Cow;

use downbeat_ports::adapter::codec::{Columns, DecodeError};
use rusqlite::Row;

pub(super) struct SqliteRow<'r>(pub(super) &'r Row<'r>);

impl Columns for SqliteRow<'_> {
    fn optional_text(&self, column: usize) -> Result<Option<&str>, DecodeError> {
        Ok(self.0.get_ref(column)?.as_str_or_null()?)
    }

    fn integer(&self, column: usize) -> Result<i64, DecodeError> {
        Ok(self.0.get(column)?)
    }

    fn boolean(&self, column: usize) -> Result<bool, DecodeError> {
        Ok(self.0.get(column)?)
    }

    fn lossy_text(&self, column: usize) -> Result<Cow<'_, str>, DecodeError> {
        Ok(String::from_utf8_lossy(self.0.get_ref(column)?.as_bytes()?))
    }
}
