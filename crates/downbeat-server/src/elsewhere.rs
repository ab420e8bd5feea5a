//! Requests for sessions that are on another node.
//!
//! This machine cannot look at their folders or their agents, so those are checked when the agent
//! starts. What the caller brings for the agent is dropped: it could get there only by the store.

use std::path::Path;

use downbeat_domain::{
    Agent, Error, ErrorCode, NewSession, NodeId, NodeStatus, Result, Session, SessionKey,
};

use crate::api::TurnRequest;
use crate::server::App;

impl App {
    /// `node`, unless it is this one.
    pub(crate) fn other_node<'n>(&self, node: &'n Option<NodeId>) -> Option<&'n NodeId> {
        node.as_ref().filter(|_| *node != self.host.node())
    }

    /// The other node that has the files of `session`, unless that is lost, and they with it.
    pub(crate) async fn node_with_files(&self, session: &Session) -> Result<Option<NodeId>> {
        let Some(node) = self.other_node(&session.node).cloned() else { return Ok(None) };
        let node = self.host.read(move |store| store.node(&node)).await?;
        Ok((node.status != NodeStatus::Lost).then_some(node.id))
    }
}

/// The session that `request` makes on `node`.
pub(crate) fn new_session(
    node: &NodeId,
    key: SessionKey,
    agent: Agent,
    request: &TurnRequest,
) -> Result<NewSession> {
    if request.worktree {
        return Err(only_there(node, "make a worktree"));
    }
    let cwd = request.cwd.as_ref().or(request.caller.cwd.as_ref());
    let cwd = cwd.filter(|cwd| Path::new(cwd).is_absolute()).ok_or_else(|| {
        let message = format!("give the absolute path of a folder on {node} as `cwd`");
        ErrorCode::InvalidArgument.because(message)
    })?;
    let mut new = NewSession::new(key, agent, cwd);
    new.node = Some(node.clone());
    Ok(new)
}

pub(crate) fn only_there(node: &NodeId, action: &str) -> Error {
    ErrorCode::InvalidArgument
        .because(format!("only the node {node} can {action} there; send this to its daemon"))
}
