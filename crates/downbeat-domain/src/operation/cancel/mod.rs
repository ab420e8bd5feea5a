//! Storing a cancel, and settling its targets.
//!
//! # Invariant: nothing new appears below a turn that is being canceled
//!
//! The targets are fixed, and each is marked, in the transaction that stores the cancel. Every
//! new child passes [`Reader::admit_child`], which looks for that mark.

mod targets;
mod task;

pub use self::targets::AgentTargets;
pub use self::task::{
    Cancel, CancelReason, CancelStage, CancelSummary, CancelVerdict, Stopped, TargetOutcome,
};
use super::rules::{Complete, Kind, Rules};
use super::{
    Completion, Ending, Lease, Operation, OperationKind, OperationResult, OperationState, Task,
    Timing,
};
use crate::error::refuse;
use crate::{
    EventBody, Failure, OperationId, Outcome, Reader, Result, RuntimeId, RuntimeState, Timestamp,
    Turn, TurnKey, TurnResult, TurnState, Tx, WorkspaceId,
};

impl Rules for Cancel {
    fn intent(&self) -> Task {
        Self::new(self.reason).into()
    }

    fn covered_by(&self, store: Reader<'_>, turn: &TurnKey) -> Result<Option<Operation>> {
        store.open_cancel(&store.turn(turn)?)
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        let targets = tx.read().open_tree(turn)?;
        for target in &targets {
            tx.edit_turn(&target.key(), |turn| turn.cancels.push(id.clone()))?;
        }
        let targets = targets.iter().map(Turn::to_ref).collect();
        let cancel = Self { targets, ..Self::new(self.reason) };
        tx.announce_cancel(&turn.session.workspace, id, &cancel)?;
        tx.cancel_goal_with(turn, self.reason)?;
        if matches!(self.reason, CancelReason::UserRequested | CancelReason::TimedOut) {
            tx.pause_queue(&turn.session)?;
        }
        Ok(cancel.into())
    }

    fn may_become(&self, next: &Task) -> bool {
        let Some(next) = Self::from_task(next) else { return false };
        let is_valid = |known: &TargetOutcome| {
            known.outcome != Outcome::Completed && self.targets.contains(&known.target)
        };
        self.targets == next.targets
            && self.forced_at == next.forced_at
            && self.delivery_unconfirmed <= next.delivery_unconfirmed
            && next.outcomes.starts_with(&self.outcomes)
            && next.outcomes.iter().all(is_valid)
    }

    fn is_ready_to_complete(&self, store: Reader<'_>, turn: &TurnKey) -> Result<bool> {
        Ok(store.agents_to_stop(&turn.session.workspace, &mut self.clone())?.is_empty())
    }

    /// A cancel is always tried again, and no later than the end of its present stage.
    fn retry_at(
        &self,
        timing: &Timing,
        operation: &Operation,
        started: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let after_backoff = now + timing.backoff(operation.attempt);
        Some(match timing.cancel_stage(self, operation.created_at, started) {
            CancelStage::Asking(end) | CancelStage::Killing(end) => after_backoff.min(end).max(now),
            CancelStage::GivingUp => after_backoff,
        })
    }

    /// A cancel is bounded by time, so only attempts that were cut off count.
    fn counted_attempts(&self, operation: &Operation) -> u32 {
        operation.attempt.saturating_sub(operation.releases)
    }

    /// A cancel must not wait behind the delivery that it is to stop.
    fn runs_in_order() -> bool {
        false
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        // It ends first, so that only what was seen to stop is settled as stopped.
        let operation = tx.end_as_failed(operation, error)?;
        let turn = &operation.subject.turn;
        if let Some(cancel) = Self::from_task(&operation.task) {
            tx.settle_targets(&turn.session.workspace, cancel)?;
        }
        // Start-up left the turns of dead agents to this cancel, and nothing else will end them.
        for target in tx.read().open_tree(turn)? {
            tx.settle_if_stale(&target.key())?;
        }
        Ok(operation)
    }

    fn completed_event(operation: OperationId, _: OperationKind, ending: Ending) -> EventBody {
        let summary = ending.cancel.unwrap_or_default();
        EventBody::TurnCanceled { operation, result: ending.result, summary }
    }
}

impl Completion for Stopped {}

impl Complete for Stopped {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let stored = operation.task_as::<Cancel>()?;
        let cancel = Cancel { outcomes: self.0.clone(), ..stored.clone() };
        tx.complete_cancel(&operation.subject.turn, &cancel)
    }
}

