#![doc = include_str!("../README.md")]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panic")]

mod bench;
mod clock;
mod fixture;
mod macros;
mod mortal_store;
mod scripted;
mod stage;
#[doc(hidden)]
pub mod suites;
#[doc(hidden)]
pub mod terms;

#[doc(hidden)]
pub use bench::{Bench, block_on};
pub use clock::ManualClock;
pub use fixture::{DurableFixture, Fixture, Record};
pub use scripted::{Call, Fault, Method, Mishap, ScriptedRuntime};
#[doc(hidden)]
pub use stage::{Stage, Trace, eventually};
