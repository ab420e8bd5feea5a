//! Stops the targets of a cancel: asks during the grace, kills after it, and gives up at the limit.
//!
//! What a reply means is the domain's [`Cancel::judge`]. This file only makes the calls.

use std::time::Duration;

use downbeat_domain::{
    AgentTargets, Cancel, CancelStage, CancelVerdict, Completion, Lease, Loss, Outcome, Runtime,
    Task, Timestamp,
};
use downbeat_ports::{CancelCall, RuntimeError, Stop};
use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::core::Core;
use crate::setback::{Attempt, Setback};

/// How long the last kill, at the limit, may take.
const LAST_KILL: Duration = Duration::from_secs(2);

impl Core {
    pub(super) async fn stop_targets(
        &self,
        lease: &Lease,
        created_at: Timestamp,
        stored: Cancel,
    ) -> Attempt<Completion> {
        let stage = self.timing().cancel_stage(&stored, created_at, self.clock.now());
        let (mut cancel, agents) = self.survey(lease, stored).await?;
        if agents.is_empty() {
            return Ok(Completion::Stopped(cancel.outcomes));
        }

        let mut refusal = None;
        let mut calls: FuturesUnordered<_> = agents
            .iter()
            .map(async |agent| (agent, self.approach(lease, agent, stage).await))
            .collect();
        while let Some((agent, reply)) = calls.next().await {
            match reply {
                Ok(verdict) => cancel.judge(agent, &verdict),
                Err(Setback::Passing(_)) => {
                    cancel.judge(agent, &CancelVerdict::DeliveryUnconfirmed)
                }
                Err(Setback::Permanent(failure)) => refusal = Some(failure),
                Err(Setback::LeaseLost) => return Err(Setback::LeaseLost),
            }
            self.checkpoint(lease, Task::Cancel(cancel.clone())).await?;
        }

        let (mut cancel, still_running) = self.survey(lease, cancel).await?;
        if still_running.is_empty() || stage == CancelStage::GivingUp {
            cancel.learn(still_running.iter().flat_map(AgentTargets::turns), Outcome::Failed);
            return Ok(Completion::Stopped(cancel.outcomes));
        }
        Err(refusal
            .map_or_else(|| Setback::passing("the agent has not stopped yet"), Setback::Permanent))
    }

    async fn survey(&self, lease: &Lease, cancel: Cancel) -> Attempt<(Cancel, Vec<AgentTargets>)> {
        let workspace = lease.session.workspace.clone();
        Ok(self.read(move |store| store.survey_cancel(&workspace, cancel)).await?)
    }

    /// Asks or kills one agent. What it reported up to its reply is committed before this returns.
    async fn approach(
        &self,
        lease: &Lease,
        agent: &AgentTargets,
        stage: CancelStage,
    ) -> Attempt<CancelVerdict> {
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
                return self.bury(&runtime, Loss::Vanished).await.map(|()| stopped);
            }
            if may_kill && self.condemn(lease, &runtime).await? {
                return self.stop_agent(&runtime, Stop::Now).await.map(|()| stopped);
            }
            let call = CancelCall::new(lease.operation.clone(), agent.turns());
            match self.runtime.cancel(&runtime.id, call).await {
                Ok(reply) => {
                    self.catch_up(&runtime, reply.last_report).await.map(|()| reply.verdict)
                }
                Err(RuntimeError::Gone) => {
                    self.bury(&runtime, Loss::Vanished).await.map(|()| stopped)
                }
                Err(error) => Err(error.into()),
            }
        };
        self.until(deadline, exchange).await.unwrap_or(Ok(CancelVerdict::DeliveryUnconfirmed))
    }

    async fn condemn(&self, lease: &Lease, runtime: &Runtime) -> Attempt<bool> {
        let (held, id) = (lease.clone(), runtime.id.clone());
        Ok(self.write(&lease.session, move |tx| tx.condemn(&held, &id)).await?)
    }
}
