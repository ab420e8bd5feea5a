//! Committing what agents report.
//!
//! # Invariant: a report is acknowledged only after its commit
//!
//! The store skips a number that it has applied, so several tasks may pull from one runtime at
//! once, and a crash between the commit and the acknowledgement does no harm.

use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::{
    Action, Error, ExitCause, NumberedReport, OperationId, Report, Runtime, RuntimeId, RuntimeState,
};
use downbeat_ports::{AnswerCall, CancelCall, RuntimeError, Stop};
use tokio::sync::Notify;

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::{Core, locked};

/// Keeps an idle period of zero from becoming a busy loop while a turn runs.
const SHORTEST_IDLE_CHECK: Duration = Duration::from_millis(100);

impl Core {
    /// Follows a runtime's reports in the background, until it has ended.
    pub(crate) fn attach(self: &Arc<Self>, runtime: &Runtime) {
        let retired = match locked(&self.attached).entry(runtime.id.clone()) {
            Entry::Occupied(_) => return,
            Entry::Vacant(entry) => entry.insert(Arc::default()).clone(),
        };
        let core = self.clone();
        let runtime = runtime.clone();
        self.spawn(async move {
            while let Err(error) = core.follow(&runtime, &retired).await {
                tracing::warn!(runtime = %runtime.id, %error, "an agent's reports must wait");
                core.back_off().await;
            }
            locked(&core.attached).remove(&runtime.id);
        });
    }

    /// Commits a runtime's reports up to `last`, or up to the last that a dead one left.
    pub(crate) async fn catch_up(&self, runtime: &Runtime, last: u64) -> AttemptResult<()> {
        let Some(mut applied) =
            self.runtime_record(&runtime.id).await?.map(|stored| stored.applied)
        else {
            return Ok(());
        };
        while applied < last {
            let batch = match self.call(self.runtime.reports(&runtime.id, applied)).await {
                Err(RuntimeError::Gone) => break,
                batch => batch?,
            };
            let Some(now_applied) = self.commit(runtime, applied, batch).await? else { break };
            applied = now_applied;
        }
        Ok(())
    }

    async fn follow(&self, runtime: &Runtime, retired: &Notify) -> AttemptResult<()> {
        let Some(stored) = self.runtime_record(&runtime.id).await? else { return Ok(()) };
        if stored.state == RuntimeState::Ended {
            return self.finalize(runtime, ExitCause::Vanished).await;
        }
        if stored.prompted {
            let key = runtime.session.clone();
            self.recall_environment(&self.read(move |store| store.session(&key)).await?).await;
        }
        let mut applied = stored.applied;
        self.acknowledge(runtime, applied).await?;
        let mut idle_check = self.clock.now();
        let mut may_yet_start = stored.state == RuntimeState::Starting;
        loop {
            let idle = self.timing().idle_timeout;
            let reports = tokio::select! {
                biased;
                () = retired.notified() => None,
                reports = self.until(idle_check, self.runtime.reports(&runtime.id, applied)) => reports,
            };
            match reports {
                Some(Err(RuntimeError::Gone)) if may_yet_start => {
                    self.abandon_start(runtime).await?;
                    may_yet_start = false;
                }
                Some(Err(RuntimeError::Gone)) => {
                    return self.finalize(runtime, ExitCause::Vanished).await;
                }
                Some(batch) => match self.commit(runtime, applied, batch?).await? {
                    Some(now_applied) => applied = now_applied,
                    None => return Ok(()),
                },
                None => {
                    let id = runtime.id.clone();
                    if self
                        .write(&runtime.session, move |tx| tx.retire_if_unused(&id, idle))
                        .await?
                    {
                        return self.stop_agent(runtime, Stop::Gently).await;
                    }
                }
            }
            idle_check = self.after(idle.max(SHORTEST_IDLE_CHECK));
        }
    }

