//! The life of an operation: prepare, claim, checkpoint, release, and its one ending.
//!
//! # Invariant: only the latest claim can change an operation
//!
//! Every method that takes a [`Lease`] goes through [`Tx::held`], which compares owner and attempt.

use super::Tx;
use crate::error::refuse;
use crate::{
    Answering, Completion, Delivery, Ending, EventBody, Failure, Intent, Interaction, Lease,
    Operation, OperationId, OperationKind, OperationResult, OperationState, OperationStatus,
    PlanDecision, PlanStep, Result, Schedule, Scope, Task, Timestamp, TurnKey, WorkerId,
    WorkspaceId,
};

/// What came of a prepare.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Prepared {
    /// The operation as it is stored.
    pub operation: Operation,
    /// Whether this call stored it.
    pub created: bool,
}

/// What came of a completion.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Completed {
    /// The operation's result.
    pub result: OperationResult,
    /// The event that ended it.
    pub event: EventBody,
    /// Whether this call ended it.
    pub changed: bool,
}

#[doc(hidden)]
impl Tx<'_> {
    /// Stores an intent about `turn`, due at once. A repeat returns what is stored.
    ///
    /// The operation gets the id `id`, or by default one derived from its subject.
    pub fn prepare(
        &mut self,
        turn: &TurnKey,
        id: Option<&OperationId>,
        intent: &Intent,
    ) -> Result<Prepared> {
        let Some(stored_turn) = self.rows.turn(turn)? else {
            refuse!(SubjectState, "session {} has no turn {}", turn.session.id, turn.id);
        };
        if let Intent::Cancel(_) = intent
            && let Some(operation) = self.read().open_cancel(&stored_turn)?
        {
            return Ok(Prepared { operation, created: false });
        }
        let subject = intent.subject(turn);
        let earlier = self.rows.operations_on(&subject)?;
        let failed =
            earlier.iter().filter(|tried| tried.status() == OperationStatus::Failed).count();
        let id = id.cloned().unwrap_or_else(|| subject.operation_id(failed));
        if let Some(operation) = self.rows.operation(&turn.session.workspace, &id)? {
            if operation.subject != subject || operation.task.intent().as_ref() != Some(intent) {
                refuse!(Conflict, "another {} of turn {} came first", subject.kind, turn.id);
            }
            return Ok(Prepared { operation, created: false });
        }
        if failed < earlier.len() {
            refuse!(Conflict, "turn {} already has a {} with another id", turn.id, subject.kind);
        }

        let task = self.begin(turn, &id, intent)?;
        let operation = Operation {
            id,
            subject,
            task,
            state: OperationState::Prepared { due: self.now },
            attempt: 0,
            releases: 0,
            last_error: None,
            created_at: self.now,
        };
        self.save(&operation)?;
        Ok(Prepared { operation, created: true })
    }

    /// Leases an operation to `owner` until `until`, if it is claimable.
    pub fn claim(
        &mut self,
        workspace: &WorkspaceId,
        id: &OperationId,
        owner: &WorkerId,
        until: Timestamp,
    ) -> Result<Option<Operation>> {
        self.check_expiry(until)?;
        let found = self.rows.operation(workspace, id)?;
        let Some(mut operation) = found.filter(|found| found.is_claimable(self.now)) else {
            return Ok(None);
        };
        if !self.read().runs(self.node.as_ref(), operation.session())? {
            return Ok(None);
        }
        operation.state = OperationState::Leased { owner: owner.clone(), until };
        operation.attempt = operation.attempt.saturating_add(1);
        self.save(&operation)?;
        Ok(Some(operation))
    }

    /// Like [`Tx::claim`], but only if no earlier operation of its session must run first.
    pub fn claim_in_order(
        &mut self,
        operation: &Operation,
        owner: &WorkerId,
        until: Timestamp,
    ) -> Result<Option<Operation>> {
        let session = operation.session();
        let open = self.rows.open_operations(&Scope::Session(session.clone()))?;
        if Schedule::new(open, self.now).ready.iter().all(|ready| ready.id != operation.id) {
            return Ok(None);
        }
        self.claim(&session.workspace, &operation.id, owner, until)
    }

    /// Moves a lease's expiry.
    pub fn renew(&mut self, lease: &Lease, until: Timestamp) -> Result<()> {
        let mut operation = self.held(lease)?;
        self.check_expiry(until)?;
        operation.state = OperationState::Leased { owner: lease.owner.clone(), until };
        self.rows.put_operation(&operation)
    }

    /// Stores progress that survives a release and a restart. Returns whether it is new.
    pub fn checkpoint(&mut self, lease: &Lease, task: &Task) -> Result<bool> {
        let operation = self.held(lease)?;
        if !operation.task.may_become(task) {
            refuse!(SubjectState, "a checkpoint cannot change an intent or take progress back");
        }
        let changed = &operation.task != task;
        if changed {
            self.save(&Operation { task: task.clone(), ..operation })?;
        }
        Ok(changed)
    }

    /// Gives an operation back after `error`, to be tried again from `due`.
    pub fn release(&mut self, lease: &Lease, error: &Failure, due: Timestamp) -> Result<Operation> {
        let mut operation = self.held(lease)?;
        if due < self.now {
            refuse!(InvalidArgument, "an operation cannot be due in the past");
        }
        // The last target may have settled while this attempt held the lease.
        let due = if self.is_decided_cancel(&operation)? { self.now } else { due };
        operation.state = OperationState::Prepared { due };
        operation.releases = operation.releases.saturating_add(1);
        operation.last_error = Some(error.clone());
        self.save(&operation)?;
        Ok(operation)
    }

    /// Applies an operation's effect and ends it. A repeat returns what is stored.
    pub fn complete(&mut self, lease: &Lease, completion: &Completion) -> Result<Completed> {
        if let Some(operation) = self.rows.operation(&lease.session.workspace, &lease.operation)?
            && let Some(result) = operation.result()
        {
            return Ok(Completed { result, event: operation.event(), changed: false });
        }
        let operation = self.held(lease)?;
        let turn = &operation.subject.turn;
        let ending: Ending = match (&operation.task, completion) {
            (Task::Deliver(task), Completion::Delivered) => {
                self.complete_delivery(turn, task)?.into()
            }
            (Task::Deliver(_), Completion::Unwanted) => self.supersede_delivery(turn)?.into(),
            (Task::Answer(task), &Completion::Answered(disposition)) => {
                self.complete_answer(turn, task, disposition)?;
                OperationResult::from(disposition).into()
            }
            (Task::Cancel(task), Completion::Stopped(outcomes)) => {
                self.complete_cancel(turn, task, outcomes)?
            }
            (
                Task::ApprovePlan(PlanDecision { step: PlanStep::PromptSubmitted, .. }),
                Completion::PlanApproved,
            ) => OperationResult::Applied.into(),
            _ => refuse!(SubjectState, "operation {} cannot end as {completion:?}", operation.id),
        };
        let result = ending.result;
        let event = self.end(operation, OperationState::Completed(ending))?.event();
        Ok(Completed { result, event, changed: true })
    }

    /// Gives an operation up for good.
    pub fn fail(&mut self, lease: &Lease, error: &Failure) -> Result<Operation> {
        let operation = self.held(lease)?;
        let failed = OperationState::Failed(error.clone());
        match (operation.subject.kind, operation.task.clone()) {
            (OperationKind::DeliverPrompt, task) => {
                self.fail_delivery(&operation.subject.turn, &task, error)?;
            }
            (OperationKind::CancelTurn, task) => {
                // It ends first, so that only what was seen to stop is settled as stopped.
                let operation = self.end(operation, failed)?;
                self.fail_cancel(&operation.subject.turn, &task)?;
                return Ok(operation);
            }
            _ => {}
        }
        self.end(operation, failed)
    }

    /// Takes back every lease, expired or not. Only the holder of the store's lock may do this,
    /// and a node takes back only its own.
    pub fn requeue(&mut self) -> Result<usize> {
        let mut leased = self.read().open_operations_of(self.node.as_ref())?;
        leased.retain(|operation| operation.status() == OperationStatus::Leased);
        for operation in &mut leased {
            operation.state = OperationState::Prepared { due: self.now };
            match self.save(operation) {
                // Its session cannot be read, so no event can be placed. The others must go on.
                Err(error) if error.code == crate::ErrorCode::StoreDamaged => {}
                other => other?,
            }
        }
        Ok(leased.len())
    }

    /// The operation of `lease`, if that is still its current lease.
    pub(super) fn held(&self, lease: &Lease) -> Result<Operation> {
        let Some(operation) = self.rows.operation(&lease.session.workspace, &lease.operation)?
        else {
            refuse!(LeaseLost, "operation {} is gone", lease.operation);
        };
        operation.check_lease(lease)?;
        Ok(operation)
    }

    pub(super) fn save(&mut self, operation: &Operation) -> Result<()> {
        self.rows.put_operation(operation)?;
        self.emit_on(&operation.subject.turn, operation.event())
    }

    /// Checks a new intent against its subject, and makes its task.
    fn begin(&mut self, turn: &TurnKey, id: &OperationId, intent: &Intent) -> Result<Task> {
        Ok(match intent.clone() {
            Intent::Deliver => Task::Deliver(Delivery::default()),
            Intent::Answer(request, answer) => {
                let Some(asked) = self.rows.interaction(&Interaction::id_for(turn, &request))?
                else {
                    refuse!(SubjectState, "turn {} has no request {request}", turn.id);
                };
                asked.asked.check(&answer)?;
                if answer.follow_up.is_some() {
                    self.reserve(&turn.session, id)?;
                }
                Task::Answer(Answering { request, answer, follow_up: None })
            }
            Intent::Cancel(reason) => Task::Cancel(self.begin_cancel(turn, id, reason)?),
            Intent::ApprovePlan(key) => {
                self.check_plan(turn)?;
                self.check_node(&self.read().session(&turn.session)?)?;
                self.reserve(&turn.session, id)?;
                Task::ApprovePlan(PlanDecision { key, step: PlanStep::Prepared })
            }
        })
    }

    pub(super) fn end(&mut self, operation: Operation, state: OperationState) -> Result<Operation> {
        let operation = Operation { state, ..operation };
        self.save(&operation)?;
        self.unreserve(operation.session(), &operation.id)?;
        Ok(operation)
    }

    fn check_expiry(&self, until: Timestamp) -> Result<()> {
        if until <= self.now {
            refuse!(InvalidArgument, "a lease must expire in the future");
        }
        Ok(())
    }
}
