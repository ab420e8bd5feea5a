//! Carries out the approval of a plan: leave plan mode, then submit the prompt to implement it.

use downbeat_domain::{Completion, Lease, PlanStep, RuntimeState, TurnKey};
use downbeat_ports::RuntimeError;

use crate::core::Core;
use crate::setback::Attempt;

impl Core {
    pub(super) async fn implement_plan(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        mut step: PlanStep,
    ) -> Attempt<Completion> {
        if step == PlanStep::Prepared {
            self.leave_plan_mode(turn).await?;
        }
        while step != PlanStep::PromptSubmitted {
            let held = lease.clone();
            step = self.write(&lease.session, move |tx| tx.take_plan_step(&held)).await?;
        }
        Ok(Completion::PlanApproved)
    }

    /// An agent that is not running gets the session's stored mode when it next starts.
    async fn leave_plan_mode(&self, turn: &TurnKey) -> Attempt<()> {
        let key = turn.clone();
        let (runtime, settings) = self
            .read(move |store| {
                Ok((
                    store.runtime_of(&store.session(&key.session)?)?,
                    store.settings_to_implement(&key)?,
                ))
            })
            .await?;
        let Some(runtime) = runtime.filter(|runtime| runtime.state == RuntimeState::Ready) else {
            return Ok(());
        };
        match self.call(self.runtime.configure(&runtime.id, settings)).await {
            Ok(()) | Err(RuntimeError::Gone) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