/// # Canceling
impl Tx<'_> {
    /// Stores a cancel of `turn` and of every open turn below it. `force` ends the grace period.
    ///
    /// If an open cancel targets the turn already, that one is returned. Returns `None`, and
    /// stores nothing, if the turn has settled. A user's cancel also pauses the session's queue,
    /// and ends its goal.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../../doctest_setup.txt")]
    /// let cancel = tx.cancel(&turn, CancelReason::UserRequested, false)?;
    /// assert_eq!(tx.cancel(&turn, CancelReason::UserRequested, false)?, cancel);
    ///
    /// // The turn is canceled only when the operation completes, once its stop has been seen.
    /// assert!(tx.read().turn(&turn)?.is_open());
    /// # Ok(()) }) }
    /// ```
    pub fn cancel(
        &mut self,
        turn: &TurnKey,
        reason: CancelReason,
        force: bool,
    ) -> Result<Option<Operation>> {
        if !self.read().turn(turn)?.is_open() {
            return Ok(None);
        }
        let mut operation = self.prepare(turn, None, Cancel::new(reason))?.operation;
        // An open cancel may be the budget's, which alone would only pause the goal.
        self.cancel_goal_with(turn, reason)?;
        if let Task::Cancel(cancel) = &mut operation.task
            && force
            && cancel.forced_at.is_none()
        {
            cancel.forced_at = Some(self.now);
            let cancel = cancel.clone();
            self.announce_cancel(&turn.session.workspace, &operation.id, &cancel)?;
            // Take the lease from any attempt that still waits for the agent to stop by itself.
            operation.state = OperationState::Prepared { due: self.now };
            self.save_operation(&operation)?;
        }
        Ok(Some(operation))
    }

    /// Marks `runtime` as one to be killed, if its own open turn is a target of this cancel.
    ///
    /// Returns whether it may be killed. From then on it takes no prompt, so the kill cannot hit
    /// a later turn.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `subject_state` if the operation is no cancel.
    pub fn mark_for_kill(&mut self, lease: &Lease, runtime: &RuntimeId) -> Result<bool> {
        let operation = self.leased(lease)?;
        let cancel = operation.task_as::<Cancel>()?;
        let Some(record) = self.rows.runtime(runtime)? else { return Ok(false) };
        let session = self.read().session(&record.session)?;
        let runs_a_target = session.runtime.as_ref() == Some(runtime)
            && session
                .active_turn_key()
                .is_some_and(|turn| cancel.targets.contains(&turn.to_ref()));
        if runs_a_target {
            self.advance_runtime(runtime, RuntimeState::Retiring)?;
        }
        Ok(runs_a_target)
    }

    fn complete_cancel(&mut self, named: &TurnKey, cancel: &Cancel) -> Result<Ending> {
        let workspace = &named.session.workspace;
        let mut was_open = Vec::new();
        for target in &cancel.targets {
            if self.read().turn(&target.key(workspace))?.is_open() {
                if cancel.outcome_of(target).is_none_or(|outcome| outcome == Outcome::Completed) {
                    refuse!(InvalidArgument, "target {} needs an outcome of a cancel", target.turn);
                }
                was_open.push(target);
            }
        }
        let root = self.read().session(&named.session)?.lineage.map(|lineage| lineage.root);
        let is_open = |tx: &Self, turn| tx.read().turn(&turn).map(|turn| turn.is_open());
        let open_root = match root {
            Some(root) if is_open(self, root.key(workspace))? => Some(root),
            _ => None,
        };

        self.settle_targets(workspace, cancel)?;

        let mut summary = CancelSummary::default();
        for target in &cancel.targets {
            let Some(outcome) = self.clear_error_if_canceled(&target.key(workspace))? else {
                refuse!(SubjectState, "target {} has an open child that is no target", target.turn);
            };
            summary.targets.push(TargetOutcome::new(target.clone(), outcome));
        }
        let settled_here = summary.targets.iter().filter(|ended| was_open.contains(&&ended.target));
        summary.settled_targets = settled_here.cloned().collect();
        summary.reconciled_root = match open_root {
            Some(root) if !is_open(self, root.key(workspace))? => Some(root),
            _ => None,
        };
        let result = match self.read().turn(named)?.outcome() {
            Some(Outcome::Canceled) => OperationResult::Canceled,
            _ if was_open.contains(&&named.to_ref()) => OperationResult::Unconfirmed,
            _ => OperationResult::AlreadySettled,
        };
        Ok(Ending { result, cancel: Some(summary) })
    }

    /// Ends each target that has an outcome and has not ended by itself, deepest first.
    fn settle_targets(&mut self, workspace: &WorkspaceId, cancel: &Cancel) -> Result<()> {
        for target in &cancel.targets {
            let result = match cancel.outcome_of(target) {
                Some(Outcome::Failed) => TurnResult::unknown("the agent was not seen to stop"),
                Some(outcome) => outcome.into(),
                None => continue,
            };
            self.end_turn(&target.key(workspace), result)?;
        }
        Ok(())
    }

    /// Makes each cancel of `turn` due at once if it has nothing left to wait for.
    pub(crate) fn wake_cancels(&mut self, turn: &Turn) -> Result<()> {
        for id in &turn.cancels {
            if let Some(operation) = self.rows.operation(&turn.workspace, id)?
                && matches!(operation.state, OperationState::Prepared { due } if due > self.now)
                && self.is_ready_to_complete(&operation)?
            {
                let state = OperationState::Prepared { due: self.now };
                self.save_operation(&Operation { state, ..operation })?;
            }
        }
        Ok(())
    }

    /// Drops the error that an agent reported while it was being canceled. Returns the outcome.
    fn clear_error_if_canceled(&mut self, key: &TurnKey) -> Result<Option<Outcome>> {
        let mut turn = self.read().turn(key)?;
        if let TurnState::Settled(result) = &mut turn.state
            && result.outcome == Outcome::Canceled
            && result.error.take().is_some()
        {
            self.rows.put_turn(&turn)?;
            self.emit_on(key, EventBody::TurnErrorCleared)?;
        }
        Ok(turn.outcome())
    }

    fn announce_cancel(
        &mut self,
        workspace: &WorkspaceId,
        id: &OperationId,
        cancel: &Cancel,
    ) -> Result<()> {
        for target in &cancel.targets {
            let body = EventBody::CancelRequested {
                operation: id.clone(),
                reason: cancel.reason,
                forced: cancel.forced_at.is_some(),
            };
            self.emit_on(&target.key(workspace), body)?;
        }
        Ok(())
    }
}
