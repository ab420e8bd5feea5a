//! Downbeat as its users meet it: the built program, with real daemons, keepers and agents.
//!
//! Each test has a [`harness::World`] of its own. The agents are the built-in `shell` and the
//! scripted agent, whose directives are listed in `tests/scripted-agent/README.md`.

#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a panic fails the test"
)]

mod harness;

mod agent_tools;
mod cancel;
mod changes;
mod chat;
mod client;
mod cluster;
mod collaboration;
mod crashes;
mod daemon;
mod daemon_life;
mod editor;
mod field_cases;
mod forms;
mod fuzz;
mod goals;
mod import;
mod input;
mod land;
mod land_base;
mod login;
mod lost_files;
mod manual;
mod markdown;
mod notifications;
mod options;
mod outside_clients;
mod questions;
mod races;
mod reading;
mod remote;
mod report;
mod restore;
mod run;
mod sandbox;
mod schedules;
mod service;
mod sessions;
mod steering;
mod storage;
mod terminal;
mod tool_versions;
mod torture;
mod traps;
mod tree_cancel;
mod upkeep;
mod usage_limits;
mod worktrees;
