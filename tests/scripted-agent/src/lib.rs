#![doc = include_str!("../README.md")]

mod agent;
mod log;
mod mcp;
mod options;
mod peer;
mod script;
mod session;
mod steering;
mod turn;

use std::ffi::OsString;

use clap::Parser;

pub use self::log::{Entry, Log};

/// Runs the agent on stdin and stdout with this process's arguments, and exits.
pub fn main() {
    main_with(std::env::args_os().skip(1))
}

/// Runs the agent on stdin and stdout with `flags`, and exits.
pub fn main_with(flags: impl IntoIterator<Item = OsString>) -> ! {
    let words = [OsString::from("scripted-agent")].into_iter().chain(flags);
    agent::Agent::new(options::Options::parse_from(words)).serve();
    std::process::exit(0)
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn string(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    value.as_array().into_iter().flatten()
}
