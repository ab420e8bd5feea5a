//! Stops the targets of a cancel: asks during the grace, kills after it, and gives up at the limit.
//!
//! The domain's [`Cancel::apply_verdict`] decides what a reply means. This file only makes the calls.

use std::time::Duration;

use downbeat_domain::{
    AgentTargets, Cancel, CancelStage, CancelVerdict, ExitCause, Lease, Outcome, Runtime, Stopped,
    Timestamp,
};
use downbeat_ports::{CancelCall, RuntimeError, Stop};
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

/// How long the last kill, at the limit, may take.
const LAST_KILL: Duration = Duration::from_secs(2);

impl Core {
    pub(super) async fn stop_targets(
        &self,
        lease: &Lease,
        created_at: Timestamp,
        stored: Cancel,
    ) -> AttemptResult<Stopped> {
        if self.is_in_outage().await {
            self.kill_and_await_room(lease, stored.clone()).await?;
        }
        let stage = self.timing().cancel_stage(&stored, created_at, self.clock.now());
        let (mut cancel, agents) = self.agents_to_stop(lease, stored).await?;
        if agents.is_empty() {
            return Ok(Stopped(cancel.outcomes));
        }

        let mut refusal = None;
        let mut calls: FuturesUnordered<_> = agents
            .iter()
            .map(async |agent| (agent, self.cancel_or_kill(lease, agent, stage).await))
            .collect();
        while let Some((agent, reply)) = calls.next().await {
            match reply {
                Ok(verdict) => cancel.apply_verdict(agent, &verdict),
                Err(AttemptError::Transient(_)) => {
                    cancel.apply_verdict(agent, &CancelVerdict::DeliveryUnconfirmed)
                }
                Err(AttemptError::Permanent(failure)) => refusal = Some(failure),
                Err(AttemptError::LeaseLost) => return Err(AttemptError::LeaseLost),
            }
            self.checkpoint(lease, cancel.clone()).await?;
        }

        let (mut cancel, still_running) = self.agents_to_stop(lease, cancel).await?;
        if still_running.is_empty() || stage == CancelStage::GivingUp {
            cancel.record_outcome(
                still_running.iter().flat_map(AgentTargets::turns),
                Outcome::Failed,
            );
            return Ok(Stopped(cancel.outcomes));
        }
        Err(refusal.map_or_else(
            || AttemptError::transient("the agent has not stopped yet"),
            AttemptError::Permanent,
        ))
    }

    /// Ends the agents of a cancel whose replies could not be stored. No limit applies after that,
    /// since their stop was seen and only its record is late.
    async fn kill_and_await_room(&self, lease: &Lease, cancel: Cancel) -> AttemptResult<()> {
        let (_, agents) = self.agents_to_stop(lease, cancel).await?;
        let stops =
            agents.iter().map(async |agent| match self.runtime_record(&agent.runtime).await? {
                Some(runtime) if self.mark_for_kill(lease, &runtime).await? => {
                    self.stop_and_await_room(&runtime).await
                }
                _ => Ok(()),
            });
        join_all(stops).await.into_iter().collect()
    }

    /// Returns `cancel` with the outcomes that need no call, and the agents that must be called.
    async fn agents_to_stop(
        &self,
        lease: &Lease,
        mut cancel: Cancel,
    ) -> AttemptResult<(Cancel, Vec<AgentTargets>)> {
        let workspace = lease.session.workspace.clone();
        let found = self.read(move |store| {
            let agents = store.agents_to_stop(&workspace, &mut cancel)?;
            Ok((cancel, agents))
        });
        Ok(found.await?)
    }

    /// Asks or kills one agent. What it reported up to its reply is committed before this returns.
    async fn cancel_or_kill(
        &self,
        lease: &Lease,
        agent: &AgentTargets,
        stage: CancelStage,
    ) -> AttemptResult<CancelVerdict> {
        let stopped = CancelVerdict::Confirmed(agent.turns());
        let Some(runtime) = self.runtime_record(&agent.runtime).await? else { return Ok(stopped) };
        let usual = self.after(self.timing().call_timeout);
        let (deadline, may_kill) = match stage {
            CancelStage::Asking(end) => (usual.min(end), false),
            CancelStage::Killing(end) => (usual.min(end), true),
            CancelStage::GivingUp => (usual.min(self.after(LAST_KILL)), true),
        };
        let exchange = async {
            if !self.runtime.is_alive(&runtime.id).await {
                return self
                    .drain_and_finalize(&runtime, ExitCause::Vanished)
                    .await
                    .map(|()| stopped);
            }
            if may_kill && self.mark_for_kill(lease, &runtime).await? {
                return self.stop_agent(&runtime, Stop::Now).await.map(|()| stopped);
            }
            let call = CancelCall::new(lease.operation.clone(), agent.turns());
            match self.runtime.cancel(&runtime.id, call).await {
                Ok(reply) => {
                    self.catch_up(&runtime, reply.last_report).await.map(|()| reply.verdict)
                }
                Err(RuntimeError::Gone) => {
                    self.drain_and_finalize(&runtime, ExitCause::Vanished).await.map(|()| stopped)
                }
                Err(error) => Err(error.into()),
            }
        };
        self.until(deadline, exchange).await.unwrap_or(Ok(CancelVerdict::DeliveryUnconfirmed))
    }

    async fn mark_for_kill(&self, lease: &Lease, runtime: &Runtime) -> AttemptResult<bool> {
        let id = runtime.id.clone();
        Ok(self.write_leased(lease, move |tx, lease| tx.mark_for_kill(lease, &id)).await?)
    }
}
