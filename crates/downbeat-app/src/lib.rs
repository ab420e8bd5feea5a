#![doc = include_str!("../README.md")]

mod again;
mod answer;
mod app;
mod child_tools;
mod collaborate;
mod folders;
mod goal;
mod import;
mod land;
mod nodes;
mod notify;
mod open;
mod options;
mod race;
mod remove;
mod run;
mod schedule;
mod steer;
mod upkeep;

pub use self::app::App;
pub use self::child_tools::{ChildTask, ChildTools, ToolReply};
pub use self::collaborate::AcceptedCollaboration;
pub use self::folders::{Folders, NewWorktree};
pub use self::import::ImportSession;
pub use self::land::LandOptions;
pub use self::notify::Notifications;
pub use self::open::OpenSession;
pub use self::race::{Contender, StartRace};
pub use self::remove::Removed;
pub use self::run::{AcceptedTurn, RunRequest, RunTarget};
