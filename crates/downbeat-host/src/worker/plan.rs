//! Carries out the approval of a plan: leave plan mode, then submit the prompt to implement it.

use downbeat_domain::{Lease, PlanApproved, PlanStep, RuntimeState, TurnKey};
use downbeat_ports::RuntimeError;

use crate::attempt_error::AttemptResult;
use crate::core::Core;

impl Core {
    pub(super) async fn implement_plan(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        mut step: PlanStep,
    ) -> AttemptResult<PlanApproved> {
        if step == PlanStep::Prepared {
            self.leave_plan_mode(turn).await?;
        }
        while step != PlanStep::PromptSubmitted {
            step = self.write_leased(lease, |tx, lease| tx.take_plan_step(lease)).await?;
        }
        Ok(PlanApproved)
    }

    /// An agent that is not running gets the session's stored mode when it next starts.
    async fn leave_plan_mode(&self, turn: &TurnKey) -> AttemptResult<()> {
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
