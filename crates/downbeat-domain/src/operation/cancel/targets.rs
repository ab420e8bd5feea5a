//! Which agents a cancel still has to stop.

use super::Cancel;
use crate::{Operation, Outcome, Reader, Result, RuntimeId, Turn, TurnRef, WorkspaceId};

/// The targets of a cancel that one agent process runs, and that have no outcome yet.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AgentTargets {
    /// The process.
    pub runtime: RuntimeId,
    /// Its native children among the targets, deepest first.
    pub native: Vec<TurnRef>,
    /// Its own open turn, if that is a target. Otherwise the process must not be killed.
    pub own: Option<TurnRef>,
    /// Whether that turn has ended, and only waits for its children.
    own_is_held: bool,
}

impl AgentTargets {
    /// The turns that the agent is still running, deepest first.
    pub fn turns(&self) -> Vec<TurnRef> {
        let own = self.own.iter().filter(|_| !self.own_is_held);
        self.native.iter().chain(own).cloned().collect()
    }
}

/// # Cancels
impl Reader<'_> {
    /// The open cancel that targets `turn`. Of several, the first stored.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn open_cancel(&self, turn: &Turn) -> Result<Option<Operation>> {
        for id in &turn.cancels {
            if let Some(open) = self.rows.operation(&turn.workspace, id)?.filter(Operation::is_open)
            {
                return Ok(Some(open));
            }
        }
        Ok(None)
    }

    /// The agents that `cancel` must still ask to stop, or kill.
    ///
    /// A turn that was never sent, has ended or has no process needs no call: it is recorded in
    /// `cancel` as canceled.
    ///
    /// # Errors
    ///
    /// `not_found` if a target is not in `workspace`.
    pub fn agents_to_stop(
        &self,
        workspace: &WorkspaceId,
        cancel: &mut Cancel,
    ) -> Result<Vec<AgentTargets>> {
        let mut agents: Vec<AgentTargets> = Vec::new();
        for target in cancel.targets.clone() {
            let turn = self.turn(&target.key(workspace))?;
            if !turn.is_open() || cancel.outcome_of(&target).is_some() {
                continue;
            }
            let owner = self.process_owner(&turn.key().session)?;
            let running = owner.runtime.clone().filter(|_| !turn.is_unsent() && !turn.is_held());
            let Some(runtime) = running else {
                cancel.record_outcome([target], Outcome::Canceled);
                continue;
            };
            if agents.iter().all(|agent| agent.runtime != runtime) {
                let own =
                    owner.active_turn_key().filter(|own| cancel.targets.contains(&own.to_ref()));
                let own_is_held =
                    own.as_ref().map_or(Ok(false), |own| self.turn(own).map(|t| t.is_held()))?;
                agents.push(AgentTargets {
                    runtime: runtime.clone(),
                    native: Vec::new(),
                    own: own.map(|own| own.to_ref()),
                    own_is_held,
                });
            }
            if let Some(agent) = agents.iter_mut().find(|agent| agent.runtime == runtime)
                && owner.id != target.session
            {
                agent.native.push(target);
            }
        }
        Ok(agents)
    }
}
