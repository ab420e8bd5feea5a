#![doc = include_str!("../README.md")]

mod checkout;
mod commands;
mod durable;
mod error;
mod git;
mod guarded;
mod land;
mod lock;
mod sandbox;
mod snapshots;
mod workspaces;
mod worktree;

pub use checkout::Checkout;
pub use commands::ShellCommands;
pub use snapshots::GitSnapshots;
pub use workspaces::GitWorkspaces;
