//! Delivers prompts to agents.
//!
//! # Invariant: an agent never gets a prompt twice, nor one that the store does not know about
//!
//! The `dispatched` checkpoint commits before the first byte is written, and only that commit
//! yields the [`Dispatched`] that `send` needs. A retry that finds it sends only if the runtime is
//! certain that it never got the prompt. `uncertain_prompt_is_never_resent` guards this.

use std::sync::Arc;

use downbeat_domain::{Completion, Delivery, Dispatched, FailureCode, Lease, Loss, TurnKey};
use downbeat_ports::{CancelCall, CancelVerdict, PromptCall, RuntimeError};

use crate::core::Core;
use crate::setback::{Attempt, Setback};

impl Core {
    pub(super) async fn deliver(
        self: &Arc<Self>,
        lease: &Lease,
        turn: &TurnKey,
        task: &Delivery,
    ) -> Attempt<Completion> {
        if let Some(dispatched) = &task.dispatched {
            return self.resume_delivery(lease, turn, dispatched).await;
        }
        let Some(runtime) = self.ready_agent(turn).await? else { return Ok(Completion::Unwanted) };

        let key = turn.clone();
        let settings = self.read(move |store| store.settings_for(&key)).await?;
        match self.call(self.runtime.configure(&runtime.id, settings)).await {
            Err(RuntimeError::Gone) => self.bury(&runtime, Loss::Vanished).await?,
            configured => configured?,
        }

        let held = lease.clone();
        match self.write(&lease.session, move |tx| tx.dispatch(&held, &runtime.id)).await? {
            Some(dispatched) => self.send(lease, turn, &dispatched).await,
            None if self.wants_prompt(turn).await? => {
                Err(Setback::passing("the agent ended before it was given the prompt"))
            }
            None => Ok(Completion::Unwanted),
        }
    }

    async fn resume_delivery(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> Attempt<Completion> {
        if self.is_taken(turn).await? {
            return Ok(Completion::Delivered);
        }
        match self.call(self.runtime.has_prompt(&dispatched.runtime, &turn.to_ref())).await {
            Ok(true) => Ok(Completion::Delivered),
            Ok(false) if self.wants_prompt(turn).await? => self.send(lease, turn, dispatched).await,
            Ok(false) => self.forestall(lease, turn, dispatched).await,
            Err(RuntimeError::Gone) => self.judge_by_remains(turn, dispatched).await,
            Err(error) => Err(error.into()),
        }
    }

    async fn send(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> Attempt<Completion> {
        let (key, with, operation) = (turn.clone(), dispatched.clone(), lease.operation.clone());
        let call = self.read(move |store| {
            let mut call = PromptCall::new(operation, key.to_ref(), store.prompt_content(&key)?);
            call.preamble = store.preamble(&key, &with)?;
            Ok(call)
        });
        match self.call(self.runtime.prompt(&dispatched.runtime, call.await?)).await {
            Ok(()) => Ok(Completion::Delivered),
            Err(RuntimeError::Refused(refusal)) => {
                Err(Setback::Permanent(FailureCode::PromptRefused.because(refusal.message)))
            }
            Err(RuntimeError::Gone) => self.judge_by_remains(turn, dispatched).await,
            Err(error) => Err(error.into()),
        }
    }

    /// An earlier attempt may yet send the prompt, so it is unsent for good only once the runtime
    /// has promised to refuse it.
    async fn forestall(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> Attempt<Completion> {
        let key = turn.clone();
        if self.read(move |store| store.turn(&key)).await?.has_ended() {
            return Ok(Completion::Unwanted);
        }
        let call = CancelCall::new(lease.operation.clone(), vec![turn.to_ref()]);
        match self.call(self.runtime.cancel(&dispatched.runtime, call)).await?.verdict {
            CancelVerdict::Confirmed(_) => Ok(Completion::Unwanted),
            _ => Err(Setback::passing("the prompt may have arrived after all")),
        }
    }

    /// A dead runtime cannot be asked, but a report that it left proves that it had the prompt.
    async fn judge_by_remains(
        &self,
        turn: &TurnKey,
        dispatched: &Dispatched,
    ) -> Attempt<Completion> {
        if let Some(runtime) = self.runtime_record(&dispatched.runtime).await? {
            self.bury(&runtime, Loss::Vanished).await?;
        }
        if self.is_taken(turn).await? {
            return Ok(Completion::Delivered);
        }
        Err(Setback::Permanent(FailureCode::ExecutionStatusUnknown.because("its process is gone")))
    }

    async fn is_taken(&self, turn: &TurnKey) -> Attempt<bool> {
        let turn = turn.clone();
        Ok(self.read(move |store| store.turn(&turn)).await?.taken)
    }

    async fn wants_prompt(&self, turn: &TurnKey) -> Attempt<bool> {
        let turn = turn.clone();
        Ok(self.read(move |store| store.wants_prompt(&turn)).await?)
    }
}
