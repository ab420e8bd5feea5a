//! One attempt at one operation: do its work under a renewed lease, and store how that went.

use std::sync::Arc;

use downbeat_domain::operation::{Rang, Reviewed};
use downbeat_domain::{
    Completion, ErrorCode, FailureCode, Lease, Operation, Result, Task, Timestamp, Tx,
};
use downbeat_ports::Lock;

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

impl Core {
    /// Works on an operation that this host has just claimed.
    pub(crate) async fn attempt(self: &Arc<Self>, operation: Operation) {
        let Some(lease) = operation.lease() else { return };
        let started = self.clock.now();
        let result = tokio::select! {
            biased;
            result = self.do_work(&operation, &lease) => result,
            () = self.keep_renewing(&lease) => Err(AttemptError::LeaseLost),
        };
        let outcome = Arc::new(AttemptOutcome { operation, lease, started, result });
        if self.try_to_record(&outcome).await {
            return;
        }
        // Keep trying while the lease lasts, so that a short outage does not repeat the work.
        let core = self.clone();
        let expiry = self.after(self.timing().lease);
        self.spawn(async move {
            while core.clock.now() < expiry {
                core.back_off().await;
                if core.try_to_record(&outcome).await {
                    break;
                }
            }
        });
    }

    /// Hands an operation to the work of its kind, which has a file beside this one.
    async fn do_work(
        self: &Arc<Self>,
        operation: &Operation,
        lease: &Lease,
    ) -> AttemptResult<Box<dyn Completion>> {
        if let Some(reason) = self.timing().quarantine(operation) {
            return Err(AttemptError::Permanent(reason));
        }
        let turn = &operation.subject.turn;
        Ok(match operation.task.clone() {
            Task::Deliver(task) => Box::new(self.deliver(lease, turn, &task).await?),
            Task::Answer(task) => Box::new(self.deliver_answer(lease, turn, task).await?),
            Task::Cancel(task) => {
                Box::new(self.stop_targets(lease, operation.created_at, task).await?)
            }
            Task::ApprovePlan(task) => Box::new(self.implement_plan(lease, turn, task.step).await?),
            Task::Steer(task) => Box::new(self.steer(lease, turn, task).await?),
            Task::Setup(task) => Box::new(self.set_up(lease, &task).await?),
            Task::Land(_) => Box::new(self.land(lease).await?),
            Task::CreateWorktree(task) => Box::new(self.create_worktree(lease, &task).await?),
            Task::Snapshot(_) => Box::new(self.take_closing_snapshot(turn).await?),
            Task::Compare(task) => Box::new(self.answer_comparison(lease, task).await?),
            Task::Undo(task) => Box::new(self.undo(lease, operation.releases, task).await?),
            Task::CheckGoal(_) => Box::new(self.check_goal(lease).await?),
            Task::Timer(_) => Box::new(Rang),
            Task::SwitchAgent(_) => Box::new(self.end_agent(lease).await?),
            Task::ReviewRace(_) => Box::new(Reviewed),
            _ => {
                let unknown = FailureCode::Unsupported.because("unknown kind of operation");
                return Err(AttemptError::Permanent(unknown));
            }
        })
    }

    /// Renews the lease until it is lost, and only then returns.
    async fn keep_renewing(&self, lease: &Lease) {
        loop {
            let timing = self.timing();
            self.clock.sleep_until(self.after(timing.lease_renewal)).await;
            let renewal =
                self.write_leased(lease, move |tx, lease| tx.renew(lease, tx.now() + timing.lease));
            match renewal.await {
                Err(error) if error.code == ErrorCode::LeaseLost => return,
                Err(error) => {
                    tracing::warn!(operation = %lease.operation, %error, "a lease was not renewed")
                }
                Ok(()) => {}
            }
        }
    }

    /// Stores how an attempt went. Returns `false` if the store was unavailable for that.
    async fn try_to_record(&self, outcome: &Arc<AttemptOutcome>) -> bool {
        let operation = &outcome.operation.id;
        match self.record_attempt(outcome.clone()).await {
            Ok(()) => true,
            Err(error) if error.code == ErrorCode::LeaseLost => true,
            Err(error) => {
                tracing::warn!(%operation, %error, "an attempt's result was not stored");
                !error.is_transient()
            }
        }
    }

    async fn record_attempt(&self, outcome: Arc<AttemptOutcome>) -> Result<()> {
        let timing = self.timing();
        let spans_trees = outcome.operation.spans_trees();
        let lock = if spans_trees { Lock::Store } else { Lock::from(&outcome.lease.session) };
        self.write(lock, move |tx| {
            let AttemptOutcome { operation, lease, started, result } = outcome.as_ref();
            match result {
                Ok(completion) => tx.complete(lease, completion.as_ref()).map(drop),
                Err(AttemptError::Transient(error)) => {
                    match timing.retry_at(operation, *started, tx.now()) {
                        Some(due) => tx.release(lease, error, due).map(drop),
                        None => tx.fail(lease, error).map(drop),
                    }
                }
                Err(AttemptError::Permanent(error)) => tx.fail(lease, error).map(drop),
                Err(AttemptError::LeaseLost) => Ok(()),
            }
        })
        .await
    }

    /// Stores `task` as the progress of the operation of `lease`.
    pub(super) async fn checkpoint(&self, lease: &Lease, task: impl Into<Task>) -> Result<()> {
        let task = task.into();
        self.write_leased(lease, move |tx, lease| tx.checkpoint(lease, &task).map(drop)).await
    }

    /// Applies `rules`, which need `lease`, as one transaction.
    pub(super) async fn write_leased<T: Send + 'static>(
        &self,
        lease: &Lease,
        rules: impl Fn(&mut Tx<'_>, &Lease) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = lease.clone();
        self.write(&lease.session, move |tx| rules(tx, &own)).await
    }
}

/// How an attempt went.
struct AttemptOutcome {
    operation: Operation,
    lease: Lease,
    started: Timestamp,
    result: AttemptResult<Box<dyn Completion>>,
}
