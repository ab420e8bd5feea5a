//! The ACP client of one agent: the runtime port for a single runtime.
//!
//! All state sits behind one lock that is never held across an `await`, and every call makes its
//! change in one step. So a caller may drop a call at any point, or repeat it.

mod attachments;
mod configure;
mod confinement;
mod conversation;
mod describe;
mod handshake;
mod inquiry;
mod key_login;
mod lifecycle;
mod mask;
mod mcp;
mod outbox;
mod peer;
mod questions;
mod reader;
mod replay;
mod reset_time;
mod restore;
mod settings;
mod spawn_watermark;
mod tool;
mod transcript;
mod wire;

use std::sync::{Arc, Mutex, OnceLock};

use downbeat_domain::{AgentInfo, Failure, NumberedReport};
use downbeat_ports::{
    AnswerReply, CancelCall, CancelReply, CancelVerdict, Environment, RuntimeError, RuntimeResult,
    SteerCall, SteerReply, Stop,
};
use downbeat_sandbox::Sandbox;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};

use self::conversation::Conversation;
pub use self::inquiry::Findings;
use self::peer::Reply;
use crate::call::{Call, LaunchPlan};
use crate::helper::Helper;
use crate::process::{Exit, Tree};
use crate::{limits, lock};

pub struct Client {
    helper: Helper,
    state: Mutex<State>,
    changed: Notify,
    /// Held while settings are being changed, which takes several requests.
    configuring: tokio::sync::Mutex<()>,
    sandbox: OnceLock<Sandbox>,
}

#[derive(Default)]
pub struct State {
    conversation: Conversation,
    environment: Option<Environment>,
    launched: bool,
    pub tree: Option<Tree>,
    pub started: Option<RuntimeResult<AgentInfo>>,
    /// What an agent that was started only for an inquiry had to say.
    findings: Findings,
    /// How the agent has been asked to end.
    stop: Option<Stop>,
    /// The limit that the agent broke, for which it is killed.
    fault: Option<Failure>,
    /// Whether no more of its stdout will be read.
    stdout_closed: bool,
    /// Set once its tree is dead.
    exit: Option<Exit>,
    /// Whether its tree is dead and its last report has been made.
    pub gone: bool,
}

impl State {
    /// Whether no turn and no background work is running, and no turn is about to.
    pub fn is_idle(&self) -> bool {
        self.conversation.is_idle()
            && !self.conversation.has_background_work
            && (!self.launched || self.started.is_some())
    }

    fn is_ending(&self) -> bool {
        self.gone || self.stdout_closed || self.stop.is_some() || self.exit.is_some()
    }

    fn refuse(&mut self, failure: Failure) {
        (self.started, self.gone) = (Some(Err(RuntimeError::Refused(failure))), true);
    }
}

impl Client {
    pub fn new(helper: Helper) -> Arc<Self> {
        Arc::new(Self {
            helper,
            state: Mutex::default(),
            changed: Notify::new(),
            configuring: tokio::sync::Mutex::default(),
            sandbox: OnceLock::new(),
        })
    }

    /// Carries out `call`, and returns the JSON of its result.
    pub async fn serve(self: &Arc<Self>, call: Call) -> RuntimeResult<Value> {
        match call {
            Call::Start(plan) => json(self.start(plan).await?),
            Call::Environment => json(self.if_alive(|state| state.environment.clone())?),
            Call::Configure(wanted) => {
                self.end_if_sandbox_is_broken().await?;
                json(self.configure(&wanted).await?)
            }
            Call::Prompt(mut call) => {
                let files = attachments::take_files(&mut call).await;
                self.resume_watch().await?;
                let send = |agent: &mut Conversation| agent.prompt(call, &files);
                json(self.when_ready(|agent| send(agent).map_err(RuntimeError::Refused)).await?)
            }
            Call::HasPrompt(turn) => {
                json(self.if_alive(|state| state.conversation.has_prompt(&turn))?)
            }
            Call::Answer(call) => {
                let answer = |agent: &mut Conversation| {
                    agent.questions.answer(
                        &call.turn,
                        &call.request,
                        &call.answer,
                        &mut agent.peer,
                        &mut agent.outbox,
                    )
                };
                json(AnswerReply::from(self.when_ready(answer).await?))
            }
            Call::AnswerStatus(turn, request) => {
                let status =
                    self.if_alive(|state| state.conversation.questions.status(&turn, &request));
                json(status?.map(AnswerReply::from))
            }
            Call::HoldSecrets(call) => {
                json(self.when_ready(|agent| agent.questions.hold_secrets(call)).await?)
            }
            Call::Steer(call) => json(self.steer(call).await?),
            Call::Cancel(call) => json(self.cancel(&call).await?),
            Call::Restate => json(self.if_alive(|state| state.conversation.restate())?),
            Call::Stop(how) => json(self.stop(how).await),
            Call::Acknowledge(number) => {
                self.acknowledge(number);
                Ok(Value::Null)
            }
        }
    }

