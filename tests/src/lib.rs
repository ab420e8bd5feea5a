//! What the suites in `tests/` share.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

mod contents;
mod postgres;
mod sqlite_file;

pub use contents::{Contents, WORKSPACES};
pub use postgres::open_postgres;
pub use sqlite_file::{SqliteFile, rows};
