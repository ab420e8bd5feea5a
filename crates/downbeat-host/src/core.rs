//! What every part of the host shares: the ports, the settings and the tasks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use downbeat_domain::{
    Error, ErrorCode, Membership, Reader, Result, RuntimeId, SandboxSettings, SandboxSpec, Session,
    SessionKey, Timestamp, Timing, TurnKey, Tx, WorkerId,
};
use downbeat_ports::{
    Clock, CommandCall, CommandOutcome, Commands, Lock, McpServer, Publisher, RuntimeController,
    RuntimeError, RuntimeResult, Store, Workspaces,
};
use tokio::sync::{Notify, SetOnce, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::Config;
use crate::agents::Callers;
use crate::worker::Locks;

pub(crate) type Tools = dyn Fn(&Session) -> Vec<McpServer> + Send + Sync;

pub(crate) struct Core {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) monitor: Option<Arc<dyn downbeat_ports::StoreMonitor>>,
    /// The stops that were carried out and could not be stored yet, oldest first.
    pub(crate) unrecorded_stops: Mutex<Vec<crate::outage::StopOrder>>,
    pub(crate) runtime: Arc<dyn RuntimeController>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) publisher: Option<Arc<dyn Publisher>>,
    /// How many commits that change operations pass before the outbox is looked at again.
    pub(crate) changes_per_publish: u64,
    pub(crate) workspaces: OnceLock<Arc<dyn Workspaces>>,
    pub(crate) snapshots: Option<Arc<dyn downbeat_ports::Snapshots>>,
    pub(crate) commands: Option<Arc<dyn Commands>>,
    pub(crate) tools: Box<Tools>,
    pub(crate) worker: WorkerId,
    pub(crate) config: Mutex<Config>,
    pub(crate) callers: Callers,
    pub(crate) member: Option<Membership>,
    pub(crate) fenced: SetOnce<Error>,
    /// The runtimes whose reports a task is following. The `Notify` has that task check whether
    /// its runtime has been retired.
    pub(crate) attached: Mutex<BTreeMap<RuntimeId, Arc<Notify>>>,
    /// The runtimes that this host has begun to start. Sending `true` aborts the start.
    pub(crate) starts: Mutex<BTreeMap<RuntimeId, watch::Sender<bool>>>,
    pub(crate) file_locks: Locks<SessionKey>,
    /// The landings that wait for their turn, by repository.
    pub(crate) merge_queues: Locks<String>,
    /// The held prompts for which a task watches another session. Dropping an entry ends its task.
    pub(crate) watches: Mutex<BTreeMap<TurnKey, DropGuard>>,
    /// Held while a worktree moves into the trash or out of it.
    pub(crate) trash_moves: tokio::sync::Mutex<()>,
    pub(crate) trash_keep_changed: Notify,
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

impl Core {
    pub(crate) fn config(&self) -> Config {
        locked(&self.config).clone()
    }

    pub(crate) fn timing(&self) -> Timing {
        locked(&self.config).timing
    }

    pub(crate) fn workspaces(&self) -> Result<Arc<dyn Workspaces>> {
        self.workspaces.get().cloned().ok_or_else(|| {
            ErrorCode::InvalidArgument
                .because("this host cannot reach files; give it `HostBuilder::workspaces`")
        })
    }

    pub(crate) fn commands(&self) -> Result<&dyn Commands> {
        self.commands.as_deref().ok_or_else(|| {
            ErrorCode::InvalidArgument
                .because("this host cannot run commands; give it `HostBuilder::commands`")
        })
    }

    pub(crate) fn sandbox_settings(&self) -> SandboxSettings {
        locked(&self.config).sandbox.clone()
    }

    /// The sandbox of whatever runs the code of the agent of `session`.
    pub(crate) fn command_sandbox(&self, session: &Session) -> Option<SandboxSpec> {
        session.command_sandbox(&self.sandbox_settings())
    }

    /// The adapter for the files that the agent of `session` can write.
    pub(crate) fn workspaces_of(&self, session: &Session) -> Result<Arc<dyn Workspaces>> {
        match self.command_sandbox(session) {
            Some(sandbox) => self.workspaces()?.confined(&sandbox),
            None => self.workspaces(),
        }
    }

    pub(crate) async fn run_in(
        &self,
        sandbox: Option<SandboxSpec>,
        call: &CommandCall,
    ) -> Result<CommandOutcome> {
        let commands = self.commands()?;
        match sandbox {
            Some(sandbox) => commands.run_confined(call, &sandbox).await,
            None => commands.run(call).await,
        }
    }

    pub(crate) async fn write<T: Send + 'static>(
        &self,
        lock: impl Into<Lock>,
        rules: impl Fn(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let member = self.member.clone();
        let fenced_rules = move |tx: &mut Tx<'_>| {
            member.iter().try_for_each(|member| tx.act_as(member))?;
            rules(tx)
        };
        self.store.transact(lock, self.clock.now(), fenced_rules).await
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.store.query(query).await
    }

    /// Makes a runtime call under the usual timeout.
    pub(crate) async fn call<T>(
        &self,
        call: impl Future<Output = RuntimeResult<T>>,
    ) -> RuntimeResult<T> {
        self.call_until(self.after(self.timing().call_timeout), call).await
    }

    pub(crate) async fn call_until<T>(
        &self,
        deadline: Timestamp,
        call: impl Future<Output = RuntimeResult<T>>,
    ) -> RuntimeResult<T> {
        let timed_out = || Err(RuntimeError::Unavailable("it did not reply in time".to_owned()));
        self.until(deadline, call).await.unwrap_or_else(timed_out)
    }

    /// The output of `work`, or `None` if `deadline` comes first.
    pub(crate) async fn until<T>(
        &self,
        deadline: Timestamp,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            output = work => Some(output),
            () = self.clock.sleep_until(deadline) => None,
        }
    }

    pub(crate) fn after(&self, duration: Duration) -> Timestamp {
        self.clock.now() + duration
    }

    /// The wait before background work is tried again after a fault.
    pub(crate) async fn back_off(&self) {
        self.clock.sleep_until(self.after(self.timing().first_backoff)).await;
    }

    /// Runs `work` in the background, until it ends or the host does.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(unless_stopped(self.stopping.clone(), work));
    }

    /// Runs `work` to its end even if the caller stops waiting for it.
    pub(crate) async fn run_to_completion<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        match self.tasks.spawn(unless_stopped(self.stopping.clone(), work)).await {
            Ok(output) => output.unwrap_or_else(|| Err(stopped())),
            Err(fault) => {
                Err(ErrorCode::Internal.because(format!("the command broke off: {fault}")))
            }
        }
    }
}

/// The output of `work`, or `None` if the host stops first. It is not polled again after that.
pub(crate) async fn unless_stopped<T>(
    stopping: CancellationToken,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        () = stopping.cancelled() => None,
        output = work => Some(output),
    }
}

pub(crate) fn stopped() -> Error {
    ErrorCode::ShuttingDown.because("the host is shutting down; try again when it is back")
}

/// No critical section in the host can leave its data half changed, so poison is ignored.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
