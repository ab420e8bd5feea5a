//! What a host and a keeper say to each other: one JSON value on each line.
//!
//! A keeper outlives upgrades, so a host must go on speaking every earlier [`VERSION`]. A new
//! call or field needs no new version: an old keeper refuses the call, or ignores
//! the field.

use std::time::Duration;

use downbeat_ports::RuntimeResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits;

pub const VERSION: u32 = 1;

/// The limits that a keeper gets as an argument.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct KeeperLimits {
    /// How long it holds an idle agent while no host is attached.
    pub unattended: Duration,
    /// How many bytes it spools before it stops reading the agent.
    pub spool_bytes: u64,
}

impl Default for KeeperLimits {
    fn default() -> Self {
        Self { unattended: limits::UNATTENDED, spool_bytes: limits::SPOOL_BYTES }
    }
}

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
