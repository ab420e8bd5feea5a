//! The host's side of the scripted runtime.

use std::future::pending;

use async_trait::async_trait;
use downbeat_domain::{
    AgentInfo, AgentSettings, ConversationStart, Disposition, FailureCode, NumberedReport, Report,
    RequestId, RuntimeId, SessionKey, TurnRef,
};
use downbeat_ports::{
    AnswerCall, AnswerReply, CancelCall, CancelReply, Environment, Launch, PromptCall,
    RuntimeController, RuntimeError, RuntimeResult, Stop,
};

use super::keeper::{Keeper, Progress};
use super::{Call, FaultEffect, Method, ScriptedRuntime, State};

/// The most reports that one call returns.
const BATCH: usize = 256;

impl State {
    /// A keeper that has not been released. It may be dead.
    fn unreleased(&mut self, id: &RuntimeId) -> RuntimeResult<&mut Keeper> {
        let found = self.keepers.iter_mut().find(|keeper| &keeper.id == id && !keeper.is_released);
        found.ok_or(RuntimeError::Gone)
    }

    fn live(&mut self, id: &RuntimeId) -> RuntimeResult<&mut Keeper> {
        Some(self.unreleased(id)?).filter(|keeper| keeper.is_alive).ok_or(RuntimeError::Gone)
    }

    fn start(&mut self, id: &RuntimeId, launch: Launch) -> RuntimeResult<AgentInfo> {
        if self.keepers.iter().all(|keeper| &keeper.id != id) {
            let mut info = self.info.clone();
            info.context = match &launch.context {
                ConversationStart::Resume(context) => context.clone(),
                _ => format!("context-{}", self.keepers.len() + 1),
            };
            self.keepers.push(Keeper::new(id.clone(), launch, info));
        }
        Ok(self.live(id)?.info.clone())
    }
}

impl ScriptedRuntime {
    /// Records a call, and returns the effect of the first fault that applies to it.
    fn record_call(
        &self,
        method: Method,
        id: &RuntimeId,
        session: Option<SessionKey>,
    ) -> Option<FaultEffect> {
        let mut state = self.state();
        state.calls.push(Call { method, runtime: id.clone(), at: self.clock.now() });
        let session = session.or_else(|| Some(state.unreleased(id).ok()?.launch.session.clone()));
        state.faults.iter_mut().find_map(|fault| fault.trigger(method, session.as_ref()))
    }

    async fn serve<T>(
        &self,
        method: Method,
        id: &RuntimeId,
        action: impl FnOnce(&mut State) -> RuntimeResult<T>,
    ) -> RuntimeResult<T> {
        let action = async { action(&mut self.state()) };
        self.run_with_fault(self.record_call(method, id, None), action).await
    }

    async fn run_with_fault<T>(
        &self,
        fault: Option<FaultEffect>,
        action: impl Future<Output = RuntimeResult<T>>,
    ) -> RuntimeResult<T> {
        let reply = match fault {
            Some(FaultEffect::Fails(error)) => return Err(error),
            Some(FaultEffect::Hangs) => pending().await,
            _ => action.await,
        };
        self.changed.notify_waiters();
        match fault {
            Some(FaultEffect::LosesReply) => {
                Err(RuntimeError::Unavailable("no reply came".to_owned()))
            }
            Some(FaultEffect::HangsAfter) => pending().await,
            _ => reply,
        }
    }

    /// Returns once there is a report beyond `after`.
    async fn wait_for_report_after(&self, id: &RuntimeId, after: u64) -> RuntimeResult<()> {
        loop {
            let changed = self.changed.notified();
            match self.state().unreleased(id)? {
                keeper if keeper.last_report > after => return Ok(()),
                keeper if !keeper.is_alive => return Err(RuntimeError::Gone),
                _ => {}
            }
            changed.await;
        }
    }
}

#[async_trait]
impl RuntimeController for ScriptedRuntime {
    async fn start(&self, id: &RuntimeId, launch: Launch) -> RuntimeResult<AgentInfo> {
        let fault = self.record_call(Method::Start, id, Some(launch.session.clone()));
        self.run_with_fault(fault, async { self.state().start(id, launch) }).await
    }

    async fn is_alive(&self, id: &RuntimeId) -> bool {
        self.state().live(id).is_ok()
    }

    async fn environment(&self, id: &RuntimeId) -> RuntimeResult<Option<Environment>> {
        self.serve(Method::Environment, id, |state| Ok(state.live(id)?.launch.environment.clone()))
            .await
    }