    async fn start(
        self: &Arc<Self>,
        plan: Result<Box<LaunchPlan>, Failure>,
    ) -> RuntimeResult<AgentInfo> {
        self.update(|state| match plan {
            _ if state.launched || state.gone => {}
            Err(failure) => state.refuse(failure),
            Ok(mut plan) => {
                (state.launched, state.environment) = (true, plan.caller_environment.take());
                let zone = state.environment.as_ref().and_then(|variables| variables.get("TZ"));
                state.conversation.tz_variable = zone.map(str::to_owned);
                tokio::spawn(lifecycle::run(Arc::clone(self), plan));
            }
        });
        self.until(|state| state.started.is_some() || state.gone).await;
        self.inspect(|state| match state.started.clone() {
            Some(Err(error)) => Err(error),
            Some(Ok(info)) if !state.gone => Ok(info),
            _ => Err(RuntimeError::Gone),
        })
    }

    async fn steer(&self, call: SteerCall) -> RuntimeResult<SteerReply> {
        let operation = call.operation.clone();
        let send = |agent: &mut Conversation| {
            agent.steer(call);
            Ok(())
        };
        self.when_ready(send).await?;
        let outcome = |state: &State| state.conversation.steering.outcome(&operation);
        self.until(|state| state.gone || outcome(state).is_some()).await;
        let reply = |state: &State| {
            Some(SteerReply::new(outcome(state)?, state.conversation.outbox.last()))
        };
        self.inspect(reply).ok_or(RuntimeError::Gone)
    }

    async fn cancel(&self, call: &CancelCall) -> RuntimeResult<CancelReply> {
        self.if_alive(|state| state.conversation.cancel(&call.turns))?
            .map_err(RuntimeError::Refused)?;
        let verdict = |state: &State| state.conversation.verdict(&call.turns);
        let known =
            self.until(|state| state.gone || verdict(state) != CancelVerdict::DeliveryUnconfirmed);
        tokio::time::timeout(limits::CANCEL_WAIT, known).await.unwrap_or_default();
        self.if_alive(|state| CancelReply::new(verdict(state), state.conversation.outbox.last()))
    }

    /// Starts to end the agent, and does not wait.
    pub fn ask_to_stop(&self, how: Stop) {
        self.update(|state| {
            if state.stop != Some(Stop::Now) && state.exit.is_none() {
                state.stop = Some(how);
            }
            state.gone |= !state.launched;
        });
    }

    /// Ends the agent, and returns the number of the last report.
    pub async fn stop(&self, how: Stop) -> u64 {
        self.ask_to_stop(how);
        self.until(|state| state.gone).await;
        self.inspect(|state| state.conversation.outbox.last())
    }

    pub async fn reports(&self, after: u64) -> RuntimeResult<Vec<NumberedReport>> {
        self.until(|state| state.gone || state.conversation.outbox.last() > after).await;
        let outbox = &mut lock(&self.state).conversation.outbox;
        if outbox.last() > after { Ok(outbox.batch(after)) } else { Err(RuntimeError::Gone) }
    }

    pub fn acknowledge(&self, number: u64) {
        self.update(|state| state.conversation.outbox.acknowledge(number));
    }

    /// Runs `action` if the agent has started and is not ending.
    async fn when_ready<T>(
        &self,
        action: impl FnOnce(&mut Conversation) -> RuntimeResult<T>,
    ) -> RuntimeResult<T> {
        let acted = self.update(|state| match state.started {
            _ if state.is_ending() => None,
            Some(_) => Some(action(&mut state.conversation)),
            None => Some(Err(RuntimeError::Unavailable("it is still starting".into()))),
        });
        if acted.is_none() {
            self.until(|state| state.gone).await;
        }
        acted.unwrap_or(Err(RuntimeError::Gone))
    }

    fn if_alive<T>(&self, change: impl FnOnce(&mut State) -> T) -> RuntimeResult<T> {
        self.update(|state| if state.gone { Err(RuntimeError::Gone) } else { Ok(change(state)) })
    }

    /// The reply to a request, or `None` if the agent will never give it.
    async fn reply(&self, reply: oneshot::Receiver<Reply>) -> Option<Reply> {
        tokio::select! {
            biased;
            reply = reply => reply.ok(),
            () = self.until(|state| state.stdout_closed) => None,
        }
    }

    pub fn inspect<T>(&self, inspect: impl FnOnce(&State) -> T) -> T {
        inspect(&lock(&self.state))
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_waiters();
        result
    }

    pub async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if self.inspect(&condition) {
                return;
            }
            changed.await;
        }
    }
}

fn json(reply: impl Serialize) -> RuntimeResult<Value> {
    serde_json::to_value(reply).map_err(|error| RuntimeError::Unavailable(error.to_string()))
}
