//! One node's store, with blocking calls.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use downbeat_conformance::terms::{id, ms, session, workspace};
use downbeat_conformance::{block_on, eventually};
use downbeat_domain::{Agent, Cursor, NewSession, Page, Reader, Result, Tx};
use downbeat_ports::Store;
use downbeat_postgres::PostgresStore;

#[derive(Clone)]
pub struct Node(pub Arc<dyn Store>);

pub fn open(url: &str, name: &str) -> Result<PostgresStore> {
    block_on(PostgresStore::open(url.parse()?, &id(name)))
}

pub fn create(tx: &mut Tx<'_>, name: &str) -> Result<()> {
    tx.create_session(&NewSession::new(session(name), Agent::named("shell"), "/")).map(drop)
}

impl Node {
    pub fn open(url: &str, name: &str) -> Self {
        Self(Arc::new(open(url, name).unwrap()))
    }

    /// Applies `rules` under the lock of the tree that holds the session `name`.
    pub fn write(
        &self,
        name: &str,
        rules: impl Fn(&mut Tx<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        block_on(self.0.transact(&session(name), ms(1), rules))
    }

    pub fn create(&self, name: &str) -> Result<()> {
        let owned = name.to_owned();
        self.write(name, move |tx| create(tx, &owned))
    }

    /// Begins a write, and holds it after `rules` have run for the first time.
    pub fn hold(
        &self,
        name: &'static str,
        rules: impl Fn(&mut Tx<'_>) -> Result<()> + Send + 'static,
    ) -> Held {
        let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let (node, released) = (self.clone(), Mutex::new(released));
        let result = thread::spawn(move || {
            node.write(name, move |tx| {
                rules(tx)?;
                arrive.send(()).ok();
                released.lock().unwrap().recv().ok();
                Ok(())
            })
        });
        arrived.recv().unwrap();
        Held { release, result }
    }

    pub fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Reader<'_>) -> Result<T> + Send + 'static,
    ) -> T {
        block_on(self.0.query(query)).unwrap()
    }

    /// The ids of the sessions, oldest first.
    pub fn sessions(&self) -> Vec<String> {
        let all = self.read(|it| it.rows().sessions(&workspace(), &Page::oldest(10_000)));
        all.iter().map(|session| session.id.to_string()).collect()
    }

    #[track_caller]
    pub fn hears_of(&self, cursor: u64) {
        eventually(|| self.0.signals().head() >= Cursor(cursor));
    }
}

/// A transaction that is open.
pub struct Held {
    release: mpsc::Sender<()>,
    result: thread::JoinHandle<Result<()>>,
}

impl Held {
    pub fn finish(self) -> Result<()> {
        drop(self.release);
        self.result.join().unwrap()
    }
}
