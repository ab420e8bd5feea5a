#![doc = include_str!("../README.md")]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panic")]

// The files in `spec/` name this crate as any other test does.
extern crate self as downbeat_conformance;

mod clock;
mod crashable_store;
mod fixture;
mod harness;
mod macros;
mod scripted;
#[doc(hidden)]
pub mod suites;
#[doc(hidden)]
pub mod terms;
mod test_store;

pub use clock::ManualClock;
pub use fixture::{DurableFixture, Fixture, Record};
#[doc(hidden)]
pub use test_store::{TestStore, block_on};
// An earlier name, which keeps working.
#[doc(no_inline)]
pub use self::FaultEffect as Mishap;
#[doc(hidden)]
pub use harness::{Harness, Trace, eventually};
pub use scripted::{Call, Fault, FaultEffect, Method, ScriptedRuntime};
