//! The runtime controller: finds each runtime, in this process or in its keeper.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use downbeat_domain::{
    AgentConversation, AgentInfo, AgentSettings, ImportedConversation, NumberedReport, OptionsView,
    RequestId, RuntimeId, TurnRef,
};
use downbeat_ports::{
    AnswerCall, AnswerReply, CancelCall, CancelReply, Environment, Launch, PromptCall,
    RuntimeController, RuntimeError, RuntimeResult, SecretsCall, SteerCall, SteerReply, Stop,
};
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

use crate::call::{Call, Inquiry, LaunchPlan};
use crate::client::{Client, Findings};
use crate::helper::Helper;
use crate::keeper::{Keeper, KeeperLimits};
use crate::{AgentCatalog, lock, off_thread};

/// Runs agents over ACP. It needs a Tokio runtime with I/O and time enabled.
pub struct AcpRuntime {
    catalog: Arc<dyn AgentCatalog>,
    helper: Helper,
    /// The folder of the keepers, if there are to be any.
    keepers: Option<PathBuf>,
    keeper_limits: KeeperLimits,
    runtimes: Mutex<HashMap<RuntimeId, Runtime>>,
}

#[derive(Clone)]
enum Runtime {
    InProcess(Arc<Client>),
    InKeeper(Arc<Keeper>),
}

impl AcpRuntime {
    /// Runs agents from this process. They end when it does, or when this is dropped.
    pub fn in_process(catalog: impl AgentCatalog) -> Self {
        Self {
            catalog: Arc::new(catalog),
            helper: Helper::ThisProgram,
            keepers: None,
            keeper_limits: KeeperLimits::default(),
            runtimes: Mutex::default(),
        }
    }

    /// Runs each agent in a keeper process, with its files in a private folder under `dir`.
    ///
    /// Agents outlive this process, and another `AcpRuntime` on the same `dir` finds them again.
    pub fn with_keepers(dir: impl Into<PathBuf>, catalog: impl AgentCatalog) -> Self {
        let (dir, mut runtime) = (dir.into(), Self::in_process(catalog));
        runtime.keepers = Some(std::path::absolute(&dir).unwrap_or(dir));
        runtime
    }

    /// Starts keepers, guards and the `shell` agent from `program` and not from this executable.
    ///
    /// It must call [`run_helper_if_asked`](crate::run_helper_if_asked), as this crate's
    /// `downbeat-acp-helper` does.
    #[must_use]
    pub fn with_helper(mut self, program: impl Into<PathBuf>) -> Self {
        self.helper = Helper::At(program.into());
        self
    }

    /// Sets how long a keeper holds an idle agent with no host attached. The default is 10 minutes.
    #[must_use]
    pub fn with_unattended_limit(mut self, limit: Duration) -> Self {
        self.keeper_limits.unattended = limit;
        self
    }

    /// Sets how many bytes of unacknowledged output a keeper spools before it makes its agent
    /// wait. The default is 256 MiB.
    #[must_use]
    pub fn with_spool_limit(mut self, bytes: u64) -> Self {
        self.keeper_limits.spool_bytes = bytes;
        self
    }

    /// Ends the agent of every keeper in the folder, and leaves their output for a host to store.
    ///
    /// # Errors
    ///
    /// [`RuntimeError::Unavailable`] if one was not seen to end. The others are ended all the same.
    pub async fn stop_keepers(&self) -> RuntimeResult<()> {
        let stop = |keeper: Arc<Keeper>| async move { keeper.stop(Stop::Now).await.map(drop) };
        self.for_keepers(&[], stop).await.map(drop)
    }

    /// Ends and deletes every keeper in the folder but those of `known`, and returns how many.
    ///
    /// No host can see or stop a keeper that its store does not name, as after that store was
    /// restored. Call this before the host starts, and only if no other host uses the folder.
    ///
    /// # Errors
    ///
    /// [`RuntimeError::Unavailable`] if one was not seen to end. The others are ended all the same.
    pub async fn release_keepers_except(&self, known: &[RuntimeId]) -> RuntimeResult<usize> {
        self.for_keepers(known, |keeper| async move { keeper.release().await }).await
    }

