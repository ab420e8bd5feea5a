//! Downbeat's host: it takes commands, carries them out on agents, and keeps the record true.
//!
//! A [`Host`] is built from a store and a runtime controller, and knows no adapter. Every side
//! effect goes one way: the intent is committed, the worker leases it and calls the runtime, and
//! the result is committed with its event. What agents do comes back as numbered reports, which
//! are acknowledged only after their commit.
//!
//! There is no orderly state to reach before stopping: dropping a host is the same as a crash,
//! and the next one recovers.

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
