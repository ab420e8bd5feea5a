//! Getting a session an agent that can take a prompt.
//!
//! # Invariant: a crash never starts two agents for one session
//!
//! A runtime's id is committed before its agent is started, and starting the same id again only
//! waits for the first start.
//!
//! # Invariant: every agent that was started is followed, or is stopped
//!
//! A start runs to its end even if its attempt loses the lease, and whatever goes wrong after it
//! leaves the agent to [`Core::follow_or_stop`].
//!
//! # Invariant: a runtime that was released is never started again
//!
//! Its id would name a second agent, which a late prompt could reach and whose reports nobody
//! reads. A start listens for [`Core::abort_starts`] before it checks that the runtime has not
//! ended, and a release comes only after the end is committed and the starts are aborted.

use std::sync::Arc;

use downbeat_domain::{
    AgentInfo, Confinement, ConversationStart, Failure, FailureCode, Runtime, RuntimeId,
    RuntimeState, SandboxFit, Session, TurnKey,
};
use downbeat_ports::{Launch, RuntimeError, RuntimeResult, Stop};

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::{Core, locked};

/// Enough to stop an old agent, fail to start it confined, fail to restore its context, start a
/// fresh one, and replace that for its sandbox.
const MOST_ROUNDS: usize = 7;

const OWN_ENVIRONMENT: &str = "The agent was started with the host's own environment variables. \
    Those of your terminal are never stored, and this host does not hold them.";

impl Core {
    /// The ready runtime of the turn's session, or `None` once the prompt is no longer wanted.
    pub(crate) async fn ready_agent(
        self: &Arc<Self>,
        turn: &TurnKey,
    ) -> AttemptResult<Option<Runtime>> {
        let mut refusal: Option<Failure> = None;
        let mut confined_failure: Option<Failure> = None;
        let settings = self.sandbox_settings();
        let mut is_retry = false;
        for _ in 0..MOST_ROUNDS {
            let key = turn.clone();
            let refused = refusal.clone();
            let settings = settings.clone();
            let (is_wanted, session, current, context, fit) = self
                .read(move |store| {
                    let session = store.session(&key.session)?;
                    let current = store.runtime_of(&session)?;
                    Ok((
                        store.should_send_prompt(&key)?,
                        session,
                        current,
                        store.conversation_for(&key, refused.as_ref())?,
                        store.sandbox_fit(&key, &settings)?,
                    ))
                })
                .await?;
            // Until it is started a runtime looks dead, and its follower would record its end.
            let is_to_be_started = |it: &Runtime| is_wanted && it.state == RuntimeState::Starting;
            current.iter().filter(|it| !is_to_be_started(it)).for_each(|it| self.attach(it));
            let runtime = match current {
                _ if !is_wanted => return Ok(None),
                Some(runtime) if runtime.state == RuntimeState::Starting => runtime,
                Some(runtime)
                    if runtime.state == RuntimeState::Ready
                        && !matches!(fit, SandboxFit::Differs(_))
                        && self.runtime.is_alive(&runtime.id).await =>
                {
                    return self.require_sandbox(turn, runtime, fit).await.map(Some);
                }
                Some(unusable) => {
                    self.recall_environment(&session).await;
                    if matches!(fit, SandboxFit::Differs(_)) {
                        self.retire_for(turn, &unusable).await?;
                    }
                    self.stop_agent(&unusable, Stop::Gently).await?;
                    continue;
                }
                None => {
                    let key = turn.clone();
                    let context = context.map_err(AttemptError::Permanent)?;
                    // This may commit after the delivery has ended, when nobody would start it.
                    let registered = self.write(&turn.session, move |tx| {
                        let is_wanted = tx.read().should_send_prompt(&key)?;
                        is_wanted.then(|| tx.register_runtime(&key.session, &context)).transpose()
                    });
                    let Some(runtime) = registered.await? else { return Ok(None) };
                    runtime
                }
            };

            let core = self.clone();
            let key = turn.clone();
            let new = runtime.clone();
            let failed = confined_failure.clone();
            let start = async move {
                core.record_start(&new, core.start(Some(&key), session, &new, failed).await?).await
            };
            match self.run_to_completion(async { Ok(start.await) }).await? {
                Ok(true) => {
                    let (key, settings) = (turn.clone(), self.sandbox_settings());
                    let fit = self.read(move |store| store.sandbox_fit(&key, &settings)).await?;
                    // An earlier turn, or other settings, may have been the cause of this start.
                    if is_retry || !matches!(fit, SandboxFit::Differs(_)) {
                        return self.require_sandbox(turn, runtime, fit).await.map(Some);
                    }
                    is_retry = true;
                }
                Ok(false) => {}
                Err(AttemptError::Permanent(failure))
                    if failure.code == FailureCode::ContextLost
                        && runtime.context != ConversationStart::Fresh =>
                {
                    refusal = Some(failure);
                }
                Err(AttemptError::Permanent(failure))
                    if failure.code == FailureCode::StartFailedInSandbox =>
                {
                    let key = turn.clone();
                    if !self.read(move |store| store.may_start_unconfined(&key)).await? {
                        return Err(AttemptError::Permanent(failure));
                    }
                    confined_failure = Some(failure);
                }
                Err(error) => return Err(error),
            }
        }
        let message = "the agent's process went away each time that it was started";
        Err(AttemptError::Permanent(FailureCode::AgentStartFailed.because(message)))
    }

