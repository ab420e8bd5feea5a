//! Stopping agents while the store cannot be written, as on a full disk.
//!
//! A turn settles only once its output is stored. So here a stop does not wait for the record: it
//! stores its intent if it can, ends the agents, and leaves the rest for when there is room.
//!
//! # Invariant: a stop is stored before the end of its agent is
//!
//! Otherwise that end would look like a crash, and a queue or a goal would go on.

use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::goal::Stop as GoalStop;
use downbeat_domain::{
    CancelReason, ErrorCode, ExitCause, Reader, Result, Runtime, Scope, SessionKey, StoreFault,
    TurnKey, Tx,
};
use downbeat_ports::{Lock, RuntimeError, Stop};
use futures_util::future::join_all;

use crate::Host;
use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::{Core, locked};

/// How long a stop waits for the record, which is soon up to date if no output has to wait.
const RECORD_WAIT: Duration = Duration::from_secs(1);

/// What a person has asked to stop.
#[derive(Clone, PartialEq)]
pub(crate) enum StopOrder {
    Turn(TurnKey),
    Goal(SessionKey),
    Session(SessionKey),
    Everything,
}

impl StopOrder {
    /// Stores the intent, and returns the agents that must end.
    fn store(&self, tx: &mut Tx<'_>) -> Result<Vec<Runtime>> {
        match self {
            Self::Turn(turn) => drop(tx.cancel(turn, CancelReason::UserRequested, false)?),
            Self::Goal(key) => drop(tx.cancel_goal(key, GoalStop::requested(), false)?),
            Self::Session(key) => drop(tx.close_session(key)?),
            Self::Everything => {
                for key in tx.read().sessions_between_rounds(None)? {
                    tx.cancel_goal(&key, GoalStop::requested(), false)?;
                }
                for turn in tx.read().open_turns_of(None)?.iter().filter(|it| it.parent.is_none()) {
                    tx.cancel(&turn.key(), CancelReason::UserRequested, false)?;
                }
            }
        }
        let agents = self.agents(tx.read())?;
        agents.iter().try_for_each(|agent| tx.retire(&agent.id))?;
        Ok(agents)
    }

    fn agents(&self, store: Reader<'_>) -> Result<Vec<Runtime>> {
        match self {
            Self::Turn(turn) => store.agents_at_work_on(turn),
            Self::Goal(key) => {
                let turn = store.session(key)?.active_turn_key();
                turn.map_or(Ok(Vec::new()), |turn| store.agents_at_work_on(&turn))
            }
            Self::Session(key) => {
                let sessions = store.subtree(key)?;
                sessions.iter().filter_map(|it| store.runtime_of(it).transpose()).collect()
            }
            Self::Everything => store.runtimes_of(None),
        }
    }
}

impl Host {
    /// What is wrong with the store, as far as its [monitor](crate::HostBuilder::monitor) knows.
    pub async fn store_fault(&self) -> Option<StoreFault> {
        self.core.monitor.as_ref()?.fault().await
    }

    /// Records the end of a closed session's agents without the output that has no room, so that
    /// the session can be removed.
    pub(crate) async fn give_up_unstored_output(&self, session: &SessionKey) -> Result<()> {
        if !self.core.is_in_outage().await {
            return Ok(());
        }
        let order = StopOrder::Session(session.clone());
        for agent in self.read(move |store| order.agents(store)).await? {
            let key = agent.session.clone();
            let text = "The disk was full, so the agent's last output was not kept.";
            let note = self.core.write(&agent.session, move |tx| {
                let turn = tx.read().session(&key)?.active_turn_key();
                turn.map_or(Ok(()), |turn| tx.notice(&turn, "no room", text))
            });
            note.await?;
            self.core.finalize(&agent, ExitCause::Stopped).await.map_err(not_seen_to_end)?;
        }
        Ok(())
    }
}

impl Core {
    /// Whether the store cannot be relied on to take a write. A node is never in an outage.
    pub(crate) async fn is_in_outage(&self) -> bool {
        let Some(monitor) = self.monitor.as_ref().filter(|_| self.member.is_none()) else {
            return false;
        };
        monitor.fault().await.is_some_and(|fault| fault.stops_writes())
    }

    /// Carries out `order`, and returns once its agents are seen dead, whatever could be stored.
    pub(crate) async fn stop_in_outage(
        self: &Arc<Self>,
        order: StopOrder,
        how: Stop,
    ) -> Result<()> {
        let stored = order.clone();
        let agents = match self.write(Lock::Store, move |tx| stored.store(tx)).await {
            Err(error) if !error.is_refusal() => {
                tracing::warn!(%error, "a stop is carried out before it is stored");
                if !locked(&self.unrecorded_stops).contains(&order) {
                    locked(&self.unrecorded_stops).push(order.clone());
                }
                let core = self.clone();
                self.spawn(async move {
                    while core.record_stops().await.is_err() {
                        core.back_off().await;
                    }
                });
                self.read(move |store| order.agents(store)).await?
            }
            agents => agents?,
        };
        agents.iter().for_each(|agent| self.attach(agent));
        let ends = join_all(agents.iter().map(|agent| self.end_process(agent, how))).await;
        ends.into_iter().collect::<AttemptResult<()>>().map_err(not_seen_to_end)?;

        let recorded = self.wait_until(Scope::Store, move |store| {
            for agent in &agents {
                if store.session(&agent.session)?.runtime.as_ref() == Some(&agent.id) {
                    return Ok(None);
                }
            }
            Ok(Some(()))
        });
        self.until(self.after(RECORD_WAIT), recorded).await.unwrap_or(Ok(()))
    }

    /// Ends an agent, and then waits for as long as it takes to store its output and its end.
    pub(crate) async fn stop_and_await_room(&self, agent: &Runtime) -> AttemptResult<()> {
        self.end_process(agent, Stop::Gently).await?;
        loop {
            match self.drain_and_finalize(agent, ExitCause::Stopped).await {
                Err(AttemptError::Transient(_)) => self.back_off().await,
                ended => return ended,
            }
        }
    }

    /// Stores the stops that could not be stored when they were carried out.
    pub(crate) async fn record_stops(&self) -> Result<()> {
        let unrecorded = locked(&self.unrecorded_stops).clone();
        for order in unrecorded {
            let stored = order.clone();
            match self.write(Lock::Store, move |tx| stored.store(tx)).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => tracing::warn!(%error, "a stop can never be stored"),
                Ok(_) => {}
            }
            locked(&self.unrecorded_stops).retain(|other| *other != order);
        }
        Ok(())
    }

    async fn end_process(&self, agent: &Runtime, how: Stop) -> AttemptResult<()> {
        match self.call(self.runtime.stop(&agent.id, how)).await {
            Ok(_) | Err(RuntimeError::Gone) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// How an agent is ended in an outage, where a cancel cannot wait for its word.
pub(crate) fn way_to_stop(force: bool) -> Stop {
    if force { Stop::Now } else { Stop::Gently }
}

pub(crate) fn not_seen_to_end(error: AttemptError) -> downbeat_domain::Error {
    ErrorCode::SubjectState.because(format!("an agent was not seen to end ({error}); try again"))
}
