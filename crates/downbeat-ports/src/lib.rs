//! The traits between Downbeat's host and its adapters.
//!
//! | Port | What an adapter supplies |
//! |---|---|
//! | [`Store`] | Transactions over rows. The rules on top come from `downbeat-domain`. |
//! | [`RuntimeController`] | Agent processes: calls in, numbered reports out. |
//! | [`Clock`] | The time, and timers. |
//! | [`Publisher`] | A receiver for the outbox. |
//!
//! Each can be used as `dyn`. The feature `mocks` adds a `mockall` mock of each.

pub mod adapter;
mod clock;
mod publisher;
mod runtime;
mod signals;
mod store;

pub use clock::Clock;
pub use downbeat_domain::CancelVerdict;
pub use publisher::{PublishError, Publisher};
pub use runtime::{
    AnswerCall, AnswerReply, CancelCall, CancelReply, Environment, Launch, McpServer, PromptCall,
    RuntimeController, RuntimeError, RuntimeResult, Stop,
};
pub use signals::Signals;
pub use store::{Lock, Output, ReadJob, Store, WriteJob};
#[cfg(feature = "mocks")]
pub use {
    clock::MockClock, publisher::MockPublisher, runtime::MockRuntimeController, store::MockStore,
};
