//! The host's ports. Each call is queued, and the simulation decides when and how it is served.

use std::future::pending;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use downbeat_domain::{
    AgentInfo, AgentSettings, Candidate, Cursor, Event, NumberedReport, RequestId, Result,
    RuntimeId, SandboxSpec, Timestamp, TurnRef, Worktree,
};
use downbeat_ports::{
    AnswerCall, AnswerReply, BranchUpdate, CancelCall, CancelReply, Clock, CommandCall,
    CommandOutcome, Commands, Environment, Launch, Lock, Output, PromptCall, PublishError,
    Publisher, ReadJob, RuntimeController, RuntimeResult, SecretsCall, Signals, Staged, SteerCall,
    SteerReply, Stop, Store, Workspaces, WorktreePlan, WorktreeRequest, WriteJob,
};
use tokio::sync::oneshot;

/// A call to a runtime.
#[derive(Debug, Clone)]
pub enum Call {
    Start(Box<Launch>),
    IsAlive,
    Environment,
    Configure(AgentSettings),
    Prompt(PromptCall),
    HasPrompt(TurnRef),
    Answer(AnswerCall),
    AnswerStatus(TurnRef, RequestId),
    HoldSecrets(SecretsCall),
    Steer(SteerCall),
    Cancel(Vec<TurnRef>),
    Stop,
    Reports(u64),
    Acknowledge(u64),
    Release,
}

/// A call that changes the worktree at this path.
#[derive(Debug)]
pub enum WorktreeCall {
    Create(String),
    Discard(String),
}

/// A step of a landing, or a user's command.
#[derive(Debug)]
pub enum LandCall {
    Stage,
    Commit,
    Run(String),
    Move(Candidate),
}

/// A call to any port.
pub enum PortCall {
    Write(WriteJob),
    Read(ReadJob),
    Runtime(RuntimeId, Call),
    Worktree(WorktreeCall),
    Land(LandCall),
    Publish(Box<Event>),
    Capture(String),
    Apply(String, downbeat_domain::Span),
    Sleep(Timestamp),
    /// A call that has had its effect. Only its reply is still on the way.
    Reply(Output),
}

/// A call that waits to be served.
pub struct PendingCall {
    pub request: PortCall,
    /// Dropping this loses the reply, and the caller waits for ever.
    pub caller: oneshot::Sender<Output>,
    pub stalled_until: Option<Timestamp>,
}

pub struct SimulatedPorts {
    now: Mutex<Timestamp>,
    pending_calls: Mutex<Vec<PendingCall>>,
    signals: Signals,
    this: Weak<Self>,
}

impl SimulatedPorts {
    pub fn new(now: Timestamp, head: Cursor) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            now: Mutex::new(now),
            pending_calls: Mutex::default(),
            signals: Signals::new(head),
            this: this.clone(),
        })
    }

    pub fn set_time(&self, now: Timestamp) {
        *self.now.lock().unwrap() = now;
    }

    /// The calls made since this was last asked.
    pub fn take_pending_calls(&self) -> Vec<PendingCall> {
        std::mem::take(&mut self.pending_calls.lock().unwrap())
    }

    pub async fn ask<T: 'static>(&self, request: PortCall) -> T {
        let (caller, reply) = oneshot::channel();
        self.pending_calls.lock().unwrap().push(PendingCall {
            request,
            caller,
            stalled_until: None,
        });
        match reply.await {
            Ok(reply) => typed(reply),
            Err(_) => pending().await,
        }
    }

    async fn call<T: 'static>(&self, id: &RuntimeId, call: Call) -> RuntimeResult<T> {
        self.ask::<RuntimeResult<Output>>(PortCall::Runtime(id.clone(), call)).await.map(typed)
    }
}

fn typed<T: 'static>(output: Output) -> T {
    *output.downcast().expect("a reply has the type that its call returns")
}

#[async_trait]
impl Store for SimulatedPorts {
    async fn write(&self, _: Lock, job: WriteJob) -> Result<Output> {
        self.ask(PortCall::Write(job)).await
    }

    async fn read(&self, job: ReadJob) -> Result<Output> {
        self.ask(PortCall::Read(job)).await
    }

    fn signals(&self) -> &Signals {
        &self.signals
    }
}

#[async_trait]
impl Clock for SimulatedPorts {
    fn now(&self) -> Timestamp {
        *self.now.lock().unwrap()
    }

    async fn sleep_until(&self, time: Timestamp) {
        while self.now() < time {
            self.ask::<()>(PortCall::Sleep(time)).await;
        }
    }
}

#[async_trait]
impl Publisher for SimulatedPorts {
    async fn publish(&self, event: &Event) -> Result<(), PublishError> {
        let is_taken = self.ask(PortCall::Publish(Box::new(event.clone()))).await;
        if is_taken { Ok(()) } else { Err("the receiver is down".into()) }
    }
}

#[async_trait]
impl Commands for SimulatedPorts {
    async fn run(&self, call: &CommandCall) -> Result<CommandOutcome> {
        Ok(self.ask(PortCall::Land(LandCall::Run(call.command.clone()))).await)
    }

