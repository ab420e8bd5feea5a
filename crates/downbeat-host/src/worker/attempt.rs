//! One attempt at one operation: do its work under a renewed lease, and store how that went.

use std::sync::Arc;

use downbeat_domain::{
    Completion, ErrorCode, FailureCode, Lease, Operation, Result, Task, Timestamp,
};

use crate::core::Core;
use crate::setback::{Attempt, Setback};

impl Core {
    /// Works on an operation that this host has just claimed.
    pub(crate) async fn attempt(self: &Arc<Self>, operation: Operation) {
        let Some(lease) = operation.lease() else { return };
        let started = self.clock.now();
        let outcome = tokio::select! {
            biased;
            outcome = self.carry_out(&operation, &lease) => outcome,
            () = self.keep_renewing(&lease) => Err(Setback::LeaseLost),
        };
        let ending = Arc::new(Conclusion { operation, lease, started, outcome });
        if self.conclude(&ending).await {
            return;
        }
        // The store may be back long before the lease runs out and the work is done over.
        let core = self.clone();
        let expiry = self.after(self.timing().lease);
        self.spawn(async move {
            while core.clock.now() < expiry {
                core.pause().await;
                if core.conclude(&ending).await {
                    break;
                }
            }
        });
    }

    async fn carry_out(
        self: &Arc<Self>,
        operation: &Operation,
        lease: &Lease,
    ) -> Attempt<Completion> {
        if let Some(reason) = self.timing().quarantine(operation) {
            return Err(Setback::Permanent(reason));
        }
        let turn = &operation.subject.turn;
        match &operation.task {
            Task::Deliver(task) => self.deliver(lease, turn, task).await,
            Task::Answer(task) => self.deliver_answer(lease, turn, task.clone()).await,
            Task::Cancel(task) => {
                self.stop_targets(lease, operation.created_at, task.clone()).await
            }
            Task::ApprovePlan(task) => self.implement_plan(lease, turn, task.step).await,
            _ => Err(Setback::Permanent(
                FailureCode::Unsupported.because("unknown kind of operation"),
            )),
        }
    }

    /// Returns only when the lease is lost.
    async fn keep_renewing(&self, lease: &Lease) {
        loop {
            let timing = self.timing();
            self.clock.sleep_until(self.after(timing.lease_renewal)).await;
            let held = lease.clone();
            match self
                .write(&lease.session, move |tx| tx.renew(&held, tx.now() + timing.lease))
                .await
            {
                Err(error) if error.code == ErrorCode::LeaseLost => return,
                Err(error) => {
                    tracing::warn!(operation = %lease.operation, %error, "a lease was not renewed")
                }
                Ok(()) => {}
            }
        }
    }

    /// Returns `false` if the store was unavailable, so that it is worth another try.
    async fn conclude(&self, ending: &Arc<Conclusion>) -> bool {
        let operation = &ending.operation.id;
        match self.store_conclusion(ending.clone()).await {
            Ok(()) => true,
            Err(error) if error.code == ErrorCode::LeaseLost => true,
            Err(error) => {
                tracing::warn!(%operation, %error, "an attempt's result was not stored");
                error.code != ErrorCode::StoreUnavailable
            }
        }
    }

    async fn store_conclusion(&self, ending: Arc<Conclusion>) -> Result<()> {
        let (timing, session) = (self.timing(), ending.lease.session.clone());
        self.write(&session, move |tx| {
            let Conclusion { operation, lease, started, outcome } = ending.as_ref();
            match outcome {
                Ok(completion) => tx.complete(lease, completion).map(drop),
                Err(Setback::Passing(error)) => {
                    match timing.retry_at(operation, *started, tx.now()) {
                        Some(due) => tx.release(lease, error, due).map(drop),
                        None => tx.fail(lease, error).map(drop),
                    }
                }
                Err(Setback::Permanent(error)) => tx.fail(lease, error).map(drop),
                Err(Setback::LeaseLost) => Ok(()),
            }
        })
        .await
    }

    pub(super) async fn checkpoint(&self, lease: &Lease, task: Task) -> Result<()> {
        let held = lease.clone();
        self.write(&lease.session, move |tx| tx.checkpoint(&held, &task).map(drop)).await
    }
}

/// How an attempt went.
struct Conclusion {
    operation: Operation,
    lease: Lease,
    started: Timestamp,
    outcome: Attempt<Completion>,
}