    /// Runs `action` on every keeper but those of `spared`, all at once. Returns how many.
    async fn for_keepers<F: Future<Output = RuntimeResult<()>> + Send + 'static>(
        &self,
        spared: &[RuntimeId],
        action: impl Fn(Arc<Keeper>) -> F,
    ) -> RuntimeResult<usize> {
        let Some(dir) = self.keepers.clone() else { return Ok(0) };
        let spared = spared.to_vec();
        let keepers = off_thread(move || Keeper::all_but(&dir, &spared)).await;
        let keepers = keepers.map_err(|error| RuntimeError::Unavailable(error.to_string()))?;
        let results = JoinSet::from_iter(keepers.into_iter().map(action)).join_all().await;
        let count = results.len();
        results.into_iter().collect::<RuntimeResult<()>>().map(|()| count)
    }

    /// The runtime `id`. Any id may have a keeper from an earlier host.
    fn find(&self, id: &RuntimeId) -> RuntimeResult<Runtime> {
        match self.keepers {
            Some(_) => Ok(self.find_or_add(id)),
            None => lock(&self.runtimes).get(id).cloned().ok_or(RuntimeError::Gone),
        }
    }

    fn find_or_add(&self, id: &RuntimeId) -> Runtime {
        let new = || match &self.keepers {
            Some(dir) => Runtime::InKeeper(Keeper::new(dir, id)),
            None => Runtime::InProcess(Client::new(self.helper.clone())),
        };
        lock(&self.runtimes).entry(id.clone()).or_insert_with(new).clone()
    }

    async fn inquire(&self, launch: Launch, inquiry: Inquiry) -> RuntimeResult<Findings> {
        let catalog = Arc::clone(&self.catalog);
        let plan = off_thread(move || LaunchPlan::new(&*catalog, launch)).await;
        let mut plan = plan.map_err(RuntimeError::Refused)?;
        plan.inquiry = Some(inquiry);
        Client::inquire(self.helper.clone(), plan).await
    }

    async fn call<T: DeserializeOwned>(&self, id: &RuntimeId, call: Call) -> RuntimeResult<T> {
        let reply = match self.find(id)? {
            Runtime::InProcess(client) => client.serve(call).await?,
            Runtime::InKeeper(keeper) => keeper.serve(call).await?,
        };
        let unreadable =
            |error| RuntimeError::Unavailable(format!("its reply is unreadable: {error}"));
        serde_json::from_value(reply).map_err(unreadable)
    }
}

#[async_trait]
impl RuntimeController for AcpRuntime {
    async fn start(&self, runtime: &RuntimeId, launch: Launch) -> RuntimeResult<AgentInfo> {
        if let Runtime::InKeeper(keeper) = self.find_or_add(runtime) {
            keeper.spawn(&self.helper, self.keeper_limits).await?;
        }
        let catalog = Arc::clone(&self.catalog);
        let plan = off_thread(move || LaunchPlan::new(&*catalog, launch)).await;
        self.call(runtime, Call::Start(plan)).await
    }

    async fn is_alive(&self, runtime: &RuntimeId) -> bool {
        match self.find(runtime) {
            Ok(Runtime::InProcess(client)) => client.inspect(|state| !state.gone),
            Ok(Runtime::InKeeper(keeper)) => keeper.is_alive().await,
            Err(_) => false,
        }
    }

    async fn environment(&self, runtime: &RuntimeId) -> RuntimeResult<Option<Environment>> {
        self.call(runtime, Call::Environment).await
    }

    async fn configure(&self, runtime: &RuntimeId, settings: AgentSettings) -> RuntimeResult<()> {
        self.call(runtime, Call::Configure(settings)).await
    }

    async fn describe(
        &self,
        launch: Launch,
        settings: AgentSettings,
    ) -> RuntimeResult<OptionsView> {
        let catalog = Arc::clone(&self.catalog);
        let plan = off_thread(move || LaunchPlan::new(&*catalog, launch)).await;
        Client::new(self.helper.clone()).describe(plan, &settings).await
    }

    async fn prompt(&self, runtime: &RuntimeId, call: PromptCall) -> RuntimeResult<()> {
        self.call(runtime, Call::Prompt(call)).await
    }

