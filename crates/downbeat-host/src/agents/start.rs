//! Getting a session an agent that can take a prompt.
//!
//! # Invariant: a crash never starts two agents for one session
//!
//! A runtime's id is committed before its agent is started, and starting the same id again only
//! waits for the first start.

use std::sync::Arc;

use downbeat_domain::{
    AgentInfo, Context, Failure, FailureCode, Runtime, RuntimeState, Session, TurnKey,
};
use downbeat_ports::{Launch, RuntimeError, RuntimeResult, Stop};

use crate::core::Core;
use crate::setback::{Attempt, Setback};

/// Enough to clear away an old agent, fail to restore its context, and start a fresh one.
const MOST_ROUNDS: usize = 4;

const OWN_ENVIRONMENT: &str =
    "No caller's environment was at hand, so the agent was started with the host's own.";

impl Core {
    /// The ready runtime of the turn's session, or `None` once the prompt is no longer wanted.
    pub(crate) async fn ready_agent(self: &Arc<Self>, turn: &TurnKey) -> Attempt<Option<Runtime>> {
        let mut refusal: Option<Failure> = None;
        for _ in 0..MOST_ROUNDS {
            let (key, refused) = (turn.clone(), refusal.clone());
            let (is_wanted, session, current, context) = self
                .read(move |store| {
                    let session = store.session(&key.session)?;
                    let current = store.runtime_of(&session)?;
                    Ok((
                        store.wants_prompt(&key)?,
                        session,
                        current,
                        store.context_for(&key, refused.as_ref())?,
                    ))
                })
                .await?;
            let runtime = match current {
                _ if !is_wanted => return Ok(None),
                Some(runtime) if runtime.state == RuntimeState::Starting => runtime,
                Some(runtime)
                    if runtime.state == RuntimeState::Ready
                        && self.runtime.is_alive(&runtime.id).await =>
                {
                    return Ok(Some(runtime));
                }
                Some(spent) => {
                    self.recall_environment(&session).await;
                    self.stop_agent(&spent, Stop::Gently).await?;
                    continue;
                }
                None => {
                    let (key, context) =
                        (turn.session.clone(), context.map_err(Setback::Permanent)?);
                    self.write(&turn.session, move |tx| tx.register_runtime(&key, &context)).await?
                }
            };

            let started = self.start(turn, session, &runtime).await?;
            match self.take_in(&runtime, started).await {
                Ok(true) => return Ok(Some(runtime)),
                Ok(false) => {}
                Err(Setback::Permanent(failure))
                    if failure.code == FailureCode::ContextLost
                        && runtime.context != Context::Fresh =>
                {
                    refusal = Some(failure);
                }
                Err(setback) => return Err(setback),
            }
        }
        let message = "the agent's process went away each time that it was started";
        Err(Setback::Permanent(FailureCode::AgentStartFailed.because(message)))
    }

    async fn start(
        &self,
        turn: &TurnKey,
        session: Session,
        runtime: &Runtime,
    ) -> Attempt<RuntimeResult<AgentInfo>> {
        let timing = self.timing();
        let mut launch = Launch::new(
            session.key(),
            session.agent.clone(),
            session.cwd.clone(),
            timing.start_timeout,
        );
        launch.context = runtime.context.clone();
        launch.context_cost = session.usage.context_cost;
        launch.environment = self.environment_for(&session).await?;
        launch.mcp_servers = (self.tools)(&session);
        launch.mcp_servers.extend(self.callers.mcp_servers(&turn.session));
        if launch.environment.is_none() {
            let key = turn.clone();
            self.write(&turn.session, move |tx| tx.notice(&key, "environment", OWN_ENVIRONMENT))
                .await?;
        }
        // The runtime keeps the deadline itself, because it can name the step that hung.
        let deadline = self.after(timing.start_timeout.saturating_add(timing.call_timeout));
        Ok(self.call_until(deadline, self.runtime.start(&runtime.id, launch)).await)
    }

    /// Records how a start went. Returns whether the agent can be used.
    async fn take_in(
        self: &Arc<Self>,
        runtime: &Runtime,
        started: RuntimeResult<AgentInfo>,
    ) -> Attempt<bool> {
        let info = match started {
            Ok(info) => info,
            Err(RuntimeError::Gone) => {
                return self.stop_agent(runtime, Stop::Now).await.map(|()| false);
            }
            Err(RuntimeError::Refused(failure)) => {
                self.stop_agent(runtime, Stop::Now).await?;
                return Err(Setback::Permanent(failure));
            }
            Err(unreached) => {
                self.attach(runtime);
                return Err(unreached.into());
            }
        };
        let id = runtime.id.clone();
        let is_ready = self.write(&runtime.session, move |tx| tx.runtime_ready(&id, &info)).await;
        if is_ready == Ok(false) {
            self.stop_agent(runtime, Stop::Now).await?;
        } else {
            self.attach(runtime);
        }
        Ok(is_ready?)
    }
}
