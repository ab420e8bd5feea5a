#![doc = include_str!("../README.md")]

mod check;
mod checkpoint;
mod condition;
mod connection;
mod dump;
mod error;
mod file_hooks;
mod group_commit;
mod guard;
mod lock;
mod maintenance;
mod migrations;
mod readers;
mod reserve;
mod restore;
mod rows;
mod store;
mod writer;

pub use check::{Health, check, migration_status, sqlite_version};
#[doc(hidden)]
pub use condition::spare_room;
pub use dump::Snapshot;
pub use restore::{check_backup, is_backup, restore};
pub use store::SqliteStore;
