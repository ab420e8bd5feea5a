//! Requests for sessions that are on another node.
//!
//! This machine cannot look at their folders or their agents, so those are checked when the agent
//! starts. What the caller brings for the agent is dropped: it could get there only by the store.

use downbeat_domain::{Error, NodeId, NodeStatus, Result, Session};

use crate::App;
use crate::app::invalid;

impl App {
    /// `node`, unless it is this one.
    pub(crate) fn other_node<'n>(&self, node: &'n Option<NodeId>) -> Option<&'n NodeId> {
        node.as_ref().filter(|_| *node != self.host.node())
    }

    /// The other node that has the files of `session`. A lost node has none.
    pub(crate) async fn node_with_files(&self, session: &Session) -> Result<Option<NodeId>> {
        let Some(node) = self.other_node(&session.node).cloned() else { return Ok(None) };
        let node = self.host.read(move |store| store.node(&node)).await?;
        Ok((node.status != NodeStatus::Lost).then_some(node.id))
    }
}

/// The refusal of `action`, which needs the files of `node`.
pub(crate) fn only_on(node: &NodeId, action: &str) -> Error {
    invalid(format!("only the node {node} can {action} there; send this to its daemon"))
}
