//! Downbeat's doors: the HTTP API with its event stream, and what goes with a running daemon.
//!
//! A [`Server`] puts a [`downbeat_host::Host`] on a Unix socket and, if asked, on TCP. It knows no
//! adapter: what it needs from the program around it is the [`Platform`].

pub mod api;
mod elsewhere;
mod error;
mod extract;
mod guard;
mod intake;
mod metrics;
mod notify;
mod openapi;
mod outbound;
mod page;
mod pass;
mod platform;
mod routes;
mod server;
mod tools;
mod worktrees;

pub use platform::{Notify, NotifyOn, Platform, Preferences};
pub use server::{Server, ServerOptions, parse_address};
pub use tools::{relay_tools, tools_key};