    async fn configure(&self, id: &RuntimeId, settings: AgentSettings) -> RuntimeResult<()> {
        self.serve(Method::Configure, id, |state| {
            state.live(id)?;
            state.settings.push(settings);
            Ok(())
        })
        .await
    }

    async fn prompt(&self, id: &RuntimeId, call: PromptCall) -> RuntimeResult<()> {
        self.serve(Method::Prompt, id, |state| match state.live(id)?.turns.get(&call.turn) {
            Some(Progress::CanceledEarly) => {
                Err(RuntimeError::Refused(FailureCode::PromptRefused.because("it was canceled")))
            }
            Some(_) => Ok(()),
            None => {
                let reports = state.responder.as_ref().map(|respond| respond(&call));
                let keeper = state.live(id)?;
                keeper.begin(&call.turn);
                for report in reports.unwrap_or_default() {
                    keeper.report(self.clock.now(), report);
                }
                state.prompts.push(call);
                Ok(())
            }
        })
        .await
    }

    async fn has_prompt(&self, id: &RuntimeId, turn: &TurnRef) -> RuntimeResult<bool> {
        self.serve(Method::HasPrompt, id, |state| {
            Ok(state.live(id)?.turns.get(turn).is_some_and(|turn| *turn != Progress::CanceledEarly))
        })
        .await
    }

    async fn answer(&self, id: &RuntimeId, call: AnswerCall) -> RuntimeResult<AnswerReply> {
        self.serve(Method::Answer, id, |state| {
            let request = (call.turn.clone(), call.request.clone());
            if let Some(reply) = state.live(id)?.reply_to(&request) {
                return Ok(reply);
            }
            let mut reply = AnswerReply::from(Disposition::Answered);
            reply.follow_up.clone_from(&state.follow_up);
            state.live(id)?.replies.insert(request, reply.clone());
            state.answers.push(call);
            Ok(reply)
        })
        .await
    }

    async fn answer_status(
        &self,
        id: &RuntimeId,
        turn: &TurnRef,
        request: &RequestId,
    ) -> RuntimeResult<Option<AnswerReply>> {
        let request = (turn.clone(), request.clone());
        self.serve(Method::AnswerStatus, id, |state| Ok(state.live(id)?.reply_to(&request))).await
    }

    async fn cancel(&self, id: &RuntimeId, call: CancelCall) -> RuntimeResult<CancelReply> {
        self.serve(Method::Cancel, id, |state| {
            let scripted = match state.verdicts.len() {
                0 | 1 => state.verdicts.front().cloned(),
                _ => state.verdicts.pop_front(),
            };
            let keeper = state.live(id)?;
            let verdict = scripted.unwrap_or_else(|| keeper.cancel(self.clock.now(), &call.turns));
            Ok(CancelReply::new(verdict, keeper.last_report))
        })
        .await
    }

    async fn stop(&self, id: &RuntimeId, _: Stop) -> RuntimeResult<u64> {
        self.serve(Method::Stop, id, |state| {
            let keeper = state.unreleased(id)?;
            if keeper.is_alive {
                let cause = FailureCode::AgentExited.because("the agent was stopped");
                keeper.report(self.clock.now(), Report::Exited { cause });
            }
            Ok(keeper.last_report)
        })
        .await
    }

    async fn reports(&self, id: &RuntimeId, after: u64) -> RuntimeResult<Vec<NumberedReport>> {
        // Faults are looked up after the wait, so that one also hits a call that was already waiting.
        self.wait_for_report_after(id, after).await?;
        let fault = self.record_call(Method::Reports, id, None);
        let first = match fault {
            Some(FaultEffect::Replays) => after,
            Some(FaultEffect::Skips) => after + 2,
            _ => after + 1,
        };
        self.run_with_fault(fault, async {
            let mut state = self.state();
            let spool = state.unreleased(id)?.spool.iter();
            Ok(spool.filter(|report| report.number >= first).take(BATCH).cloned().collect())
        })
        .await
    }

    async fn acknowledge(&self, id: &RuntimeId, number: u64) -> RuntimeResult<()> {
        self.serve(Method::Acknowledge, id, |state| {
            let keeper = state.unreleased(id)?;
            keeper.acknowledged = keeper.acknowledged.max(number);
            Ok(())
        })
        .await
    }

    async fn release(&self, id: &RuntimeId) -> RuntimeResult<()> {
        self.serve(Method::Release, id, |state| {
            if let Ok(keeper) = state.unreleased(id) {
                (keeper.is_alive, keeper.is_released) = (false, true);
            }
            Ok(())
        })
        .await
    }
}
