#![doc = include_str!("../README.md")]

mod address;
mod clock;
mod connection;
mod error;
mod feed;
mod listener;
mod locks;
mod migrations;
mod readers;
mod rows;
mod store;
mod threads;
mod tls;
mod writers;

pub use address::Address;
pub use clock::DatabaseClock;
pub use migrations::{Health, check, migrate};
pub use store::PostgresStore;
