//! Building, running and stopping a host.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use downbeat_domain::{NodeId, Reader, Result, Session, WorkerId};
use downbeat_ports::{Clock, Commands, McpServer, Publisher, RuntimeController, Store, Workspaces};
use tokio::sync::SetOnce;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::agents::Callers;
use crate::core::{Core, locked};
use crate::worker::Locks;
use crate::{Config, SystemClock};

/// A durable host for coding agents. Clones share it, and it stops when the last is dropped.
///
/// # Errors
///
/// Besides the refusals that each command lists, any can fail with an error of the store, or with
/// `shutting_down`. It may then have committed or not, and is safe to repeat with its request id.
#[derive(Clone)]
pub struct Host {
    pub(crate) core: Arc<Core>,
    _stops_on_drop: Arc<DropGuard>,
}

/// Sets up a [`Host`].
pub struct HostBuilder {
    core: Core,
    node: Option<(NodeId, String)>,
    is_restored: bool,
}

impl Host {
    /// A host that keeps its record in `store` and drives agents through `runtime`.
    pub fn builder(store: Arc<dyn Store>, runtime: Arc<dyn RuntimeController>) -> HostBuilder {
        let core = Core {
            store,
            monitor: None,
            unrecorded_stops: Mutex::default(),
            runtime,
            clock: Arc::new(SystemClock),
            publisher: None,
            changes_per_publish: 1,
            workspaces: OnceLock::new(),
            snapshots: None,
            tools: Box::new(|_| Vec::new()),
            worker: WorkerId::labeled("host", std::process::id()),
            config: Mutex::default(),
            callers: Callers::default(),
            member: None,
            fenced: SetOnce::new(),
            attached: Mutex::default(),
            starts: Mutex::default(),
            file_locks: Locks::new(),
            merge_queues: Locks::new(),
            commands: None,
            watches: Mutex::default(),
            trash_moves: tokio::sync::Mutex::default(),
            trash_keep_changed: tokio::sync::Notify::new(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        HostBuilder { core, node: None, is_restored: false }
    }

    /// Asks `query` of one consistent state of the store.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.core.read(query).await
    }

    /// Attempts each claimable operation once, and publishes the outbox.
    ///
    /// This drives a host that was [opened](HostBuilder::open) with no worker. An operation that
    /// is given back or fails is not its error.
    pub async fn step(&self) -> Result<()> {
        let core = self.core.clone();
        self.core.run_to_completion(async move { core.step().await }).await
    }

    /// The settings in force.
    pub fn config(&self) -> Config {
        self.core.config()
    }

    /// Changes the settings for all that begins from now on.
    pub fn set_config(&self, config: Config) {
        let trash_keep = config.trash_keep;
        if std::mem::replace(&mut *locked(&self.core.config), config).trash_keep != trash_keep {
            self.core.trash_keep_changed.notify_one();
        }
    }

    /// Stops the host's tasks and waits until they are gone. Agents are left as they are.
    pub async fn shutdown(&self) {
        self.core.stopping.cancel();
        self.core.tasks.close();
        self.core.tasks.wait().await;
    }
}

impl HostBuilder {
    /// Takes the time from `clock` rather than from the system.
    #[must_use]
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.core.clock = clock;
        self
    }

    /// Asks `monitor` whether the store can be written. While it cannot, a cancel, a close or
    /// [`Host::stop_all`] ends the agents at once, and does not wait for the record.
    #[must_use]
    pub fn monitor(mut self, monitor: Arc<dyn downbeat_ports::StoreMonitor>) -> Self {
        self.core.monitor = Some(monitor);
        self
    }

    /// Says that the store was restored from an earlier copy, so that the host starts with its
    /// work [paused](downbeat_domain::Tx::pause_restored_work). End the agents first.
    #[must_use]
    pub fn restored(mut self) -> Self {
        self.is_restored = true;
        self
    }

    /// Sends the outbox to `publisher`. Without one, its events stay pending.
    #[must_use]
    pub fn publisher(mut self, publisher: Arc<dyn Publisher>) -> Self {
        self.core.publisher = Some(publisher);
        self.core.changes_per_publish = 1;
        self
    }

    /// Empties the outbox now and then, for a program that has no use for it. The log keeps its events.
    #[must_use]
    pub fn discard_outbox(mut self) -> Self {
        self.core.publisher = Some(Arc::new(crate::outbox::Discard));
        self.core.changes_per_publish = crate::outbox::CHANGES_PER_DISCARD;
        self
    }

    /// Reaches the files of sessions through `workspaces`. Without it, no worktree can be made.
    #[must_use]
    pub fn workspaces(mut self, workspaces: Arc<dyn Workspaces>) -> Self {
        self.core.workspaces = workspaces.into();
        self
    }

    /// Captures each turn's folder with `snapshots`, so that its changes can be shown and undone.
    /// Without it, none is taken.
    #[must_use]
    pub fn snapshots(mut self, snapshots: Arc<dyn downbeat_ports::Snapshots>) -> Self {
        self.core.snapshots = Some(snapshots);
        self
    }

    /// Runs checks and set-up commands through `commands`. Without it, they fail.
    #[must_use]
    pub fn commands(mut self, commands: Arc<dyn Commands>) -> Self {
        self.core.commands = Some(commands);
        self
    }

    /// Uses `config` in place of the defaults.
    #[must_use]
    pub fn config(mut self, config: Config) -> Self {
        self.core.config = Mutex::new(config);
        self
    }

    /// Gives each agent that starts the MCP servers that `tools` returns for its session.
    #[must_use]
    pub fn tools(
        mut self,
        tools: impl Fn(&Session) -> Vec<McpServer> + Send + Sync + 'static,
    ) -> Self {
        self.core.tools = Box::new(tools);
        self
    }

    /// Takes leases under the name `worker`.
    #[must_use]
    pub fn worker(mut self, worker: WorkerId) -> Self {
        self.core.worker = worker;
        self
    }

    /// Makes the host the node `name`, one of several that share the store.
    ///
    /// `home` is any text that is the same whenever this node starts where its agents are, and
    /// that no other machine has.
    #[must_use]
    pub fn node(mut self, name: NodeId, home: impl Into<String>) -> Self {
        self.node = Some((name, home.into()));
        self
    }

    /// Recovers from wherever the last host stopped, and starts the worker.
    ///
    /// # Errors
    ///
    /// `store_locked` if the store has nodes and this host is not one, `conflict` if another machine
    /// has its node's name, or an error of the store.
    pub async fn start(self) -> Result<Host> {
        let host = self.open().await?;
        host.core.spawn(host.core.clone().work());
        host.core.spawn(host.core.clone().keep_publishing());
        Ok(host)
    }

    /// Recovers, but starts no worker: operations move only through [`Host::step`].
    ///
    /// # Errors
    ///
    /// Those of [`HostBuilder::start`].
    pub async fn open(mut self) -> Result<Host> {
        self.core.member = self.core.join(self.node).await?;
        if self.is_restored {
            self.core.write(downbeat_ports::Lock::Store, |tx| tx.pause_restored_work()).await?;
        }
        let guard = Arc::new(self.core.stopping.clone().drop_guard());
        let host = Host { core: Arc::new(self.core), _stops_on_drop: guard };
        host.core.spawn_node_tasks();
        host.core.recover().await?;
        Ok(host)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("worker", &self.core.worker).finish_non_exhaustive()
    }
}
