//! Approving the plan of a finished turn.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Lease, Operation, OperationKind, OperationResult, Task};
use crate::error::refuse;
use crate::{
    Action, ClientRequestId, Decider, EventBody, Interaction, OperationId, Outcome, Prompt, Reader,
    Result, Session, Turn, TurnKey, Tx,
};

const IMPLEMENT: &str = "Implement the plan.";

/// The task of leaving plan mode, and sending the prompt to implement a finished turn's plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanDecision {
    /// The client's id for it, which makes a retry harmless.
    pub key: ClientRequestId,
    /// The last step that is done.
    pub step: PlanStep,
}

impl PlanDecision {
    /// The approval that the client calls `key`.
    pub fn new(key: ClientRequestId) -> Self {
        Self { key, step: PlanStep::Prepared }
    }

    /// The id under which the decision `operation` submits its prompt.
    fn prompt_request(operation: &OperationId) -> ClientRequestId {
        ClientRequestId::labeled("plan-decision", operation)
    }
}

/// The steps of a [`PlanDecision`], in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanStep {
    /// The decision is stored.
    Prepared,
    /// The session is out of plan mode.
    PlanModeLeft,
    /// The prompt to implement the plan is stored.
    PromptSubmitted,
}

/// The [`Completion`] of a [`PlanDecision`] that has taken all its steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PlanApproved;

impl Operation {
    /// For a plan decision, the turn that implements the plan, or will.
    pub fn implementing_turn(&self) -> Option<TurnKey> {
        (self.subject.kind == PlanDecision::KIND)
            .then(|| Prompt::turn_for(self.session(), &PlanDecision::prompt_request(&self.id)))
    }
}

impl Rules for PlanDecision {
    fn intent(&self) -> Task {
        Self::new(self.key.clone()).into()
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        tx.check_plan(turn)?;
        let session = tx.edit_session(&turn.session, |session| session.closed = false)?;
        tx.check_node(&session)?;
        tx.reserve_queue(&turn.session, id)?;
        Ok(self.intent())
    }

    fn may_become(&self, next: &Task) -> bool {
        Self::from_task(next).is_some_and(|next| self.step <= next.step)
    }

    fn completed_event(operation: OperationId, _: OperationKind, ending: Ending) -> EventBody {
        EventBody::PlanDecisionCompleted { operation, result: ending.result }
    }
}

impl Completion for PlanApproved {}

impl Complete for PlanApproved {
    fn apply(&self, _: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        if operation.task_as::<PlanDecision>()?.step != PlanStep::PromptSubmitted {
            refuse!(SubjectState, "operation {} has not submitted its prompt", operation.id);
        }
        Ok(OperationResult::Applied.into())
    }
}

impl Session {
    /// Whether `last`, its latest turn, has left a plan that nobody has approved or rejected.
    pub(crate) fn has_plan_ready(&self, last: &Turn) -> bool {
        let is_made = last.planned && last.outcome() == Some(Outcome::Completed);
        is_made && !last.files.rewound && self.is_in_plan_mode() && self.answered_plan.is_none()
    }
}

impl Reader<'_> {
    /// The question by which the latest plan of `session` was approved, if it was.
    pub(crate) fn plan_approval(&self, session: &Session) -> Result<Option<Interaction>> {
        let Some(id) = &session.answered_plan else { return Ok(None) };
        let action = |asked: &Interaction| asked.answer.as_ref()?.action;
        Ok(self.rows.interaction(id)?.filter(|asked| action(asked) == Some(Action::Approve)))
    }
}

/// # Approving plans
impl Tx<'_> {
    /// Makes the store's changes for a plan decision's next step, and checkpoints that step.
    ///
    /// Returns the step. After the last one, a repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `subject_state` if the operation is no plan
    /// decision or its session has been closed.
    pub fn take_plan_step(&mut self, lease: &Lease) -> Result<PlanStep> {
        let operation = self.leased(lease)?;
        let decision = operation.task_as::<PlanDecision>()?.clone();
        let turn = &operation.subject.turn;
        let step = match decision.step {
            PlanStep::Prepared => {
                self.edit_session(&turn.session, |it| it.choose_mode(it.acting_mode()))?;
                PlanStep::PlanModeLeft
            }
            PlanStep::PlanModeLeft | PlanStep::PromptSubmitted => {
                if self.read().session(&turn.session)?.closed {
                    refuse!(SubjectState, "the session was closed before its plan was implemented");
                }
                let request = PlanDecision::prompt_request(&operation.id);
                self.submit_at_front(turn, &operation.id, request, IMPLEMENT)?;
                PlanStep::PromptSubmitted
            }
        };
        self.checkpoint(lease, &PlanDecision { step, ..decision }.into())?;
        Ok(step)
    }

    /// Refuses unless the turn is the latest of its session, has completed and made a plan.
    fn check_plan(&self, key: &TurnKey) -> Result<()> {
        let session = self.read().session(&key.session)?;
        let turn = self.read().turn(key)?;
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
        let approval = self.read().plan_approval(&session)?;
        if approval.is_some_and(|asked| asked.decided == Some(Decider::User)) {
            refuse!(SubjectState, "the plan of {name} was approved during its turn; send a prompt");
        }
        if let Some(parent) = session.parent_key() {
            self.read().admit_child(&parent)?;
        }
        Ok(())
    }
}
