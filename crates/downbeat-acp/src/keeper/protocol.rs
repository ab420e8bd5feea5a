//! What a host and a keeper say to each other: one JSON value on each line.
//!
//! A keeper outlives upgrades, so a host must go on speaking every earlier [`VERSION`]. A new
//! call or field needs no new version: a keeper refuses the one and ignores the other.

use downbeat_ports::RuntimeResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const VERSION: u32 = 1;

/// From the host.
#[derive(Serialize, Deserialize)]
pub struct Request<C> {
    pub id: u64,
    pub call: C,
}

/// From the keeper.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// The first message of a connection.
    Hello {
        version: u32,
    },
    Reply {
        id: u64,
        result: RuntimeResult<Value>,
    },
    /// The spool now holds the reports up to this number.
    Spooled(u64),
}
