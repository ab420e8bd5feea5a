//! Delivers messages to running turns.
//!
//! A retry may call the runtime again, because that sends nothing for an operation it has seen.

use downbeat_domain::{ExitCause, Lease, SteerOutcome, Steering, TurnKey};
use downbeat_ports::{RuntimeError, SteerCall};

use crate::attempt_error::AttemptResult;
use crate::core::Core;

impl Core {
    pub(super) async fn steer(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        task: Steering,
    ) -> AttemptResult<SteerOutcome> {
        let Some(id) = self.write_leased(lease, |tx, lease| tx.dispatch_steering(lease)).await?
        else {
            return Ok(SteerOutcome::NotTaken);
        };
        // Once a runtime is forgotten, all that it reported is committed.
        let Some(runtime) = self.runtime_record(&id).await? else {
            return Ok(SteerOutcome::Unknown);
        };
        let call = SteerCall::new(lease.operation.clone(), turn.to_ref(), task.text);
        match self.call(self.runtime.steer(&id, call)).await {
            Ok(reply) => {
                // What the agent said before the message goes before it in the transcript.
                self.catch_up(&runtime, reply.last_report).await?;
                Ok(reply.outcome)
            }
            Err(RuntimeError::Refused(_)) => Ok(SteerOutcome::NotTaken),
            Err(RuntimeError::Gone) => {
                // If its last reports say that it took the message, the rules go by that.
                self.drain_and_finalize(&runtime, ExitCause::Vanished).await?;
                Ok(SteerOutcome::Unknown)
            }
            Err(error) => Err(error.into()),
        }
    }
}
