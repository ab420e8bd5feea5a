#![doc = include_str!("../README.md")]

pub mod adapter;
mod clock;
mod commands;
mod landing;
mod monitor;
mod notifier;
mod platform;
mod publisher;
mod runtime;
mod secrets;
mod signals;
mod snapshots;
mod steering;
mod store;
mod workspaces;

pub use clock::Clock;
pub use commands::{CommandCall, CommandOutcome, Commands};
pub use downbeat_domain::CancelVerdict;
pub use landing::{BranchUpdate, Merge, Staged};
pub use monitor::StoreMonitor;
pub use notifier::{Notification, Notifier, NotifyError};
pub use platform::{AgentListing, Notify, NotifyOn, Platform, Preferences, Project};
pub use publisher::{PublishError, Publisher};
pub use runtime::{
    AnswerCall, AnswerReply, CancelCall, CancelReply, Environment, Launch, McpServer, PromptCall,
    RuntimeController, RuntimeError, RuntimeResult, Stop,
};
pub use secrets::{Secrets, SecretsCall};
pub use signals::Signals;
#[cfg(feature = "mocks")]
pub use snapshots::MockSnapshots;
pub use snapshots::{Capture, RevertPlan, Snapshots};
pub use steering::{SteerCall, SteerReply};
pub use store::{Lock, Output, ReadJob, Store, WriteJob};
pub use workspaces::{Workspaces, WorktreePlan, WorktreeRequest};
#[cfg(feature = "mocks")]
pub use {
    clock::MockClock, commands::MockCommands, notifier::MockNotifier, platform::MockPlatform,
    publisher::MockPublisher, runtime::MockRuntimeController, store::MockStore,
    workspaces::MockWorkspaces,
};
