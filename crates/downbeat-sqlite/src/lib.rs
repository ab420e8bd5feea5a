//! Downbeat's store on SQLite.
//!
//! [`SqliteStore`] implements [`downbeat_ports::Store`] on one file. One thread writes, and commits
//! all the requests that are waiting with a single `fsync`; a small pool of connections reads.
//!
//! ```
//! use downbeat_domain::{Cursor, ErrorCode};
//! use downbeat_ports::Store;
//! use downbeat_sqlite::SqliteStore;
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("downbeat.db");
//! let store = SqliteStore::open(&path)?;
//! assert_eq!(store.signals().head(), Cursor(0));
//! assert_eq!(SqliteStore::open(&path).unwrap_err().code, ErrorCode::StoreLocked);
//!
//! drop(store);
//! assert!(downbeat_sqlite::check(&path)?.problems.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod checkpoint;
mod connection;
mod error;
mod group;
mod lock;
mod maintenance;
mod migrations;
mod readers;
mod rows;
mod store;
mod writer;

pub use check::{Health, check, migration_status, sqlite_version};
pub use store::SqliteStore;
