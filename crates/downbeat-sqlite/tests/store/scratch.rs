//! A store in a folder of its own, and a few things to do with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};

use downbeat_domain::{
    Agent, Cursor, NewSession, Page, PromptContent, Result, SessionKey, Submission, Timestamp, Tx,
    WorkspaceId,
};
use downbeat_ports::{Lock, Store};
use downbeat_sqlite::SqliteStore;
use tempfile::TempDir;

pub const MIB: usize = 1 << 20;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> PathBuf {
        self.file("")
    }

    /// The database's path with `suffix` added.
    pub fn file(&self, suffix: &str) -> PathBuf {
        self.folder().join(format!("downbeat.db{suffix}"))
    }

    pub fn open(&self) -> SqliteStore {
        SqliteStore::open(self.path()).unwrap()
    }

    /// Runs `sql` as another program would.
    pub fn tamper(&self, sql: &str) {
        rusqlite::Connection::open(self.path()).unwrap().execute_batch(sql).unwrap();
    }

    pub fn size(&self, suffix: &str) -> usize {
        fs::metadata(self.file(suffix)).map_or(0, |file| file.len().try_into().unwrap())
    }

    /// The name and the content of every file but the lock.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut paths: Vec<_> =
            fs::read_dir(self.folder()).unwrap().map(|file| file.unwrap().path()).collect();
        paths.retain(|path| *path != self.file(".lock"));
        paths.sort();
        paths.into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }
}

pub fn key(name: &str) -> SessionKey {
    SessionKey::new(&WorkspaceId::default(), &name.parse().unwrap())
}

pub fn create(tx: &mut Tx<'_>, name: &str) -> Result<()> {
    tx.create_session(&NewSession::new(key(name), Agent::named("shell"), "/")).map(drop)
}

pub async fn write(
    store: &dyn Store,
    rules: impl Fn(&mut Tx<'_>) -> Result<()> + Send + 'static,
) -> Result<()> {
    store.transact(Lock::Store, Timestamp::default(), rules).await
}

/// Makes the session `name`, with `text` as its first prompt.
pub async fn say(store: &dyn Store, name: &str, text: &str) -> Result<()> {
    let name = name.to_owned();
    let submission = Submission::new("first".parse().unwrap(), PromptContent::new(text));
    write(store, move |tx| {
        create(tx, &name)?;
        tx.submit(&key(&name), &submission).map(drop)
    })
    .await
}

/// The ids of the sessions, oldest first.
pub async fn sessions(store: &dyn Store) -> Vec<String> {
    let all = store.query(|it| it.rows().sessions(&WorkspaceId::default(), &Page::oldest(10_000)));
    all.await.unwrap().into_iter().map(|session| session.id.to_string()).collect()
}

pub async fn head(store: &dyn Store) -> Cursor {
    store.query(|it| it.rows().head()).await.unwrap()
}

/// Stops a job in its middle, until this is dropped.
pub struct Gate {
    reached: tokio::sync::mpsc::Receiver<()>,
    _opens: mpsc::Sender<()>,
}

impl Gate {
    /// The gate, and what a job calls to wait at it.
    pub fn new() -> (Self, impl Fn() + Send + 'static) {
        let (arrive, reached) = tokio::sync::mpsc::channel(1);
        let (opens, open) = mpsc::channel::<()>();
        let open = Mutex::new(open);
        let wait = move || {
            arrive.try_send(()).ok();
            open.lock().unwrap().recv().ok();
        };
        (Self { reached, _opens: opens }, wait)
    }

    /// Drives `job` until it waits at the gate.
    pub async fn holding<F: Future + Unpin>(mut self, job: &mut F) -> Self {
        tokio::select! {
            _ = job => panic!("the job went past its gate"),
            _ = self.reached.recv() => self,
        }
    }
}

/// Keeps the writer busy until the gate is dropped, so that the writes meanwhile share a commit.
pub async fn hold_writer(store: &dyn Store) -> Gate {
    let (gate, wait) = Gate::new();
    let job = write(store, move |_| {
        wait();
        Ok(())
    });
    gate.holding(&mut Box::pin(job)).await
}

/// Runs `writes` in one group commit.
pub async fn together<F: Future<Output = Result<()>>>(
    store: &dyn Store,
    writes: impl IntoIterator<Item = F>,
) -> Vec<Result<()>> {
    let gate = hold_writer(store).await;
    let mut writes: Vec<_> = writes.into_iter().map(Box::pin).collect();
    for write in &mut writes {
        assert!(futures_util::poll!(tokio::task::unconstrained(write)).is_pending());
    }
    drop(gate);
    futures_util::future::join_all(writes).await
}
