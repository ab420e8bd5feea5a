//! Compares the record with what the agents really did.

use downbeat_domain::{
    FailureCode, Operation, OperationResult, OperationState, Outcome, Task, Turn, TurnState,
};

use super::{Audit, Checked, require};
use crate::agents::{Agents, End};

/// Whether the turn ended as `execution_status_unknown`.
pub fn is_unknown(turn: &Turn) -> bool {
    matches!(&turn.state, TurnState::Held(result) | TurnState::Settled(result)
        if result.has_code(FailureCode::ExecutionStatusUnknown))
}

impl Audit {
    /// `turn` has just settled.
    pub(super) fn check_outcome(&self, turn: &Turn, agents: &Agents) -> Checked {
        let (outcome, job) = (turn.outcome().expect("it has settled"), agents.job(&turn.key()));
        let is_asked_for = outcome != Outcome::Canceled || !turn.cancels.is_empty();
        require!(NoFalseOutcome, is_asked_for, "nobody canceled {turn:?}");
        if is_unknown(turn) {
            return Ok(());
        }

        let was_held = self.held.contains(&turn.key());
        let is_true = match job.map(|job| job.end) {
            // A turn with no prompt was opened only to hold a user's collaboration.
            None => outcome != Outcome::Completed || !self.record.prompts.contains_key(&turn.key()),
            Some(None) => false,
            Some(Some(End::CutOff)) => outcome != Outcome::Completed,
            Some(Some(End::Reported(_))) if was_held && outcome == Outcome::Canceled => true,
            Some(Some(End::Reported(Outcome::Canceled))) => {
                matches!(outcome, Outcome::Canceled | Outcome::Interrupted)
            }
            Some(Some(End::Reported(said))) => outcome == said,
        };
        require!(NoFalseOutcome, is_true, "the record has {turn:?}, and the agent {job:?}");
        Ok(())
    }

    /// `operation` has just ended.
    pub(super) fn check_result(&self, operation: &Operation, agents: &Agents) -> Checked {
        let (turn, job) = (&operation.subject.turn, agents.job(&operation.subject.turn));
        let is_true = match (operation.result(), &operation.task) {
            (Some(OperationResult::Delivered), _) => job.is_some(),
            (Some(OperationResult::Answered), Task::Answer(task)) => {
                let mut questions = job.into_iter().flat_map(|job| &job.questions);
                questions.any(|it| {
                    it.request == task.request && it.answer.as_ref() == Some(&task.answer)
                })
            }
            (Some(OperationResult::Applied), Task::ApprovePlan(_)) => operation
                .implementing_turn()
                .is_some_and(|turn| self.record.prompts.contains_key(&turn)),
            (Some(result), Task::Cancel(cancel)) => {
                let outcome = |key| self.record.turns[&key].outcome();
                let targets = cancel.targets.iter().map(|it| it.key(&turn.session.workspace));
                targets.map(outcome).all(|outcome| outcome.is_some())
                    && (result == OperationResult::Canceled)
                        == (outcome(turn.clone()) == Some(Outcome::Canceled))
            }
            _ => true,
        };
        let is_true = is_true && Self::is_steering_true(operation, agents);
        require!(NoFalseOutcome, is_true, "the record has {operation:?}, and the agent {job:?}");

        // Only these have a step that the rules may refuse, if their session has moved on.
        let was_refused = matches!(&operation.state, OperationState::Failed(error)
            if error.code == FailureCode::Rejected);
        let may_be =
            matches!(operation.task, Task::ApprovePlan(_) | Task::Land(_) | Task::Unreadable(_));
        require!(NothingLost, !was_refused || may_be, "the rules refused a step of {operation:?}");
        Ok(())
    }
}
