//! Storing a cancel, and settling its targets.
//!
//! # Invariant: nothing new appears below a turn that is being canceled
//!
//! The targets are fixed, and each is marked, in the transaction that stores the cancel. Every
//! new child passes [`crate::Reader::admit_child`], which looks for that mark.

use super::Tx;
use crate::error::refuse;
use crate::{
    Cancel, CancelReason, CancelSummary, Ending, EventBody, Intent, Lease, Operation, OperationId,
    OperationResult, OperationState, Outcome, Result, RuntimeId, RuntimeState, TargetOutcome, Task,
    Turn, TurnKey, TurnResult, TurnState, WorkspaceId,
};

#[doc(hidden)]
impl Tx<'_> {
    /// Stores a cancel of `turn` and every open turn below it, or joins the one that targets it.
    ///
    /// Returns `None`, and stores nothing, if the turn has settled. `force` ends the grace.
    pub fn cancel(
        &mut self,
        turn: &TurnKey,
        reason: CancelReason,
        force: bool,
    ) -> Result<Option<Operation>> {
        if !self.read().turn(turn)?.is_open() {
            return Ok(None);
        }
        let mut operation = self.prepare(turn, None, &Intent::Cancel(reason))?.operation;
        if let Task::Cancel(cancel) = &mut operation.task
            && force
            && cancel.forced_at.is_none()
        {
            cancel.forced_at = Some(self.now);
            let cancel = cancel.clone();
            self.announce(&turn.session.workspace, &operation.id, &cancel)?;
            // An attempt that is waiting for a polite reply loses its lease.
            operation.state = OperationState::Prepared { due: self.now };
            self.save(&operation)?;
        }
        Ok(Some(operation))
    }

    /// Marks `runtime` as one to be killed, if its own open turn is a target of this cancel.
    ///
    /// From then on it takes no prompt, so the kill cannot hit a later turn.
    pub fn condemn(&mut self, lease: &Lease, runtime: &RuntimeId) -> Result<bool> {
        let Task::Cancel(cancel) = self.held(lease)?.task else {
            refuse!(SubjectState, "operation {} is no cancel", lease.operation);
        };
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

    pub(super) fn begin_cancel(
        &mut self,
        turn: &TurnKey,
        id: &OperationId,
        reason: CancelReason,
    ) -> Result<Cancel> {
        let targets = self.read().open_tree(turn)?;
        for target in &targets {
            self.edit_turn(&target.key(), |turn| turn.cancels.push(id.clone()))?;
        }
        let cancel = Cancel {
            reason,
            targets: targets.iter().map(Turn::to_ref).collect(),
            forced_at: None,
            delivery_unconfirmed: false,
            outcomes: Vec::new(),
        };
        self.announce(&turn.session.workspace, id, &cancel)?;
        if reason == CancelReason::UserRequested {
            self.pause_queue(&turn.session)?;
        }
        Ok(cancel)
    }

    pub(super) fn complete_cancel(
        &mut self,
        named: &TurnKey,
        cancel: &Cancel,
        outcomes: &[TargetOutcome],
    ) -> Result<Ending> {
        let workspace = &named.session.workspace;
        let cancel = Cancel { outcomes: outcomes.to_vec(), ..cancel.clone() };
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

        self.settle_targets(workspace, &cancel)?;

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

    pub(super) fn fail_cancel(&mut self, named: &TurnKey, task: &Task) -> Result<()> {
        if let Task::Cancel(cancel) = task {
            self.settle_targets(&named.session.workspace, cancel)?;
        }
        // Start-up left the turns of dead agents to this cancel, and nothing else will end them.
        for target in self.read().open_tree(named)? {
            self.settle_if_stale(&target.key())?;
        }
        Ok(())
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
    pub(super) fn wake_cancels(&mut self, turn: &Turn) -> Result<()> {
        for id in &turn.cancels {
            if let Some(operation) = self.rows.operation(&turn.workspace, id)?
                && matches!(operation.state, OperationState::Prepared { due } if due > self.now)
                && self.is_decided_cancel(&operation)?
            {
                let state = OperationState::Prepared { due: self.now };
                self.save(&Operation { state, ..operation })?;
            }
        }
        Ok(())
    }

    pub(super) fn is_decided_cancel(&self, operation: &Operation) -> Result<bool> {
        let Task::Cancel(cancel) = &operation.task else { return Ok(false) };
        let workspace = &operation.session().workspace;
        Ok(self.read().survey_cancel(workspace, cancel.clone())?.1.is_empty())
    }

    /// Returns the turn's outcome.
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

    fn announce(
        &mut self,
        workspace: &WorkspaceId,
        id: &OperationId,
        cancel: &Cancel,
    ) -> Result<()> {
        for target in &cancel.targets {
            let (reason, forced) = (cancel.reason, cancel.forced_at.is_some());
            let body = EventBody::CancelRequested { operation: id.clone(), reason, forced };
            self.emit_on(&target.key(workspace), body)?;
        }
        Ok(())
    }
}
