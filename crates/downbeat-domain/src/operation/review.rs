//! Passing on to the whole of a race what has happened to one entrant.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Operation, OperationResult, OperationStatus, Task, Timing};
use crate::{Failure, Reader, RequestId, Result, Scope, Timestamp, TurnKey, Tx};

/// The task of naming the winner of a session's [race](crate::race), or of stopping its other
/// entrants at their budget. Its whole effect is a rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RaceReview {
    /// What tells it from the session's other reviews.
    pub name: String,
}

/// The [`Completion`] of a [`RaceReview`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reviewed;

impl Rules for RaceReview {
    fn intent(&self) -> Task {
        self.clone().into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::derived([self.name.as_str()]))
    }

    /// A review that has yet to run will see all that has happened by then.
    fn covered_by(&self, store: Reader<'_>, turn: &TurnKey) -> Result<Option<Operation>> {
        let open = store.rows().open_operations(&Scope::Session(turn.session.clone()))?;
        let has_yet_to_run = |it: &Operation| {
            it.subject.kind == Self::KIND && it.status() == OperationStatus::Prepared
        };
        Ok(open.into_iter().find(has_yet_to_run))
    }

    /// If it were given up, a race that has been won would go on.
    fn retry_at(
        &self,
        timing: &Timing,
        operation: &Operation,
        _: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        Some(now + timing.backoff(operation.attempt))
    }

    fn counted_attempts(&self, _: &Operation) -> u32 {
        0
    }

    fn spans_trees(&self) -> bool {
        true
    }

    fn is_about_a_turn() -> bool {
        false
    }

    fn runs_in_order() -> bool {
        false
    }

    /// Only a damaged row gets here, and the race still needs its review.
    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        let failed = tx.end_as_failed(operation, error)?;
        tx.request_race_review(failed.session()).map(|()| failed)
    }
}

impl Completion for Reviewed {}

impl Complete for Reviewed {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        operation.task_as::<RaceReview>()?;
        tx.review_race(operation.session())?;
        Ok(OperationResult::Applied.into())
    }
}
