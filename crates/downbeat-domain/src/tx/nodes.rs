//! The life of a node: joining, heartbeats, silence and being given up.
//!
//! # Invariant: once a node is declared lost, nothing that it was doing reaches the store
//!
//! Each transaction of a node begins with [`Tx::act_as`], and [`Tx::join`] and [`Tx::lose_node`]
//! have the whole store to themselves. So the fence is checked in the commit that it guards.

use std::time::Duration;

use super::Tx;
use crate::error::refuse;
use crate::{
    ErrorCode, EventBody, ExitCause, FailureCode, Membership, Node, NodeId, NodeStatus, Result,
    RuntimeId, Session, TurnResult,
};

#[doc(hidden)]
impl Tx<'_> {
    /// Records a start of the node `id`, whose agents are in `home`. Lock the whole store for it.
    ///
    /// Only a node that was declared lost may come back with another home.
    pub fn join(&mut self, id: &NodeId, home: &str) -> Result<Membership> {
        let before = self.rows.node(id)?;
        if before.as_ref().is_some_and(|it| it.home != home && it.status != NodeStatus::Lost) {
            refuse!(
                Conflict,
                "the node {id} has its agents elsewhere; choose another name, or declare it lost"
            );
        }
        let node = Node {
            id: id.clone(),
            status: before.as_ref().map_or(NodeStatus::Up, |before| before.status),
            home: home.to_owned(),
            generation: before.as_ref().map_or(0, |before| before.generation).saturating_add(1),
            started_at: self.now,
            seen_at: self.now,
            abandoned: before.map(|before| before.abandoned).unwrap_or_default(),
        };
        let membership =
            Membership { node: id.clone(), generation: node.generation, home: home.to_owned() };
        self.save_node(node, NodeStatus::Up).map(|()| membership)
    }

    /// Makes this a transaction of `member`, or is `store_locked` if its node has since been
    /// lost or started again.
    ///
    /// New root sessions then go to that node, and it claims the operations of no other.
    pub fn act_as(&mut self, member: &Membership) -> Result<()> {
        let id = &member.node;
        let why = match self.rows.node(id)? {
            Some(node) if node.status == NodeStatus::Lost => "was declared lost",
            Some(node) if node.generation == member.generation => {
                self.node = Some(node.id);
                return Ok(());
            }
            _ => "was started a second time",
        };
        Err(ErrorCode::StoreLocked.because(format!("the node {id} {why}; this host must stop")))
    }

    /// Records that a node is alive.
    pub fn heartbeat(&mut self, member: &Membership) -> Result<()> {
        self.act_as(member)?;
        let node = Node { seen_at: self.now, ..self.read().node(&member.node)? };
        self.save_node(node, NodeStatus::Up)
    }

    /// Marks a node unreachable if it has sent no heartbeat for `silence`. No turn ends for that.
    pub fn mark_if_silent(&mut self, id: &NodeId, silence: Duration) -> Result<()> {
        let node = self.read().node(id)?;
        if node.status == NodeStatus::Up && self.now.since(node.seen_at) >= silence {
            self.save_node(node, NodeStatus::Unreachable)?;
        }
        Ok(())
    }

    /// Gives up an unreachable node: ends its operations, turns and runtimes, and fences it.
    /// Lock the whole store for it.
    pub fn lose_node(&mut self, id: &NodeId) -> Result<()> {
        let mut node = self.read().node(id)?;
        match node.status {
            NodeStatus::Up => refuse!(SubjectState, "the node {id} is up; stop it first"),
            NodeStatus::Lost => return Ok(()),
            NodeStatus::Unreachable => {}
        }
        let operations = self.read().open_operations_of(Some(id))?;
        let turns = self.read().open_turns_of(Some(id))?;
        let runtimes = self.read().runtimes_of(Some(id))?;
        node.abandoned.extend(runtimes.iter().map(|it| (it.id.clone(), node.home.clone())));
        self.save_node(node, NodeStatus::Lost)?;

        // First the queues, so that nothing that ends here starts a prompt.
        for key in turns.iter().map(|turn| turn.key().session) {
            self.pause_queue(&key)?;
        }
        for operation in &operations {
            let owner = self.read().process_owner(operation.session())?;
            self.pause_queue(&owner.key())?;
        }
        let cause = format!("the node {id} was declared lost");
        // Then the operations, so that no turn is taken for canceled.
        for operation in operations {
            let failure = FailureCode::RuntimeUnavailable.because(&cause);
            operation.subject.kind.abandon(self, operation, &failure)?;
        }
        for turn in turns {
            let result = if turn.is_unsent() {
                FailureCode::AgentLost.because(format!("{cause} before it sent the prompt")).into()
            } else {
                TurnResult::unknown(&cause)
            };
            self.end_turn(&turn.key(), result)?;
        }
        for runtime in runtimes {
            self.end_runtime(&runtime.id, &ExitCause::FoundDead)?;
            self.forget_runtime(&runtime.id)?;
        }
        Ok(())
    }

    /// Records the end of an agent that the node `id` had when it was declared lost.
    pub fn forget_abandoned(&mut self, id: &NodeId, runtime: &RuntimeId) -> Result<()> {
        let mut node = self.read().node(id)?;
        node.abandoned.remove(runtime);
        self.rows.put_node(&node)
    }

    /// Refuses new work for a session whose node will never do it.
    pub(crate) fn check_node(&self, session: &Session) -> Result<()> {
        let name = &session.name;
        if session.node.is_none() && self.node.is_some() {
            refuse!(SubjectState, "{name} was made before the store had nodes; hand it off");
        }
        if let (Some(node), NodeStatus::Lost) = (&session.node, self.read().node_status(session)?) {
            refuse!(
                SubjectState,
                "{name} is on the lost node {node}; start that node, or hand the session off"
            );
        }
        Ok(())
    }

    /// Writes a node. A change of status is announced on each of its open turns.
    fn save_node(&mut self, node: Node, status: NodeStatus) -> Result<()> {
        if node.status != status {
            for turn in self.read().open_turns_of(Some(&node.id))? {
                let body = EventBody::NodeChanged { node: node.id.clone(), status };
                self.emit_on(&turn.key(), body)?;
            }
        }
        self.rows.put_node(&Node { status, ..node })
    }
}
