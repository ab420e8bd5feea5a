//! When an operation is tried again, escalated or given up.

use std::time::Duration;

use super::{Cancel, CancelStage, Operation};
use crate::{Failure, FailureCode, Timestamp};

/// The durations and counts that drive operations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// How long a lease lasts.
    pub lease: Duration,
    /// How often a working attempt renews it.
    pub lease_renewal: Duration,
    /// How long a call to a runtime may take.
    pub call_timeout: Duration,
    /// How long an agent may take to start.
    pub start_timeout: Duration,
    /// The pause after the first attempt. It doubles with each further one.
    pub first_backoff: Duration,
    /// The longest pause between attempts.
    pub longest_backoff: Duration,
    /// The most attempts that an operation gets.
    pub attempt_cap: u32,
    /// How long after its creation an operation is still tried again.
    pub deadline: Duration,
    /// How long an agent has to stop by itself before it is killed.
    pub cancel_grace: Duration,
    /// How long after the grace a cancel keeps trying to see the agent dead.
    pub cancel_limit: Duration,
    /// How long an agent may sit idle before it is shut down.
    pub idle_timeout: Duration,
    /// How long a check or a set-up command may run.
    pub command_timeout: Duration,
    /// How often a node says that it is alive.
    pub heartbeat: Duration,
    /// How long a node may be silent before it is shown as unreachable.
    pub node_silence: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(30),
            lease_renewal: Duration::from_secs(10),
            call_timeout: Duration::from_secs(20),
            start_timeout: Duration::from_secs(120),
            first_backoff: Duration::from_secs(1),
            longest_backoff: Duration::from_secs(30),
            attempt_cap: 10,
            deadline: Duration::from_secs(600),
            cancel_grace: Duration::from_secs(10),
            cancel_limit: Duration::from_secs(50),
            idle_timeout: Duration::from_secs(600),
            command_timeout: Duration::from_secs(1800),
            heartbeat: Duration::from_secs(2),
            node_silence: Duration::from_secs(10),
        }
    }
}

impl Timing {
    /// The pause after the `attempt`th try.
    pub fn backoff(&self, attempt: u32) -> Duration {
        let factor = 2_u32.saturating_pow(attempt.saturating_sub(1));
        self.first_backoff.saturating_mul(factor).min(self.longest_backoff)
    }

    /// How far `cancel`, stored at `created_at`, has escalated by `now`.
    pub fn cancel_stage(
        &self,
        cancel: &Cancel,
        created_at: Timestamp,
        now: Timestamp,
    ) -> CancelStage {
        let grace_end = created_at + self.cancel_grace;
        let grace_end = cancel.forced_at.map_or(grace_end, |forced| forced.min(grace_end));
        let limit = grace_end + self.cancel_limit;
        if now >= limit {
            CancelStage::GivingUp
        } else if now >= grace_end || cancel.forced_at.is_some() {
            CancelStage::Killing(limit)
        } else {
            CancelStage::Asking(grace_end)
        }
    }

    /// When to try again after an attempt from `started` to `now` met a transient error.
    ///
    /// `None` means that the operation is to fail.
    pub fn retry_at(
        &self,
        operation: &Operation,
        started: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        operation.task.rules()?.retry_at(self, operation, started, now)
    }

    /// Why an operation that was just claimed must fail without an attempt, if it must: its task
    /// cannot be decoded, or it has used up its attempts.
    pub fn quarantine(&self, operation: &Operation) -> Option<Failure> {
        let Some(rules) = operation.task.rules() else {
            let message = "the stored operation cannot be decoded; its row is kept as it is";
            return Some(FailureCode::Quarantined.because(message));
        };
        (rules.counted_attempts(operation) > self.attempt_cap).then(|| {
            let cap = self.attempt_cap;
            FailureCode::Quarantined.because(format!("the operation did not end in {cap} attempts"))
        })
    }

    /// The end of the backoff, unless the operation has used up its attempts or its time.
    pub(super) fn retry_within_limits(
        &self,
        operation: &Operation,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let is_overdue = now > operation.created_at + self.deadline;
        let may_retry = operation.attempt < self.attempt_cap && !is_overdue;
        may_retry.then(|| now + self.backoff(operation.attempt))
    }
}