    /// Returns `runtime` if its sandbox will do for `turn`, and stops it if not.
    async fn require_sandbox(
        self: &Arc<Self>,
        turn: &TurnKey,
        runtime: Runtime,
        fit: SandboxFit,
    ) -> AttemptResult<Runtime> {
        match fit {
            SandboxFit::Differs(failure) => {
                self.retire_for(turn, &runtime).await?;
                self.stop_agent(&runtime, Stop::Now).await?;
                return Err(AttemptError::Permanent(failure));
            }
            SandboxFit::Unenforced(text) => {
                let key = turn.clone();
                self.write(&turn.session, move |tx| tx.notice(&key, "sandbox", &text)).await?;
            }
            _ => {}
        }
        Ok(runtime)
    }

    async fn retire_for(&self, turn: &TurnKey, runtime: &Runtime) -> AttemptResult<()> {
        let (key, id) = (turn.clone(), runtime.id.clone());
        Ok(self.write(&turn.session, move |tx| tx.retire_for(&id, &key)).await?)
    }

    /// Starts the agent of `runtime`, for `turn` or ahead of any.
    ///
    /// With the failure of a confined start, it leaves an optional sandbox out and records why.
    pub(crate) async fn start(
        &self,
        turn: Option<&TurnKey>,
        session: Session,
        runtime: &Runtime,
        confined_failure: Option<Failure>,
    ) -> AttemptResult<RuntimeResult<AgentInfo>> {
        let timing = self.timing();
        let mut launch = Launch::new(
            session.key(),
            session.agent.clone(),
            session.cwd.clone(),
            timing.start_timeout,
        );
        launch.context = runtime.context.clone();
        launch.context_cost = session.usage.context_cost;
        launch.has_unknown_cost = session.imported.is_some() && launch.context_cost.is_none();
        launch.environment = self.environment_for(&session).await?;
        launch.mcp_servers = (self.tools)(&session);
        launch.mcp_servers.extend(self.callers.mcp_servers(&session.key()));
        match (&launch.environment, turn) {
            (Some(_), _) if session.uses_host_environment => {
                let key = session.key();
                self.write(&session.key(), move |tx| tx.note_caller_environment(&key)).await?;
            }
            (None, Some(turn)) if !session.uses_host_environment => {
                let key = turn.clone();
                self.write(&turn.session, move |tx| {
                    tx.notice(&key, "environment", OWN_ENVIRONMENT)
                })
                .await?;
            }
            _ => {}
        }
        let (key, settings) = (turn.cloned(), self.sandbox_settings());
        launch.sandbox =
            self.read(move |store| store.agent_sandbox(&session, key.as_ref(), &settings)).await?;
        let left_out = confined_failure.and_then(|failure| {
            let spec = launch.sandbox.take_if(|spec| spec.is_optional)?;
            Some(Confinement::unavailable(&spec, failure.message))
        });
        // The runtime keeps the deadline itself, because it can name the step that hung.
        let deadline = self.after(timing.start_timeout.saturating_add(timing.call_timeout));
        let mut is_aborted =
            locked(&self.starts).entry(runtime.id.clone()).or_default().subscribe();
        let start = async {
            let stored = self.runtime_record(&runtime.id).await?;
            if stored.is_none_or(|stored| stored.state == RuntimeState::Ended) {
                return Ok(Err(RuntimeError::Gone));
            }
            let started = self.call_until(deadline, self.runtime.start(&runtime.id, launch)).await;
            Ok(started.map(|mut info| {
                info.sandbox = info.sandbox.take().or(left_out);
                info
            }))
        };
        tokio::select! {
            biased;
            _ = is_aborted.wait_for(|is_aborted| *is_aborted) => Ok(Err(RuntimeError::Gone)),
            started = start => started,
        }
    }

    /// Aborts any start of `runtime`, which has ended, and waits until none is under way.
    pub(super) async fn abort_starts(&self, runtime: &RuntimeId) {
        let Some(starts) = locked(&self.starts).get(runtime).cloned() else { return };
        starts.send_replace(true);
        starts.closed().await;
        locked(&self.starts).remove(runtime);
    }

    /// Records how a start went. Returns whether the agent can be used.
    pub(crate) async fn record_start(
        self: &Arc<Self>,
        runtime: &Runtime,
        started: RuntimeResult<AgentInfo>,
    ) -> AttemptResult<bool> {
        let is_usable = async {
            let is_ready = match started {
                Ok(info) => {
                    let id = runtime.id.clone();
                    Ok(self.write(&runtime.session, move |tx| tx.runtime_ready(&id, &info)).await?)
                }
                Err(RuntimeError::Gone) => Ok(false),
                Err(RuntimeError::Refused(failure)) => Err(failure),
                Err(unreached) => return Err(unreached.into()),
            };
            if is_ready != Ok(true) {
                self.stop_agent(runtime, Stop::Now).await?;
            }
            AttemptResult::Ok(is_ready)
        };
        let is_usable = is_usable.await.inspect_err(|_| self.follow_or_stop(runtime))?;
        if is_usable == Ok(true) {
            self.attach(runtime);
        }
        is_usable.map_err(AttemptError::Permanent)
    }

    /// Follows an agent that may have started, or stops it if it is no longer wanted.
    fn follow_or_stop(self: &Arc<Self>, runtime: &Runtime) {
        let core = self.clone();
        let runtime = runtime.clone();
        self.spawn(async move {
            loop {
                let cleared = match core.runtime_record(&runtime.id).await {
                    Ok(Some(it)) if it.state < RuntimeState::Retiring => return core.attach(&it),
                    Ok(_) => core.stop_agent(&runtime, Stop::Now).await,
                    Err(error) => Err(error),
                };
                let Err(error) = cleared else { return };
                tracing::warn!(runtime = %runtime.id, %error, "an unwanted agent has not ended yet");
                core.back_off().await;
            }
        });
    }
}
