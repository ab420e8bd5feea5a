//! What is particular to SQLite. What every store must do is in `downbeat-conformance`.

#![allow(clippy::unwrap_used, clippy::panic)]

mod commits;
mod erasure;
mod opening;
mod scratch;
mod search;
mod space;
