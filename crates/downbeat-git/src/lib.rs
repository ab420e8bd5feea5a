#![doc = include_str!("../README.md")]

mod error;
mod git;
mod lock;
mod workspaces;
mod worktree;

pub use workspaces::GitWorkspaces;
