//! One life of the host. Dropping it is `kill -9`: no task runs again.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Waker};

use downbeat_domain::{Cursor, Event, Result, Scope, Timestamp, WorkerId};
use downbeat_host::{Config, Host};
use tokio::runtime::{Builder, Runtime};

use crate::clients::{Command, Told};
use crate::wire::Wire;

/// What the host's tasks have to tell the world.
pub enum News {
    Started(Result<Host>),
    Replied(Box<Command>, Result<Told>),
    /// The reader with this index got these events.
    Read(usize, Vec<Event>),
}

pub struct Process {
    pub wire: Arc<Wire>,
    /// None until start-up is over.
    pub host: Option<Host>,
    tasks: Runtime,
    /// Taken and woken when no task can run.
    awaiting_rest: Arc<Mutex<Option<Waker>>>,
    sender: mpsc::Sender<News>,
    news: mpsc::Receiver<News>,
}

impl Process {
    pub fn start(config: Config, now: Timestamp, head: Cursor) -> Self {
        let awaiting_rest = Arc::new(Mutex::new(None::<Waker>));
        let waker = awaiting_rest.clone();
        let tasks = Builder::new_current_thread()
            .on_thread_park(move || waker.lock().unwrap().take().into_iter().for_each(Waker::wake))
            .build()
            .unwrap();
        let wire = Arc::new(Wire::new(now, head));
        // Every life has the same name, so only the attempt tells their leases apart.
        let builder = Host::builder(wire.clone(), wire.clone())
            .clock(wire.clone())
            .publisher(wire.clone())
            .worker(WorkerId::labeled("host", 1))
            .config(config);
        let (sender, news) = mpsc::channel();
        let process = Self { wire, host: None, tasks, awaiting_rest, sender, news };
        process.spawn(async { News::Started(builder.start().await) });
        process
    }

    /// Runs the host's tasks until each waits for the world.
    pub fn run(&self) -> Vec<News> {
        let mut has_waited = false;
        self.tasks.block_on(poll_fn(|context| {
            let mut waker = self.awaiting_rest.lock().unwrap();
            if has_waited && waker.is_none() {
                return Poll::Ready(());
            }
            (*waker, has_waited) = (Some(context.waker().clone()), true);
            Poll::Pending
        }));
        self.news.try_iter().collect()
    }

    pub fn send(&self, command: Command) {
        let host = self.host.clone().expect("the host is up");
        self.spawn(async move {
            let reply = command.send_to(&host).await;
            News::Replied(Box::new(command), reply)
        });
    }

    pub fn follow(&self, reader: usize, scope: Scope, after: Cursor) {
        let mut subscription = self.host.as_ref().expect("the host is up").subscribe(scope, after);
        let sender = self.sender.clone();
        self.tasks.spawn(async move {
            loop {
                if let Ok(events) = subscription.next().await {
                    sender.send(News::Read(reader, events)).unwrap();
                }
            }
        });
    }

    fn spawn(&self, task: impl Future<Output = News> + Send + 'static) {
        let sender = self.sender.clone();
        self.tasks.spawn(async move { sender.send(task.await).unwrap() });
    }
}
