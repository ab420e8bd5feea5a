#![doc = include_str!("../README.md")]

#[doc(hidden)]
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
mod program;
mod routes;
mod server;
mod tools;
mod worktrees;

#[doc(inline)]
pub use api::AgentListing;
pub use platform::{Notify, NotifyOn, Platform, Preferences};
pub use server::{Server, ServerOptions, parse_address};
pub use tools::{relay_tools, tools_key};
