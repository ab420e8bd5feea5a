#![doc = include_str!("../README.md")]

mod check;
mod checkpoint;
mod connection;
mod dump;
mod error;
mod group_commit;
mod lock;
mod maintenance;
mod migrations;
mod readers;
mod rows;
mod scrub;
mod store;
mod writer;

pub use check::{Health, check, migration_status, sqlite_version};
pub use dump::Snapshot;
pub use store::SqliteStore;
