#![doc = include_str!("../README.md")]

mod check;
mod checkpoint;
mod connection;
mod error;
mod group_commit;
mod lock;
mod maintenance;
mod migrations;
mod readers;
mod rows;
mod store;
mod writer;

pub use check::{Health, check, migration_status, sqlite_version};
pub use store::SqliteStore;
