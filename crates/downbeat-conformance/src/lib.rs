//! Holds a store adapter to Downbeat's specification, and supplies what host tests need.
//!
//! # Testing a store adapter
//!
//! Implement [`Fixture`], and [`DurableFixture`] if the store outlives its process. Then one call
//! of [`conformance!`] makes a named `#[test]` for each scenario, on the store alone and under a
//! real host:
//!
//! ```
//! use std::sync::Arc;
//!
//! use downbeat_conformance::Fixture;
//! use downbeat_memory::MemoryStore;
//! use downbeat_ports::Store;
//!
//! #[derive(Default)]
//! struct InMemory(Arc<MemoryStore>);
//!
//! #[async_trait::async_trait]
//! impl Fixture for InMemory {
//!     async fn open(&self) -> downbeat_domain::Result<Arc<dyn Store>> {
//!         Ok(self.0.clone())
//!     }
//!
//!     async fn abort_operation_events(&self) {
//!         self.0.fail_appends(|event| event.body.ended_operation().is_some());
//!     }
//! }
//!
//! downbeat_conformance::conformance!(volatile InMemory::default());
//! # downbeat_conformance::suites::store_operations::completion_rolls_back_when_event_write_fails(&InMemory::default());
//! ```
//!
//! # Testing a host, or a program that embeds one
//!
//! | Type | What it stands in for |
//! |---|---|
//! | [`ManualClock`] | Time, which moves only when the test moves it. |
//! | [`ScriptedRuntime`] | Agents in their keepers, with mishaps on demand. |
//! | [`Stage`] | A real host with those two, which can crash at any commit. |
//! | [`Bench`] | A client of the store that blocks, and panics where a test should fail. |

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panic")]

mod bench;
mod clock;
mod fixture;
mod macros;
mod mortal_store;
mod scripted;
mod stage;
pub mod suites;
pub mod terms;

pub use bench::{Bench, block_on};
pub use clock::ManualClock;
pub use fixture::{DurableFixture, Fixture, Record};
pub use scripted::{Call, Fault, Method, Mishap, ScriptedRuntime};
pub use stage::{Stage, Trace, eventually};
