//! What a cancel still has to do.

use super::Reader;
use crate::{AgentTargets, Cancel, Operation, Outcome, Result, Turn, WorkspaceId};

#[doc(hidden)]
impl Reader<'_> {
    /// The open cancel that targets `turn`. Of several, the first stored.
    pub fn open_cancel(&self, turn: &Turn) -> Result<Option<Operation>> {
        for id in &turn.cancels {
            if let Some(open) = self.rows.operation(&turn.workspace, id)?.filter(Operation::is_open)
            {
                return Ok(Some(open));
            }
        }
        Ok(None)
    }

    /// Returns `cancel` with the outcomes that need no call, and the agents that must be called.
    ///
    /// A turn that was never sent, has ended, or has no process is stopped already.
    pub fn survey_cancel(
        &self,
        workspace: &WorkspaceId,
        mut cancel: Cancel,
    ) -> Result<(Cancel, Vec<AgentTargets>)> {
        let mut agents: Vec<AgentTargets> = Vec::new();
        for target in cancel.targets.clone() {
            let turn = self.turn(&target.key(workspace))?;
            if !turn.is_open() || cancel.outcome_of(&target).is_some() {
                continue;
            }
            let owner = self.process_owner(&turn.key().session)?;
            let running = owner.runtime.clone().filter(|_| !turn.is_unsent() && !turn.is_held());
            let Some(runtime) = running else {
                cancel.learn([target], Outcome::Canceled);
                continue;
            };
            if agents.iter().all(|agent| agent.runtime != runtime) {
                let own =
                    owner.active_turn_key().filter(|own| cancel.targets.contains(&own.to_ref()));
                let own_is_held =
                    own.as_ref().map_or(Ok(false), |own| self.turn(own).map(|t| t.is_held()))?;
                let (runtime, own) = (runtime.clone(), own.map(|own| own.to_ref()));
                agents.push(AgentTargets { runtime, native: Vec::new(), own, own_is_held });
            }
            if let Some(agent) = agents.iter_mut().find(|agent| agent.runtime == runtime)
                && owner.id != target.session
            {
                agent.native.push(target);
            }
        }
        Ok((cancel, agents))
    }
}
