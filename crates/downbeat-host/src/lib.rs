#![doc = include_str!("../README.md")]

mod agents;
mod clock;
mod cluster;
mod commands;
mod config;
mod core;
mod follow;
mod host;
mod outbox;
mod recovery;
mod setback;
mod worker;

pub use clock::SystemClock;
pub use commands::{Caller, CancelStatus, Canceled, Destination, Submit, new_request_id};
pub use config::Config;
pub use follow::Subscription;
pub use host::{Host, HostBuilder};
