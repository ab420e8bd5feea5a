#![doc = include_str!("../README.md")]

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
