#![doc = include_str!("../README.md")]

mod address;
mod clock;
mod connection;
mod error;
mod feed;
mod listener;
mod load;
mod locks;
mod migrations;
mod passfile;
mod pooler;
mod readers;
mod rows;
mod store;
mod threads;
mod tls;
mod writers;

pub use address::Address;
pub use clock::DatabaseClock;
pub use load::{Loaded, load};
pub use migrations::{Health, check, migrate};
pub use store::PostgresStore;
