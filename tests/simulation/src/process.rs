//! One run of the host. Dropping it is `kill -9`: no task runs again.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};

use downbeat_domain::{Cursor, Event, Result, Scope, Timestamp, WorkerId};
use downbeat_host::{Config, Host, HostBuilder};
use tokio::runtime::{Builder, Runtime};

use crate::clients::{Command, Reply};
use crate::ports::SimulatedPorts;

/// What the host's tasks report to the simulation.
pub enum HostEvent {
    Started(Result<Host>),
    Replied(Box<Command>, Result<Reply>),
    /// The reader with this index got these events.
    Read(usize, Vec<Event>),
}

pub struct Process {
    pub ports: Arc<SimulatedPorts>,
    /// None until start-up is over.
    pub host: Option<Host>,
    tasks: Runtime,
    /// Taken and woken when no task can run.
    idle_waker: Arc<Mutex<Option<Waker>>>,
    sender: mpsc::Sender<HostEvent>,
    events: mpsc::Receiver<HostEvent>,
}

impl Process {
    pub fn start(config: Config, now: Timestamp, head: Cursor) -> Self {
        Self::start_with(config, now, head, |builder| builder)
    }

    /// Starts a host whose builder `adjust` has had the last word on.
    pub fn start_with(
        config: Config,
        now: Timestamp,
        head: Cursor,
        adjust: fn(HostBuilder) -> HostBuilder,
    ) -> Self {
        let idle_waker = Arc::new(Mutex::new(None::<Waker>));
        let waker = idle_waker.clone();
        let tasks = Builder::new_current_thread()
            .on_thread_park(move || waker.lock().unwrap().take().into_iter().for_each(Waker::wake))
            .build()
            .unwrap();
        let ports = SimulatedPorts::new(now, head);
        // Every run has the same name, so only the attempt tells their leases apart.
        let builder = Host::builder(ports.clone(), ports.clone())
            .clock(ports.clone())
            .publisher(ports.clone())
            .workspaces(ports.clone())
            .snapshots(ports.clone())
            .commands(ports.clone())
            .worker(WorkerId::labeled("host", 1))
            .config(config);
        let builder = adjust(builder);
        let (sender, events) = mpsc::channel();
        let process = Self { ports, host: None, tasks, idle_waker, sender, events };
        process.spawn(async { HostEvent::Started(builder.start().await) });
        process
    }

    /// Runs the host's tasks until all of them wait on a port.
    pub fn run(&self) -> Vec<HostEvent> {
        let mut has_waited = false;
        self.tasks.block_on(poll_fn(|context| {
            let mut waker = self.idle_waker.lock().unwrap();
            if has_waited && waker.is_none() {
                return Poll::Ready(());
            }
            (*waker, has_waited) = (Some(context.waker().clone()), true);
            Poll::Pending
        }));
        self.events.try_iter().collect()
    }

    pub fn send(&self, command: Command) {
        let host = self.host.clone().expect("the host is up");
        self.spawn(async move {
            let reply = command.send_to(&host).await;
            HostEvent::Replied(Box::new(command), reply)
        });
    }

    pub fn run_schedules(&self) {
        let host = self.host.clone().expect("the host is up");
        self.tasks.spawn(async move {
            host.run_schedules(|slot, _| crate::schedules::start(&host, slot)).await;
        });
    }

    pub fn follow(&self, reader: usize, scope: Scope, after: Cursor) {
        let mut subscription = self.host.as_ref().expect("the host is up").subscribe(scope, after);
        let sender = self.sender.clone();
        self.tasks.spawn(async move {
            loop {
                if let Ok(events) = subscription.next().await {
                    sender.send(HostEvent::Read(reader, events)).unwrap();
                }
            }
        });
    }

    fn spawn(&self, task: impl Future<Output = HostEvent> + Send + 'static) {
        let sender = self.sender.clone();
        self.tasks.spawn(async move { sender.send(task.await).unwrap() });
    }
}
