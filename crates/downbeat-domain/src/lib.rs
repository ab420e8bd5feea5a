//! The rules of Downbeat.

mod agent;
mod error;
mod failure;
mod id;
mod interaction;
pub mod limits;
mod message;
mod permission;
mod prompt;
mod report;
mod time;
mod turn;
mod usage;

pub use agent::*;
pub use error::*;
pub use failure::*;
pub use id::*;
pub use interaction::*;
pub use message::*;
pub use permission::*;
pub use prompt::*;
pub use report::*;
pub use time::*;
pub use turn::*;
pub use usage::*;
