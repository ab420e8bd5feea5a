//! Presents a PostgreSQL row to the codec that the SQL stores share.

use downbeat_ports::adapter::codec::{Columns, DecodeError};
use tokio_postgres::Row;

pub(super) struct PostgresRow<'r>(pub(super) &'r Row);

impl Columns for PostgresRow<'_> {
    fn optional_text(&self, column: usize) -> Result<Option<&str>, DecodeError> {
        Ok(self.0.try_get(column)?)
    }

    fn integer(&self, column: usize) -> Result<i64, DecodeError> {
        Ok(self.0.try_get(column)?)
    }

    fn boolean(&self, column: usize) -> Result<bool, DecodeError> {
        Ok(self.0.try_get(column)?)
    }
}
