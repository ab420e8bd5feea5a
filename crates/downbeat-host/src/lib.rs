#![doc = include_str!("../README.md")]

mod agents;
mod attempt_error;
mod clock;
mod cluster;
mod commands;
mod config;
mod core;
mod files;
mod follow;
mod host;
mod outage;
mod outbox;
mod recovery;
mod schedules;
mod trash;
mod worker;

pub use clock::SystemClock;
pub use commands::{
    Caller, CancelReport, CancelStatus, Destination, LandReport, Submit, new_request_id,
};
// An earlier name, which keeps working.
#[doc(no_inline)]
pub use self::CancelReport as Canceled;
pub use commands::DiffRequest;
pub use config::Config;
pub use follow::Subscription;
pub use host::{Host, HostBuilder};