    async fn has_prompt(&self, runtime: &RuntimeId, turn: &TurnRef) -> RuntimeResult<bool> {
        self.call(runtime, Call::HasPrompt(turn.clone())).await
    }

    async fn answer(&self, runtime: &RuntimeId, call: AnswerCall) -> RuntimeResult<AnswerReply> {
        self.call(runtime, Call::Answer(call)).await
    }

    async fn answer_status(
        &self,
        runtime: &RuntimeId,
        turn: &TurnRef,
        request: &RequestId,
    ) -> RuntimeResult<Option<AnswerReply>> {
        self.call(runtime, Call::AnswerStatus(turn.clone(), request.clone())).await
    }

    async fn hold_secrets(&self, runtime: &RuntimeId, call: SecretsCall) -> RuntimeResult<String> {
        self.call(runtime, Call::HoldSecrets(call)).await
    }

    async fn steer(&self, runtime: &RuntimeId, call: SteerCall) -> RuntimeResult<SteerReply> {
        self.call(runtime, Call::Steer(call)).await
    }

    async fn cancel(&self, runtime: &RuntimeId, call: CancelCall) -> RuntimeResult<CancelReply> {
        self.call(runtime, Call::Cancel(call)).await
    }

    async fn stop(&self, runtime: &RuntimeId, how: Stop) -> RuntimeResult<u64> {
        match self.find(runtime) {
            Ok(Runtime::InProcess(client)) => Ok(client.stop(how).await),
            Ok(Runtime::InKeeper(keeper)) => keeper.stop(how).await,
            Err(_) => Ok(0),
        }
    }

    async fn reports(&self, runtime: &RuntimeId, after: u64) -> RuntimeResult<Vec<NumberedReport>> {
        match self.find(runtime)? {
            Runtime::InProcess(client) => client.reports(after).await,
            Runtime::InKeeper(keeper) => keeper.reports(after).await,
        }
    }

    async fn acknowledge(&self, runtime: &RuntimeId, number: u64) -> RuntimeResult<()> {
        match self.call(runtime, Call::Acknowledge(number)).await {
            // What a dead runtime left is freed when it is released.
            Err(RuntimeError::Gone) => Ok(()),
            result => result,
        }
    }

    async fn release(&self, runtime: &RuntimeId) -> RuntimeResult<()> {
        match self.find(runtime) {
            Ok(Runtime::InProcess(client)) => drop(client.stop(Stop::Now).await),
            Ok(Runtime::InKeeper(keeper)) => keeper.release().await?,
            Err(_) => {}
        }
        // A call that came after an earlier release has left a handle for that runtime.
        let is_unused =
            |it: &Runtime| matches!(it, Runtime::InKeeper(keeper) if keeper.is_unused());
        lock(&self.runtimes).retain(|id, it| id != runtime && !is_unused(it));
        Ok(())
    }

    async fn list_conversations(&self, launch: Launch) -> RuntimeResult<Vec<AgentConversation>> {
        Ok(self.inquire(launch, Inquiry::List).await?.listed)
    }

    async fn read_conversation(
        &self,
        launch: Launch,
        id: &str,
    ) -> RuntimeResult<ImportedConversation> {
        Ok(self.inquire(launch, Inquiry::Read(id.to_owned())).await?.read)
    }
}

impl Drop for AcpRuntime {
    fn drop(&mut self) {
        for runtime in lock(&self.runtimes).values() {
            if let Runtime::InProcess(client) = runtime {
                client.ask_to_stop(Stop::Now);
            }
        }
    }
}

impl fmt::Debug for AcpRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpRuntime").field("keepers", &self.keepers).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::BuiltInAgents;

    #[tokio::test]
    async fn calls_that_come_after_a_release_leave_nothing_to_pile_up() {
        let keepers = tempfile::tempdir().unwrap();
        let controller = AcpRuntime::with_keepers(keepers.path(), BuiltInAgents);
        for number in 0..3 {
            let id = RuntimeId::labeled("runtime", number);
            controller.release(&id).await.unwrap();
            assert_eq!(controller.reports(&id, 0).await, Err(RuntimeError::Gone));
        }
        assert_eq!(lock(&controller.runtimes).len(), 1);
    }
}
