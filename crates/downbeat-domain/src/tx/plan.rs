//! Approving the plan of a finished turn.

use super::Tx;
use crate::error::refuse;
use crate::{Lease, Outcome, PlanDecision, PlanStep, Result, Task, TurnKey};

const IMPLEMENT: &str = "Implement the plan.";

#[doc(hidden)]
impl Tx<'_> {
    /// Does the store's part of a plan decision's next step, and checkpoints it.
    pub fn take_plan_step(&mut self, lease: &Lease) -> Result<PlanStep> {
        let operation = self.held(lease)?;
        let Task::ApprovePlan(decision) = operation.task else {
            refuse!(SubjectState, "operation {} is no plan decision", operation.id);
        };
        let turn = &operation.subject.turn;
        let step = match decision.step {
            PlanStep::Prepared => {
                self.edit_session(&turn.session, |session| session.mode = session.acting_mode())?;
                PlanStep::PlanModeLeft
            }
            PlanStep::PlanModeLeft | PlanStep::PromptSubmitted => {
                if self.read().session(&turn.session)?.closed {
                    refuse!(SubjectState, "the session was closed before its plan was implemented");
                }
                let request = PlanDecision::prompt_request(&operation.id);
                self.submit_sequel(turn, &operation.id, request, IMPLEMENT)?;
                PlanStep::PromptSubmitted
            }
        };
        self.checkpoint(lease, &Task::ApprovePlan(PlanDecision { step, ..decision }))?;
        Ok(step)
    }

    pub(super) fn check_plan(&mut self, key: &TurnKey) -> Result<()> {
        let (session, turn) = (self.read().session(&key.session)?, self.read().turn(key)?);
        let name = &session.name;
        if session.info.as_ref().is_some_and(|info| info.plan_mode.is_none()) {
            refuse!(InvalidArgument, "the agent of {name} has no plan mode; send a prompt instead");
        }
        if session.last_turn.as_ref() != Some(&key.id) {
            refuse!(SubjectState, "only the plan of the latest turn of {name} can be approved");
        }
        if turn.is_open() {
            refuse!(SubjectState, "the latest turn of {name} is still open; if it asks, answer it");
        }
        if turn.outcome() != Some(Outcome::Completed) {
            refuse!(SubjectState, "the latest turn of {name} has not completed");
        }
        if !turn.planned {
            refuse!(
                SubjectState,
                "the latest turn of {name} made no plan; run one in the mode `plan`"
            );
        }
        if let Some(parent) = session.parent_key() {
            self.read().admit_child(&parent)?;
        }
        self.edit_session(&key.session, |session| session.closed = false).map(drop)
    }
}
