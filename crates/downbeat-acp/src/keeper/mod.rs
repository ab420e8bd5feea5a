//! The keeper: a detached process that holds one agent while hosts come and go.
//!
//! It runs the same ACP client as the in-process runtime, and moves that client's reports to a
//! spool on disk. The host reads reports from the spool, whether the keeper is alive or not, so
//! the socket carries only calls, and no call ever waits behind a backlog.

mod connection;
mod folder;
#[cfg(test)]
mod fuzz;
mod handle;
mod process;
mod protocol;
mod serve;
mod spool;
mod spool_line;

pub use self::handle::Keeper;
pub use self::process::main;
pub use self::protocol::KeeperLimits;
