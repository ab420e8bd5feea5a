#![doc = include_str!("../README.md")]

mod convert;
mod error;
mod extract;
mod frames;
mod guard;
mod metrics;
mod notifiers;
mod openapi;
mod outbound;
mod page;
mod pass;
mod routes;
mod server;
mod tools;

#[doc(inline)]
pub use downbeat_ports::{AgentListing, Notify, NotifyOn, Platform, Preferences};
pub use server::{Server, ServerOptions, parse_address};
pub use tools::{relay_tools, relay_tools_to, sandbox_tools_key, tools_key};
