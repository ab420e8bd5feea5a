//! Giving a session another agent, when its own has met a usage limit.
//!
//! # Invariant: the agent changes only once the old one is dead
//!
//! So no late report of that one can give the new one its conversation, its model or its options.
//! The operation runs in line, after the delivery of the last prompt, and reserves the queue.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Rules};
use super::{Completion, Ending, Operation, OperationResult, Task};
use crate::error::refuse;
use crate::goal::RoundEnd;
use crate::session::{FormerAgent, PLAN_MODE};
use crate::{
    Agent, ConversationStart, EventBody, Failure, OperationId, Page, RequestId, Result, Session,
    TurnKey, Tx,
};

/// How many turns are read at a time.
const BATCH: usize = 256;

/// The task of ending a session's agent, and making `to` its agent from then on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentSwitch {
    /// What tells it from the session's other switches.
    pub name: String,
    /// The agent that takes over.
    pub to: Agent,
}

/// The [`Completion`] of an [`AgentSwitch`]: the session has no agent process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AgentEnded;

impl Rules for AgentSwitch {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::derived([self.name.as_str()]))
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        tx.reserve_queue(&turn.session, id)?;
        // Work that the agent begins by itself from now on is then canceled, and not just cut off.
        if let Some(runtime) = tx.read().session(&turn.session)?.runtime {
            tx.retire(&runtime)?;
        }
        Ok(self.intent())
    }

    fn spans_trees(&self) -> bool {
        true
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        let failure = error.code.because(format!("the work could not be handed off: {error}"));
        tx.edit_goal(operation.session(), |goal| {
            goal.last_end = RoundEnd::Fatal(failure);
            goal.limit.iter_mut().for_each(|limit| limit.handed_to = None);
        })?;
        tx.end_as_failed(operation, error)
    }
}

impl Completion for AgentEnded {}

impl Complete for AgentEnded {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let to = &operation.task_as::<AgentSwitch>()?.to;
        let session = tx.read().session(operation.session())?;
        if session.runtime.is_some() {
            refuse!(SubjectState, "the agent of {} is still running", session.name);
        }
        tx.switch_agent(&session, to)?;
        Ok(OperationResult::Applied.into())
    }
}

impl Tx<'_> {
    fn switch_agent(&mut self, old: &Session, to: &Agent) -> Result<()> {
        let key = old.key();
        let from = old.agent.name.clone();
        let former = FormerAgent { name: from.clone(), last_turn: self.read().turn_count(old)? };
        self.forget_fork_points(old)?;
        self.edit_session(&key, |session| {
            session.former_agents.push(former);
            session.agent = to.clone();
            session.context = ConversationStart::Fresh;
            session.owes_seed = true;
            session.usage.context_cost = session.imported.is_some().then_some(0.0);
            session.usage.context_used = None;
            // These are in the old agent's terms. Plan mode is kept, or the new one could act.
            session.mode = old.is_in_plan_mode().then(|| PLAN_MODE.to_owned());
            session.mode_before_plan = None;
            session.model = None;
            session.agent_set_model = false;
            session.options.clear();
            session.commands = Default::default();
            session.info = None;
        })?;
        self.edit_goal(&key, |goal| goal.last_end = RoundEnd::HandedOff)?;
        self.emit(&key, None, EventBody::SessionAgentChanged { from, to: to.name.clone() })
    }

    /// A fork point lies in the old agent's history, which the new one cannot cut.
    fn forget_fork_points(&mut self, session: &Session) -> Result<()> {
        let mut page = Page::oldest(BATCH);
        loop {
            let turns = self.rows.turns(&session.key(), &page)?;
            for turn in turns.iter().filter(|turn| turn.fork_point.is_some()) {
                self.edit_turn(&turn.key(), |turn| turn.fork_point = None)?;
            }
            let Some(last) = turns.last() else { return Ok(()) };
            page = page.beyond(Some(last.id.clone()));
        }
    }
}
