//! A fake of the agents and their keepers, in memory, which a test controls.

mod controller;
mod fault;
mod keeper;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use downbeat_domain::{
    AgentInfo, AgentSettings, CancelVerdict, Failure, Report, RuntimeId, SessionKey, Timestamp,
};
use downbeat_ports::{AnswerCall, Clock, Launch, PromptCall};
use tokio::sync::Notify;

pub use self::fault::{Fault, FaultEffect, Method};
use self::keeper::Keeper;

type Responder = Box<dyn Fn(&PromptCall) -> Vec<Report> + Send>;

/// A [`RuntimeController`](downbeat_ports::RuntimeController) whose agents do what a test says.
///
/// Like keepers, it numbers its reports, holds them while no host listens, recognises
/// repeated calls and confirms cancels. Hand the same one to a new host to simulate a restart.
pub struct ScriptedRuntime {
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
    changed: Notify,
}

/// One call that the host made, whether or not it had an effect.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// What was called.
    pub method: Method,
    /// The runtime that it named.
    pub runtime: RuntimeId,
    /// When it was made.
    pub at: Timestamp,
}

#[derive(Default)]
struct State {
    /// Oldest first. One that was released stays, so that a test can see what it was sent.
    keepers: Vec<Keeper>,
    calls: Vec<Call>,
    faults: Vec<Fault>,
    info: AgentInfo,
    verdicts: VecDeque<CancelVerdict>,
    follow_up: Option<String>,
    responder: Option<Responder>,
    prompts: Vec<PromptCall>,
    answers: Vec<AnswerCall>,
    settings: Vec<AgentSettings>,
}

impl ScriptedRuntime {
    /// Agents that can resume a conversation and have the modes `default` and `plan`.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let mut info = AgentInfo::default();
        info.can_resume = true;
        info.modes = vec!["default".to_owned(), "plan".to_owned()];
        info.plan_mode = Some("plan".to_owned());
        let state = Mutex::new(State { info, ..State::default() });
        Self { clock, state, changed: Notify::new() }
    }

    /// Changes what agents say about themselves when they start.
    pub fn describe_agents(&self, edit: impl FnOnce(&mut AgentInfo)) {
        edit(&mut self.state().info);
    }

    /// Has agents make the reports that `responder` gives for each prompt that they take.
    pub fn respond_with(&self, responder: impl Fn(&PromptCall) -> Vec<Report> + Send + 'static) {
        self.state().responder = Some(Box::new(responder));
    }

    /// Gives cancels these replies, and repeats the last. With none, agents stop when asked.
    pub fn reply_to_cancels(&self, verdicts: impl IntoIterator<Item = CancelVerdict>) {
        self.state().verdicts = verdicts.into_iter().collect();
    }

    /// Has the reply to each answer ask for the prompt `text`.
    pub fn follow_answers_with(&self, text: &str) {
        self.state().follow_up = Some(text.to_owned());
    }

    /// Makes calls go wrong.
    pub fn inject(&self, fault: Fault) {
        self.state().faults.push(fault);
    }

    /// Removes every fault. A call that hangs goes on hanging.
    pub fn heal(&self) {
        self.state().faults.clear();
    }

    /// Has the latest agent of `session` make a report now. Returns its number.
    #[track_caller]
    pub fn report(&self, session: &SessionKey, report: Report) -> u64 {
        self.report_at(session, self.clock.now(), report)
    }

    /// Like [`ScriptedRuntime::report`], for a report that is stamped `at`.
    #[track_caller]
    pub fn report_at(&self, session: &SessionKey, at: Timestamp, report: Report) -> u64 {
        self.with_latest_keeper(session, |keeper| keeper.report(at, report))
    }

    /// Has the latest agent of `session` die, which its keeper reports. Returns the report's number.
    #[track_caller]
    pub fn exit(&self, session: &SessionKey, cause: Failure) -> u64 {
        self.report(session, Report::Exited { cause })
    }

    /// Has the latest keeper of `session` die with no report of it. Its spool remains.
    #[track_caller]
    pub fn kill_keeper(&self, session: &SessionKey) {
        self.with_latest_keeper(session, |keeper| keeper.is_alive = false);
    }

    /// Whether the latest agent of `session` is alive.
    #[track_caller]
    pub fn is_running(&self, session: &SessionKey) -> bool {
        self.with_latest_keeper(session, |keeper| keeper.is_alive)
    }

    /// The last report of the latest agent of `session` that was acknowledged.
    #[track_caller]
    pub fn acknowledged(&self, session: &SessionKey) -> u64 {
        self.with_latest_keeper(session, |keeper| keeper.acknowledged)
    }

    /// Every call of `method` so far.
    pub fn calls(&self, method: Method) -> Vec<Call> {
        self.state().calls.iter().filter(|call| call.method == method).cloned().collect()
    }

    /// Every call so far, of all methods, in the order in which the host made them.
    ///
    /// A call of [`Method::Reports`] is listed once it has reports to return. That and
    /// [`Method::Acknowledge`] come from a background task, so their place in the order can vary.
    pub fn all_calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    /// What each agent was started with.
    pub fn launches(&self) -> Vec<Launch> {
        self.state().keepers.iter().map(|keeper| keeper.launch.clone()).collect()
    }

    /// The prompts that reached an agent. Repeats, which a keeper drops, are left out.
    pub fn prompts(&self) -> Vec<PromptCall> {
        self.state().prompts.clone()
    }

    /// The answers that reached an agent.
    pub fn answers(&self) -> Vec<AnswerCall> {
        self.state().answers.clone()
    }

    /// The settings that agents were given.
    pub fn settings(&self) -> Vec<AgentSettings> {
        self.state().settings.clone()
    }

    #[track_caller]
    fn with_latest_keeper<T>(&self, session: &SessionKey, act: impl FnOnce(&mut Keeper) -> T) -> T {
        let mut state = self.state();
        let output = state.keepers.iter_mut().rfind(|k| &k.launch.session == session).map(act);
        drop(state);
        self.changed.notify_waiters();
        output.expect("an agent was started for the session")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
