//! A node: one of several hosts that share a store.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{NodeId, RuntimeId, Timestamp};

/// One of several hosts that share a store. It runs the agents of its own sessions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub id: NodeId,
    /// Whether it is heard from.
    pub status: NodeStatus,
    /// Identifies the machine and folder that hold its agents, so that no other takes its name.
    pub home: String,
    /// How many times it has started.
    #[serde(rename = "life")]
    #[doc(hidden)]
    pub generation: u64,
    /// When it last started.
    pub started_at: Timestamp,
    /// Its last heartbeat.
    pub seen_at: Timestamp,
    /// The agents that it had when it was declared lost, each with the home that must end it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    pub abandoned: BTreeMap<RuntimeId, String>,
}

impl Node {
    /// A node that has never started. It counts as lost, so any home can start under its name.
    #[doc(hidden)]
    pub fn awaited(id: NodeId, now: Timestamp) -> Self {
        Self {
            id,
            status: NodeStatus::Lost,
            home: String::new(),
            generation: 0,
            started_at: now,
            seen_at: now,
            abandoned: BTreeMap::new(),
        }
    }
}

/// Whether a node is heard from.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum NodeStatus {
    /// It sends heartbeats.
    Up,
    /// It has gone silent. Its agents may well be working, and its turns are left as they are.
    Unreachable,
    /// A person gave it up. Its turns have ended, and it can write nothing until it starts anew.
    Lost,
}

/// One start of a node. It lets that host write until the node starts again or is declared lost.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Membership {
    /// The node.
    pub node: NodeId,
    /// Which of its starts this is.
    pub generation: u64,
    /// Where its agents are.
    pub home: String,
}

impl Membership {
    /// The abandoned agents of `node` that run in this host's home. Only this host can end them.
    pub fn abandoned_here(&self, node: &Node) -> Vec<RuntimeId> {
        let here = node.abandoned.iter().filter(|(_, home)| **home == self.home);
        here.map(|(runtime, _)| runtime.clone()).collect()
    }
}

/// A node as clients see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct NodeView {
    /// Its name.
    pub name: NodeId,
    /// Whether it is heard from.
    pub status: NodeStatus,
    /// When it last started.
    pub started_at: Timestamp,
    /// Its last heartbeat.
    pub seen_at: Timestamp,
    /// How many agent processes it has.
    pub agents: usize,
    /// How many of its turns are open.
    pub open_turns: usize,
}
