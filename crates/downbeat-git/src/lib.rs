#![doc = include_str!("../README.md")]

mod error;
mod git;
mod lock;
mod snapshots;
mod workspaces;
mod worktree;

pub use snapshots::GitSnapshots;
pub use workspaces::GitWorkspaces;
