//! An agent's tools for children of its own, over MCP.
//!
//! ```text
//! agent ── MCP on stdio ── relay ── the daemon's socket ── routes ── downbeat-app
//! ```
//!
//! The relay lives as long as its agent and keeps no state, so a call outlasts the daemon. Its two
//! routes are no part of the public API, but an old relay meets a new daemon: they may only grow.

mod catalog;
mod key;
mod relay;
mod routes;

use downbeat_domain::SessionId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::key::{sandbox_tools_key, tools_key};
pub use self::relay::{relay_tools, relay_tools_to};
pub(crate) use self::routes::{Caller, router};

const CALL_ROUTE: &str = "/tools/call";
const COLLECT_ROUTE: &str = "/tools/collect";

/// One call of a tool. Sending it again does no harm.
#[derive(Serialize, Deserialize)]
struct Call {
    key: String,
    tool: String,
    arguments: Map<String, Value>,
    /// How long the agent has waited already, which counts against the call's timeout.
    elapsed_ms: u64,
}

/// The reply to a call.
#[derive(Default, Serialize, Deserialize)]
struct CallReply {
    text: String,
    /// The children whose results are in `text`.
    results_of: Vec<SessionId>,
}

/// Says that the agent has received these results.
#[derive(Serialize, Deserialize)]
struct Collected {
    key: String,
    children: Vec<SessionId>,
}
