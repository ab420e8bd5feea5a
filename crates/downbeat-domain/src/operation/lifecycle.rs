//! The life that every operation has: prepare, claim, checkpoint, release, and its one ending.
//!
//! # Invariant: only the latest claim can change an operation
//!
//! Every method that takes a [`Lease`] goes through [`Tx::leased`], which compares the owner and
//! the attempt with those that are stored.

use super::{
    Completion, Lease, Operation, OperationResult, OperationState, OperationStatus, Schedule,
    Subject, Task,
};
use crate::error::refuse;
use crate::{
    ErrorCode, EventBody, Failure, OperationId, Result, Scope, SessionKey, Timestamp, TurnKey, Tx,
    WorkerId, WorkspaceId,
};

/// The result of [`Tx::prepare`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Prepared {
    /// The operation as it is stored.
    pub operation: Operation,
    /// Whether this call stored it.
    pub created: bool,
}

/// The result of [`Tx::complete`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Completed {
    /// The operation's result.
    pub result: OperationResult,
    /// The event that ended it.
    pub event: EventBody,
    /// Whether this call ended it.
    pub changed: bool,
}

/// # The life of an operation
///
/// The [`operation`](crate::operation) module has the state machine, and an example of all of it.
impl Tx<'_> {
    /// Stores an operation that is to do `task` about `turn`, due at once.
    ///
    /// It gets the id `id`, or by default one derived from its subject. Any progress in `task` is
    /// ignored. A repeat returns the stored operation, and changes nothing.
    ///
    /// # Errors
    ///
    /// - `subject_state` if there is no such turn, or its state does not allow the task.
    /// - `conflict` if the id was used for something else, or the subject has another operation
    ///   that has not failed.
    /// - `invalid_argument` if the task is wrong in itself, or is not about a turn.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let cancel = Cancel::new(CancelReason::UserRequested);
    /// let first = tx.prepare(&turn, None, cancel.clone())?;
    /// let repeat = tx.prepare(&turn, None, cancel)?;
    /// assert!(first.created && !repeat.created);
    /// assert_eq!(repeat.operation, first.operation);
    /// # Ok(()) }) }
    /// ```
    pub fn prepare(
        &mut self,
        turn: &TurnKey,
        id: Option<&OperationId>,
        task: impl Into<Task>,
    ) -> Result<Prepared> {
        let task = task.into();
        if task.kind().is_some_and(|kind| !kind.is_about_a_turn()) {
            refuse!(InvalidArgument, "this kind of operation is about a session, not a turn");
        }
        if self.rows.turn(turn)?.is_none() {
            refuse!(SubjectState, "session {} has no turn {}", turn.session.id, turn.id);
        }
        self.store_intent(turn, id, &task)
    }

    /// Like [`Tx::prepare`], for a kind of operation that is about a session as a whole.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::prepare`], and `not_found` if there is no such session.
    pub fn prepare_for_session(
        &mut self,
        session: &SessionKey,
        id: Option<&OperationId>,
        task: impl Into<Task>,
    ) -> Result<Prepared> {
        let task = task.into();
        if task.kind().is_some_and(|kind| kind.is_about_a_turn()) {
            refuse!(InvalidArgument, "this kind of operation needs a turn");
        }
        self.read().session(session)?;
        self.store_intent(&Subject::whole_session(session), id, &task)
    }

    /// Leases an operation to `owner` until `until`, and returns it with its new
    /// [lease](Operation::lease).
    ///
    /// Returns `None` if it is not there, not due, still leased or ended, or is another node's.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if `until` is not in the future.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let claimed = tx.claim(&session.workspace, &delivery.id, &worker, later)?;
    /// assert_eq!(claimed.map(|operation| operation.attempt), Some(1));
    /// assert_eq!(tx.claim(&session.workspace, &delivery.id, &worker, later)?, None);
    /// # Ok(()) }) }
    /// ```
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
        if !self.read().is_run_by(self.node.as_ref(), operation.session())? {
            return Ok(None);
        }
        operation.state = OperationState::Leased { owner: owner.clone(), until };
        operation.attempt = operation.attempt.saturating_add(1);
        self.save_operation(&operation)?;
        Ok(Some(operation))
    }

    /// Like [`Tx::claim`], but returns `None` while an earlier operation of the session must run
    /// first. [`Schedule`] gives that order.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::claim`].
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

    /// Extends a lease until `until`. This writes no event.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `invalid_argument` if `until` is not in the
    /// future.
    pub fn renew(&mut self, lease: &Lease, until: Timestamp) -> Result<()> {
        let mut operation = self.leased(lease)?;
        self.check_expiry(until)?;
        operation.state = OperationState::Leased { owner: lease.owner.clone(), until };
        self.rows.put_operation(&operation)
    }

    /// Stores `task` as the operation's progress, which survives a release and a restart.
    ///
    /// Returns `false`, and changes nothing, if that is stored already.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `subject_state` if `task` has another intent
    /// or takes progress back.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let operation = tx.cancel(&turn, CancelReason::UserRequested, false)?.unwrap();
    /// let lease = tx.claim_in_order(&operation, &worker, later)?.unwrap().lease().unwrap();
    /// let Task::Cancel(mut cancel) = operation.task.clone() else { unreachable!() };
    ///
    /// cancel.record_outcome([turn.to_ref()], Outcome::Canceled);
    /// assert!(tx.checkpoint(&lease, &cancel.into())?);
    ///
    /// let backwards = tx.checkpoint(&lease, &operation.task);
    /// assert_eq!(backwards.unwrap_err().code, ErrorCode::SubjectState);
    /// # Ok(()) }) }
    /// ```
    pub fn checkpoint(&mut self, lease: &Lease, task: &Task) -> Result<bool> {
        let operation = self.leased(lease)?;
        if &operation.task == task {
            return Ok(false);
        }
        let moves_forward = match (operation.task.rules(), task.rules()) {
            (Some(now), Some(next)) => now.intent() == next.intent() && now.may_become(task),
            _ => false,
        };
        if !moves_forward {
            refuse!(SubjectState, "a checkpoint cannot change an intent or take progress back");
        }
        self.save_operation(&Operation { task: task.clone(), ..operation })?;
        Ok(true)
    }

    /// Gives up the lease after `error`, so that the operation is tried again from `due`.
    ///
    /// [`Timing::retry_at`](crate::Timing::retry_at) gives the usual value of `due`.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `invalid_argument` if `due` is in the past.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let lease = tx.claim_in_order(&delivery, &worker, later)?.unwrap().lease().unwrap();
    /// let error = FailureCode::RuntimeUnavailable.because("no reply");
    ///
    /// let released = tx.release(&lease, &error, later)?;
    /// assert_eq!(released.state, OperationState::Prepared { due: later });
    /// assert_eq!(released.last_error, Some(error));
    /// # Ok(()) }) }
    /// ```
    pub fn release(&mut self, lease: &Lease, error: &Failure, due: Timestamp) -> Result<Operation> {
        let mut operation = self.leased(lease)?;
        if due < self.now {
            refuse!(InvalidArgument, "an operation cannot be due in the past");
        }
        // What it waits for may have happened while this attempt held the lease.
        let due = if self.is_ready_to_complete(&operation)? { self.now } else { due };
        operation.state = OperationState::Prepared { due };
        operation.releases = operation.releases.saturating_add(1);
        operation.last_error = Some(error.clone());
        self.save_operation(&operation)?;
        Ok(operation)
    }

    /// Applies what an operation has achieved, and ends it.
    ///
    /// A repeat returns the stored result, and changes nothing.
    ///
    /// # Errors
    ///
    /// - `lease_lost` if `lease` is not the latest.
    /// - `subject_state` if `completion` is for another kind, or a step before it was not taken.
    /// - `invalid_argument` if it leaves an open target of a cancel without an outcome.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let cancel = tx.cancel(&turn, CancelReason::UserRequested, false)?.unwrap();
    /// let lease = tx.claim_in_order(&cancel, &worker, later)?.unwrap().lease().unwrap();
    /// let stopped = Stopped(vec![TargetOutcome::new(turn.to_ref(), Outcome::Canceled)]);
    ///
    /// assert!(tx.complete(&lease, &stopped)?.changed);
    /// assert_eq!(tx.read().turn(&turn)?.outcome(), Some(Outcome::Canceled));
    /// assert!(!tx.complete(&lease, &stopped)?.changed);
    /// # Ok(()) }) }
    /// ```
    pub fn complete(&mut self, lease: &Lease, completion: &dyn Completion) -> Result<Completed> {
        if let Some(operation) = self.rows.operation(&lease.session.workspace, &lease.operation)?
            && let Some(result) = operation.result()
        {
            return Ok(Completed { result, event: operation.event(), changed: false });
        }
        let operation = self.leased(lease)?;
        let ending = completion.apply(self, &operation)?;
        let result = ending.result;
        let event = self.end_operation(operation, OperationState::Completed(ending))?.event();
        Ok(Completed { result, event, changed: true })
    }

    /// Gives an operation up for good, and ends any turn that only it could have moved on.
    ///
    /// Its subject can then be given a new operation.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest. That includes a repeat.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let lease = tx.claim_in_order(&delivery, &worker, later)?.unwrap().lease().unwrap();
    /// let error = FailureCode::AgentNotFound.because("it is not installed");
    ///
    /// assert_eq!(tx.fail(&lease, &error)?.last_error, Some(error));
    /// assert_eq!(tx.read().turn(&turn)?.outcome(), Some(Outcome::Failed));
    /// # Ok(()) }) }
    /// ```
    pub fn fail(&mut self, lease: &Lease, error: &Failure) -> Result<Operation> {
        let operation = self.leased(lease)?;
        operation.subject.kind.fail(self, operation, error)
    }

    /// Takes back every lease, expired or not, and returns how many there were.
    ///
    /// This is for start-up, when the caller has just locked the store and so knows that every
    /// owner is dead. A node takes back only the leases of its own sessions.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let lease = tx.claim_in_order(&delivery, &worker, later)?.unwrap().lease().unwrap();
    ///
    /// assert_eq!(tx.requeue()?, 1);
    /// assert_eq!(tx.renew(&lease, later).unwrap_err().code, ErrorCode::LeaseLost);
    /// # Ok(()) }) }
    /// ```
    pub fn requeue(&mut self) -> Result<usize> {
        let mut leased = self.read().open_operations_of(self.node.as_ref())?;
        leased.retain(|operation| operation.status() == OperationStatus::Leased);
        for operation in &mut leased {
            operation.state = OperationState::Prepared { due: self.now };
            match self.save_operation(operation) {
                // An event needs its session, which cannot be read. The other operations go on.
                Err(error) if error.code == ErrorCode::StoreDamaged => {}
                other => other?,
            }
        }
        Ok(leased.len())
    }

    /// The operation of `lease`, if that is still its latest lease.
    pub(crate) fn leased(&self, lease: &Lease) -> Result<Operation> {
        let Some(operation) = self.rows.operation(&lease.session.workspace, &lease.operation)?
        else {
            refuse!(LeaseLost, "operation {} is gone", lease.operation);
        };
        operation.check_lease(lease)?;
        Ok(operation)
    }

    /// Writes an operation, with the event that announces its state.
    pub(crate) fn save_operation(&mut self, operation: &Operation) -> Result<()> {
        self.rows.put_operation(operation)?;
        self.emit(operation.session(), operation.turn().map(|turn| &turn.id), operation.event())
    }

    /// Ends an operation as failed, without the consequences that its kind adds.
    pub(crate) fn end_as_failed(
        &mut self,
        operation: Operation,
        error: &Failure,
    ) -> Result<Operation> {
        let operation = Operation { last_error: Some(error.clone()), ..operation };
        self.end_operation(operation, OperationState::Failed(error.clone()))
    }

    pub(super) fn is_ready_to_complete(&self, operation: &Operation) -> Result<bool> {
        let Some(rules) = operation.task.rules() else { return Ok(false) };
        rules.is_ready_to_complete(self.read(), &operation.subject.turn)
    }

    fn store_intent(
        &mut self,
        turn: &TurnKey,
        id: Option<&OperationId>,
        task: &Task,
    ) -> Result<Prepared> {
        let (Some(rules), Some(subject)) = (task.rules(), Subject::of_task(turn, task)) else {
            refuse!(InvalidArgument, "an unreadable task cannot be prepared");
        };
        if let Some(operation) = rules.covered_by(self.read(), turn)? {
            return Ok(Prepared { operation, created: false });
        }
        let earlier = self.rows.operations_on(&subject)?;
        let failed = earlier.iter().filter(|operation| operation.failure().is_some()).count();
        let id = id.cloned().unwrap_or_else(|| subject.operation_id(failed));
        if let Some(operation) = self.rows.operation(&turn.session.workspace, &id)? {
            let stored_intent = operation.task.rules().map(|stored| stored.intent());
            if operation.subject != subject || stored_intent != Some(rules.intent()) {
                refuse!(Conflict, "another {} of turn {} came first", subject.kind, turn.id);
            }
            return Ok(Prepared { operation, created: false });
        }
        if failed < earlier.len() {
            refuse!(Conflict, "turn {} already has a {} with another id", turn.id, subject.kind);
        }

        let operation = Operation {
            task: rules.begin(self, turn, &id)?,
            id,
            subject,
            state: OperationState::Prepared { due: rules.due().unwrap_or(self.now) },
            attempt: 0,
            releases: 0,
            last_error: None,
            created_at: self.now,
        };
        self.save_operation(&operation)?;
        Ok(Prepared { operation, created: true })
    }

    fn end_operation(&mut self, operation: Operation, state: OperationState) -> Result<Operation> {
        let operation = Operation { state, ..operation };
        self.save_operation(&operation)?;
        self.unreserve_queue(operation.session(), &operation.id)?;
        Ok(operation)
    }

    fn check_expiry(&self, until: Timestamp) -> Result<()> {
        if until <= self.now {
            refuse!(InvalidArgument, "a lease must expire in the future");
        }
        Ok(())
    }
}
