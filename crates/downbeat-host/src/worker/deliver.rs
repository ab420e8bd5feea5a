//! Delivers prompts to agents.
//!
//! # Invariant: an agent never gets a prompt twice, nor one that the store does not know about
//!
//! The `dispatched` checkpoint commits before the first byte is written, and only that commit
//! yields the [`Dispatched`] that `send` needs. A retry that finds it sends only if the runtime is
//! certain that it never got the prompt. `uncertain_prompt_is_never_resent` guards this.

use std::sync::Arc;

use downbeat_domain::{
    DeliveryOutcome, Dispatched, ExitCause, FailureCode, Lease, PromptDelivery, TurnKey,
};
use downbeat_ports::{CancelCall, CancelVerdict, PromptCall, RuntimeError};

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

impl Core {
    pub(super) async fn deliver(
        self: &Arc<Self>,
        lease: &Lease,
        turn: &TurnKey,
        task: &PromptDelivery,
    ) -> AttemptResult<DeliveryOutcome> {
        if let Some(dispatched) = &task.dispatched {
            return self.resume_delivery(lease, turn, dispatched).await;
        }
        let Some(runtime) = self.ready_agent(turn).await? else {
            return Ok(DeliveryOutcome::Unwanted);
        };

        let key = turn.clone();
        let (settings, unsupported) = self
            .read(move |store| {
                let unsupported = store.unsupported_options(&key)?.or(store.unmeasured_cost(&key)?);
                Ok((store.settings_for(&key)?, unsupported))
            })
            .await?;
        if let Some(failure) = unsupported {
            return Err(AttemptError::Permanent(failure));
        }
        match self.call(self.runtime.configure(&runtime.id, settings)).await {
            Err(RuntimeError::Gone) => {
                self.drain_and_finalize(&runtime, ExitCause::Vanished).await?
            }
            configured => configured?,
        }

        let opening = self.take_opening_snapshot(turn).await?;
        let dispatched = self.write_leased(lease, move |tx, lease| match &opening {
            Some(opening) => tx.dispatch_with(lease, &runtime.id, opening),
            None => tx.dispatch(lease, &runtime.id),
        });
        match dispatched.await? {
            Some(dispatched) => self.send(lease, turn, &dispatched).await,
            None if self.should_send_prompt(turn).await? => {
                Err(AttemptError::transient("the agent ended before it was given the prompt"))
            }
            None => Ok(DeliveryOutcome::Unwanted),
        }
    }

    async fn resume_delivery(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> AttemptResult<DeliveryOutcome> {
        if self.is_taken(turn).await? {
            return Ok(DeliveryOutcome::Delivered);
        }
        match self.call(self.runtime.has_prompt(&dispatched.runtime, &turn.to_ref())).await {
            Ok(true) => Ok(DeliveryOutcome::Delivered),
            Ok(false) if self.should_send_prompt(turn).await? => {
                self.send(lease, turn, dispatched).await
            }
            Ok(false) => self.prevent_late_send(lease, turn, dispatched).await,
            Err(RuntimeError::Gone) => self.infer_delivery_after_exit(turn, dispatched).await,
            Err(error) => Err(error.into()),
        }
    }

    async fn send(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> AttemptResult<DeliveryOutcome> {
        let key = turn.clone();
        let with = dispatched.clone();
        let operation = lease.operation.clone();
        let call = self.read(move |store| {
            let mut call = PromptCall::new(operation, key.to_ref(), store.prompt_content(&key)?);
            call.preamble = store.preamble(&key, &with)?;
            Ok(call)
        });
        match self.call(self.runtime.prompt(&dispatched.runtime, call.await?)).await {
            Ok(()) => Ok(DeliveryOutcome::Delivered),
            Err(RuntimeError::Refused(refusal)) => {
                Err(AttemptError::Permanent(FailureCode::PromptRefused.because(refusal.message)))
            }
            Err(RuntimeError::Gone) => self.infer_delivery_after_exit(turn, dispatched).await,
            Err(error) => Err(error.into()),
        }
    }

    /// Has the runtime promise to refuse the prompt. Until then an earlier attempt could still
    /// send it.
    async fn prevent_late_send(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> AttemptResult<DeliveryOutcome> {
        let key = turn.clone();
        if self.read(move |store| store.turn(&key)).await?.has_ended() {
            return Ok(DeliveryOutcome::Unwanted);
        }
        let call = CancelCall::new(lease.operation.clone(), vec![turn.to_ref()]);
        match self.call(self.runtime.cancel(&dispatched.runtime, call)).await?.verdict {
            CancelVerdict::Confirmed(_) => Ok(DeliveryOutcome::Unwanted),
            _ => Err(AttemptError::transient("the prompt may have arrived after all")),
        }
    }

    /// Decides from its remaining reports whether an agent that has exited received the prompt.
    async fn infer_delivery_after_exit(
        &self,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> AttemptResult<DeliveryOutcome> {
        if let Some(runtime) = self.runtime_record(&dispatched.runtime).await? {
            self.drain_and_finalize(&runtime, ExitCause::Vanished).await?;
        }
        if self.is_taken(turn).await? {
            return Ok(DeliveryOutcome::Delivered);
        }
        Err(AttemptError::Permanent(
            FailureCode::ExecutionStatusUnknown.because("its process is gone"),
        ))
    }

    async fn is_taken(&self, turn: &TurnKey) -> AttemptResult<bool> {
        let turn = turn.clone();
        Ok(self.read(move |store| store.turn(&turn)).await?.taken)
    }

    async fn should_send_prompt(&self, turn: &TurnKey) -> AttemptResult<bool> {
        let turn = turn.clone();
        Ok(self.read(move |store| store.should_send_prompt(&turn)).await?)
    }
}
