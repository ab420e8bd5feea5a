//! Snapshots of real folders, with the real git.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod capture;
mod diff;
mod project;
mod random_edits;
mod space;
mod undo;
