//! The rules and the queries one at a time, on the store in memory and with no host.
//!
//! What an adapter could get wrong is in `downbeat-conformance` instead.

#![allow(clippy::unwrap_used, reason = "a test fails by panic")]

mod accounts;
mod agent_turns;
mod answers;
mod cancels;
mod collaborations;
mod conversations;
mod forms;
mod history;
mod lookups;
mod messages;
mod nodes;
mod numbering;
mod operations;
mod options;
mod reports;
mod revisions;
mod sessions;
mod steering;
mod store;
mod trees;
mod values;
mod views;
mod worktrees;