    /// Commits and acknowledges the batch that came after `before`.
    ///
    /// Returns the last number applied, or `None` if the runtime has been forgotten meanwhile.
    async fn commit(
        &self,
        runtime: &Runtime,
        before: u64,
        batch: Vec<NumberedReport>,
    ) -> AttemptResult<Option<u64>> {
        self.record_stops().await?;
        let is_replay = batch.last().is_some_and(|last| last.number <= before);
        let batch: Arc<[NumberedReport]> = batch.into();
        let id = runtime.id.clone();
        let reports = batch.clone();
        let applied =
            match self.write(&runtime.session, move |tx| tx.apply_reports(&id, &reports)).await {
                Err(error) if error.is_refusal() => self.commit_singly(runtime, &batch).await?,
                applied => applied?,
            };
        let Some(applied) = applied else { return Ok(None) };
        self.acknowledge(runtime, applied).await?;
        if applied <= before && !is_replay {
            return Err(AttemptError::transient(format!("the report after {applied} is missing")));
        }
        Ok(Some(applied))
    }

    /// Finds which reports of a refused batch are at fault, so that the others get through.
    async fn commit_singly(
        &self,
        runtime: &Runtime,
        batch: &Arc<[NumberedReport]>,
    ) -> AttemptResult<Option<u64>> {
        let mut applied = None;
        for (index, numbered) in batch.iter().enumerate() {
            let id = runtime.id.clone();
            let reports = batch.clone();
            let one = self
                .write(&runtime.session, move |tx| tx.apply_reports(&id, &reports[index..=index]));
            applied = match one.await {
                Err(refusal) if refusal.is_refusal() => {
                    self.reject(runtime, numbered, refusal).await?
                }
                applied => applied?,
            };
        }
        Ok(applied)
    }

    async fn reject(
        &self,
        runtime: &Runtime,
        numbered: &NumberedReport,
        refusal: Error,
    ) -> AttemptResult<Option<u64>> {
        tracing::warn!(runtime = %runtime.id, number = numbered.number, %refusal, "a report was rejected");
        // Nobody will ever see this question. The denial goes first, so that a crash repeats it.
        if let Report::Asked { turn, request } = &numbered.report {
            let operation = OperationId::labeled("rejected", numbered.number);
            let denial = request.answer_for(Action::Deny).unwrap_or_else(|| Action::Deny.into());
            let call = AnswerCall::new(operation, turn.clone(), request.request.clone(), denial);
            match self.call(self.runtime.answer(&runtime.id, call)).await {
                Err(error @ RuntimeError::Unavailable(_)) => return Err(error.into()),
                Err(error) => tracing::debug!(%error, "a rejected question needs no denial"),
                Ok(_) => {}
            }
        }
        // Work that has no turn could be neither seen nor canceled, so it must not go on.
        if let Report::AgentTurnStarted { turn, .. } = &numbered.report {
            let operation = OperationId::labeled("rejected", numbered.number);
            let call = CancelCall::new(operation, vec![turn.clone()]);
            match self.call(self.runtime.cancel(&runtime.id, call)).await {
                Err(error @ RuntimeError::Unavailable(_)) => return Err(error.into()),
                Err(error) => tracing::debug!(%error, "rejected work was not canceled"),
                Ok(_) => {}
            }
        }
        let id = runtime.id.clone();
        let numbered = numbered.clone();
        let rejected = self
            .write(&runtime.session, move |tx| tx.reject_report(&id, &numbered, &refusal.message));
        Ok(rejected.await?)
    }

    async fn acknowledge(&self, runtime: &Runtime, applied: u64) -> AttemptResult<()> {
        if applied == 0 {
            return Ok(());
        }
        match self.call(self.runtime.acknowledge(&runtime.id, applied)).await {
            Ok(()) | Err(RuntimeError::Gone) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn runtime_record(&self, id: &RuntimeId) -> AttemptResult<Option<Runtime>> {
        let id = id.clone();
        Ok(self.read(move |store| store.find_runtime(&id)).await?)
    }
}