    async fn run_confined(&self, call: &CommandCall, _: &SandboxSpec) -> Result<CommandOutcome> {
        self.run(call).await
    }
}

#[async_trait]
impl Workspaces for SimulatedPorts {
    fn confined(&self, _: &SandboxSpec) -> Result<Arc<dyn Workspaces>> {
        Ok(self.this.upgrade().expect("it is being called"))
    }

    async fn stage(
        &self,
        _: &Worktree,
        _: Option<String>,
        _: Option<Candidate>,
        _: &Environment,
    ) -> Result<Staged> {
        Ok(self.ask(PortCall::Land(LandCall::Stage)).await)
    }

    async fn commit_staged(&self, _: &str, _: &str, _: &Environment) -> Result<String> {
        Ok(self.ask(PortCall::Land(LandCall::Commit)).await)
    }

    async fn move_branch(
        &self,
        _: &Worktree,
        candidate: &Candidate,
        _: &Environment,
    ) -> Result<BranchUpdate> {
        self.ask(PortCall::Land(LandCall::Move(candidate.clone()))).await
    }

    async fn merge_tip(&self, _: &Worktree, _: &Candidate, _: &Environment) -> Result<()> {
        Ok(())
    }

    async fn create_worktree(&self, plan: &WorktreePlan, _: &Environment) -> Result<()> {
        self.ask(PortCall::Worktree(WorktreeCall::Create(plan.worktree.path.clone()))).await
    }

    async fn discard_worktree(&self, worktree: &Worktree) -> Result<()> {
        self.ask(PortCall::Worktree(WorktreeCall::Discard(worktree.path.clone()))).await
    }

    async fn resolve_folder(&self, _: &str) -> Result<String> {
        unreachable!("only the use cases call this")
    }

    async fn plan_worktree(&self, _: &WorktreeRequest) -> Result<WorktreePlan> {
        unreachable!("only the use cases call this")
    }

    async fn check_removable(&self, _: &Worktree) -> Result<()> {
        unreachable!("only the use cases call this")
    }

    async fn remove_worktree(&self, _: &Worktree, _: bool) -> Result<bool> {
        unreachable!("only the use cases call this")
    }
}

#[async_trait]
impl RuntimeController for SimulatedPorts {
    async fn start(&self, id: &RuntimeId, launch: Launch) -> RuntimeResult<AgentInfo> {
        self.call(id, Call::Start(Box::new(launch))).await
    }

    async fn is_alive(&self, id: &RuntimeId) -> bool {
        self.call(id, Call::IsAlive).await.unwrap_or(true)
    }

    async fn environment(&self, id: &RuntimeId) -> RuntimeResult<Option<Environment>> {
        self.call(id, Call::Environment).await
    }

    async fn configure(&self, id: &RuntimeId, settings: AgentSettings) -> RuntimeResult<()> {
        self.call(id, Call::Configure(settings)).await
    }

    async fn prompt(&self, id: &RuntimeId, call: PromptCall) -> RuntimeResult<()> {
        self.call(id, Call::Prompt(call)).await
    }

    async fn has_prompt(&self, id: &RuntimeId, turn: &TurnRef) -> RuntimeResult<bool> {
        self.call(id, Call::HasPrompt(turn.clone())).await
    }

    async fn answer(&self, id: &RuntimeId, call: AnswerCall) -> RuntimeResult<AnswerReply> {
        self.call(id, Call::Answer(call)).await
    }

    async fn answer_status(
        &self,
        id: &RuntimeId,
        turn: &TurnRef,
        request: &RequestId,
    ) -> RuntimeResult<Option<AnswerReply>> {
        self.call(id, Call::AnswerStatus(turn.clone(), request.clone())).await
    }

    async fn hold_secrets(&self, id: &RuntimeId, call: SecretsCall) -> RuntimeResult<String> {
        self.call(id, Call::HoldSecrets(call)).await
    }

    async fn steer(&self, id: &RuntimeId, call: SteerCall) -> RuntimeResult<SteerReply> {
        self.call(id, Call::Steer(call)).await
    }

    async fn cancel(&self, id: &RuntimeId, call: CancelCall) -> RuntimeResult<CancelReply> {
        self.call(id, Call::Cancel(call.turns)).await
    }

    async fn stop(&self, id: &RuntimeId, _: Stop) -> RuntimeResult<u64> {
        self.call(id, Call::Stop).await
    }

    async fn reports(&self, id: &RuntimeId, after: u64) -> RuntimeResult<Vec<NumberedReport>> {
        self.call(id, Call::Reports(after)).await
    }

    async fn acknowledge(&self, id: &RuntimeId, number: u64) -> RuntimeResult<()> {
        self.call(id, Call::Acknowledge(number)).await
    }

    async fn release(&self, id: &RuntimeId) -> RuntimeResult<()> {
        self.call(id, Call::Release).await
    }
}
