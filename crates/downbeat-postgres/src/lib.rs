//! Downbeat's store on PostgreSQL, which several nodes can share.
//!
//! [`PostgresStore`] implements [`downbeat_ports::Store`] in the schema `downbeat` of one database.
//! Transactions on different trees of sessions run side by side, on one node or on many, and every
//! node hears of every commit.
//!
//! ```no_run
//! use downbeat_ports::{Clock, Store};
//! use downbeat_postgres::PostgresStore;
//!
//! # async fn join() -> downbeat_domain::Result<()> {
//! let address = "postgres://downbeat@db.example/downbeat?sslmode=verify-full".parse()?;
//! let store = PostgresStore::open(address, &"build-1".parse()?).await?;
//! println!("at {} the log ends at {}", store.clock().now(), store.signals().head());
//! # Ok(())
//! # }
//! ```
//!
//! Give the host the same node name, and the store's [clock](PostgresStore::clock).

mod address;
mod clock;
mod connection;
mod fault;
mod feed;
mod locks;
mod migrations;
mod readers;
mod rows;
mod store;
mod threads;
mod tls;
mod watch;
mod writers;

pub use address::Address;
pub use clock::DatabaseClock;
pub use migrations::{Health, check, migrate};
pub use store::PostgresStore;
