//! The daemon: running it, and finding, starting and stopping it from a client.
//!
//! # Invariant: one daemon to a home, and no pid is ever trusted
//!
//! A daemon holds a file lock for life, and only the holder touches the socket. Whether one lives
//! is asked of that lock, and it is stopped through its socket, so no stale file can make a
//! client signal a stranger.

mod build;
mod clock;
mod control;
mod diagnose;
mod drafts;
mod files;
mod handover;
mod high_water;
mod launch;
mod log;
mod os;
mod platform;
mod restore;
mod runtime;
mod serve;
mod service;
mod storage;
mod tools;

pub use control::Daemon;
pub use diagnose::{Check, CheckStatus};
pub use files::remove_if_present;
pub use launch::launch;
pub use serve::{Mode, serve};
pub use service::Service;
pub use tools::relay_tools;
