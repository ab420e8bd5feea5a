//! Which node runs which sessions, turns and operations.

use super::{Reader, found};
use crate::{
    ErrorCode, Node, NodeId, NodeStatus, NodeView, Operation, Result, Runtime, Scope, Session,
    SessionKey, Turn,
};

impl Reader<'_> {
    /// One node.
    pub fn node(&self, id: &NodeId) -> Result<Node> {
        found(self.rows.node(id)?, || format!("there is no node {id}"))
    }

    /// Every node, with how busy it is.
    pub fn node_views(&self) -> Result<Vec<NodeView>> {
        let runtimes = self.rows.runtimes()?;
        let turns = self.rows.open_turns()?;
        let agents = self.owners(runtimes.into_iter().map(|runtime| runtime.session))?;
        let turns = self.owners(turns.iter().map(|turn| turn.key().session))?;
        let view = |node: Node| NodeView {
            agents: agents.iter().flatten().filter(|owner| **owner == node.id).count(),
            open_turns: turns.iter().flatten().filter(|owner| **owner == node.id).count(),
            name: node.id,
            status: node.status,
            started_at: node.started_at,
            seen_at: node.seen_at,
        };
        Ok(self.rows.nodes()?.into_iter().map(view).collect())
    }

    /// Whether the node of `session` is heard from. A session with no node counts as `up`.
    pub fn node_status(&self, session: &Session) -> Result<NodeStatus> {
        session.node.as_ref().map_or(Ok(NodeStatus::Up), |id| Ok(self.node(id)?.status))
    }

    /// The open operations that `node` must carry out, oldest first. With no node, all of them.
    pub fn open_operations_of(&self, node: Option<&NodeId>) -> Result<Vec<Operation>> {
        match node {
            Some(node) => self.rows.open_operations_on_node(node),
            None => self.rows.open_operations(&Scope::Store),
        }
    }

    /// The runtimes of `node`. With no node, all of them.
    #[doc(hidden)]
    pub fn runtimes_of(&self, node: Option<&NodeId>) -> Result<Vec<Runtime>> {
        self.on_node(node, self.rows.runtimes()?, |runtime| runtime.session.clone())
    }

    /// The open turns of `node`, deepest first. With no node, all of them.
    #[doc(hidden)]
    pub fn open_turns_of(&self, node: Option<&NodeId>) -> Result<Vec<Turn>> {
        let mut turns = self.on_node(node, self.rows.open_turns()?, |turn| turn.key().session)?;
        // A parent is always opened before its children.
        turns.reverse();
        Ok(turns)
    }

    /// Whether `node` runs the agent of `session`. With no node, it is always so.
    #[doc(hidden)]
    pub fn is_run_by(&self, node: Option<&NodeId>, session: &SessionKey) -> Result<bool> {
        Ok(node.is_none() || owner(self.rows.session(session))?.as_ref() == node)
    }

    fn on_node<T>(
        &self,
        node: Option<&NodeId>,
        rows: Vec<T>,
        session: impl Fn(&T) -> SessionKey,
    ) -> Result<Vec<T>> {
        let kept = |row| self.is_run_by(node, &session(&row)).map(|runs| runs.then_some(row));
        rows.into_iter().filter_map(|row| kept(row).transpose()).collect()
    }

    fn owners(&self, sessions: impl Iterator<Item = SessionKey>) -> Result<Vec<Option<NodeId>>> {
        sessions.map(|key| owner(self.rows.session(&key))).collect()
    }
}

/// The node of a session. One whose row is damaged has none, so that lists still work.
pub(crate) fn owner(session: Result<Option<Session>>) -> Result<Option<NodeId>> {
    match session {
        Err(error) if error.code == ErrorCode::StoreDamaged => Ok(None),
        session => Ok(session?.and_then(|session| session.node)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_session_has_no_node_but_an_outage_is_passed_on() {
        assert_eq!(owner(Err(ErrorCode::StoreDamaged.because("bad row"))), Ok(None));
        let outage = ErrorCode::StoreUnavailable.because("no reply");
        assert_eq!(owner(Err(outage.clone())), Err(outage));
    }
}
