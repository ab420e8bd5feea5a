//! The conformance kit, and what is particular to PostgreSQL. `.ci/postgres.sh` starts a server.

#![allow(clippy::panic, clippy::unwrap_used)]

mod commits;
mod conformance;
mod node;
mod opening;
mod outages;
mod urls;
