//! The store, put together from its lock, its writer and its readers.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{ReadRows, Result, StoreFault, Timestamp, Tx};
use downbeat_ports::adapter::unavailable;
use downbeat_ports::{Lock, Output, ReadJob, Signals, Store, StoreMonitor, WriteJob};
use tokio::sync::Mutex;

use crate::condition::Condition;
use crate::error::{is_out_of_room, with_path};
use crate::guard::Guard;
use crate::lock::ProcessLock;
use crate::maintenance::Released;
use crate::readers::Readers;
use crate::reserve::Reserve;
use crate::rows::{Cache, SqlRows};
use crate::writer::Writer;
use crate::{check, connection, maintenance, restore};

/// A guarded store up to this size is checked whenever it is opened, which takes next to no time.
const CHECKED_BYTES: u64 = 16 << 20;

/// How often a release tries to get past the reads in progress, which takes about five seconds.
const RELEASE_TRIES: u32 = 500;

/// A store in one SQLite file, which it has to itself for as long as it lives.
///
/// Dropping it blocks until the queued writes have committed and the lock is free. If one of those
/// writes itself held the last reference, the lock is freed once the rest of the queue is done.
pub struct SqliteStore {
    path: PathBuf,
    signals: Arc<Signals>,
    condition: Arc<Condition>,
    /// Held by a backup or a reclaim. A backup's snapshot would keep a reclaim from finishing.
    maintenance: Arc<Mutex<()>>,
    // Fields drop in order, and the writer must close last to fold the log into the file.
    readers: Readers,
    writer: Writer,
}

impl SqliteStore {
    /// Opens the store at `path`, or makes it there, and brings its schema up to date. It blocks.
    ///
    /// The folder must exist. Beside the file go others, named after it with `.lock`, `-wal` and
    /// `-shm`. Only their owner can read them.
    ///
    /// # Errors
    /// `store_locked` if another host has it, `store_too_new` if a later version has migrated it,
    /// and `store_damaged` if it is no Downbeat store. Each leaves the store as it was.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_in(path.as_ref(), None)
    }

    /// Like [`SqliteStore::open`], with two more files in `folder` that guard the store.
    ///
    /// `reserve` holds up to 6 MiB, with which work can still be stopped and removed when the disk
    /// is full. `damaged` marks a store in which damage was met, so that it is only read from then on.
    ///
    /// # Errors
    /// Those of [`SqliteStore::open`].
    pub fn open_guarded(path: impl AsRef<Path>, folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_in(path.as_ref(), Some(folder.as_ref()))
    }

    fn open_in(path: &Path, guard_folder: Option<&Path>) -> Result<Self> {
        let path = connection::resolve(path)?;
        let lock = ProcessLock::take(&path)?;
        let reserve = guard_folder.map(|it| Reserve::open(&it.join("reserve"))).transpose()?;
        let marker = guard_folder.map(|folder| folder.join("damaged"));
        restore::set_foreign_log_aside(&path)?;
        connection::create_if_missing(&path)?;
        let is_small = path.metadata().is_ok_and(|file| file.len() <= CHECKED_BYTES);
        let needs_check = marker.as_ref().is_some_and(|marker| is_small || marker.exists());
        let connect = || -> Result<_> {
            let damage = if needs_check { check::first_damage(&path)? } else { None };
            let connection = connection::open_for_writing(&path)?;
            if damage.is_none() {
                maintenance::upgrade(&connection, &path)?;
            }
            let head = SqlRows::new(&connection, &mut Cache::default()).head()?;
            Ok((connection, head, damage))
        };
        let (connection, head, damage) = loop {
            match connect() {
                Err(error)
                    if is_out_of_room(&error) && reserve.as_ref().is_some_and(Reserve::draw) => {}
                connected => break connected.map_err(with_path(&path))?,
            }
        };
        let condition = Arc::new(Condition::new(&path, marker.clone(), reserve));
        match damage {
            Some(damage) => condition.set_damaged(&damage),
            None => marker.iter().try_for_each(|marker| restore::remove_if_present(marker))?,
        }
        let signals = Arc::new(Signals::new(head));
        let guard = Guard::new(Arc::clone(&condition));
        let writer = Writer::start(connection, Arc::clone(&signals), lock, guard)?;
        Ok(Self {
            readers: Readers::new(&path, Arc::clone(&condition)),
            path,
            signals,
            condition,
            maintenance: Arc::default(),
            writer,
        })
    }

    /// Writes the store out again if its file was deleted or replaced while it was open, and returns
    /// where: in its place, or beside the file that has taken that. Drop this store afterwards.
    ///
    /// # Errors
    /// `store_unavailable` if no connection still had it open, or the copy cannot be written.
    pub async fn rescue(&self) -> Result<Option<PathBuf>> {
        let condition = Arc::clone(&self.condition);
        let rescue = self.readers.with_connection(move |source| {
            condition.check_files();
            let is_gone = !condition.database.is_in_place();
            is_gone.then(|| restore::rescue(source, &condition)).transpose()
        });
        rescue.await
    }

    /// Applies `rules` at the time `now`, as one transaction, and blocks until that is on disk.
    ///
    /// This is for a program with no async runtime. In one, use `transact` of `dyn Store`.
    ///
    /// # Errors
    /// The one that `rules` returns, which leaves the store unchanged, or an error of the store.
    pub fn transact_blocking<T: Send + 'static>(
        &self,
        now: Timestamp,
        rules: impl Fn(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        pollster::block_on(<dyn Store>::transact(self, Lock::Store, now, rules))
    }

    /// Copies the store, as of one moment, to a new file that [`SqliteStore::open`] can open.
    /// Reads and writes go on meanwhile.
    ///
    /// # Errors
    /// `conflict` if `target` exists, and `invalid_argument` if its folder does not.
    pub async fn backup(&self, target: impl AsRef<Path>) -> Result<()> {
        let database = self.path.clone();
        let target = target.as_ref().to_owned();
        let guard = Arc::clone(&self.maintenance).lock_owned().await;
        let copy = move || {
            let _guard = guard;
            maintenance::backup(&database, &target)
        };
        tokio::task::spawn_blocking(copy).await.map_err(unavailable)?
    }

    /// Gives back the space of deleted sessions, and leaves none of their text in any file.
    ///
    /// It rewrites the store, which also packs it. Writes wait for it, and it needs free space of up
    /// to twice what the store still holds. [`Store::release_space`] needs neither.
    ///
    /// # Errors
    /// `store_unavailable` if there is no such room, or another program holds a long read.
    pub async fn reclaim(&self) -> Result<()> {
        let _guard = self.maintenance.lock().await;
        self.writer.reclaim().await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn write(&self, _: Lock, job: WriteJob) -> Result<Output> {
        self.writer.write(job).await
    }

    async fn read(&self, job: ReadJob) -> Result<Output> {
        self.readers.read(job).await
    }

    fn signals(&self) -> &Signals {
        &self.signals
    }

    async fn release_space(&self) -> Result<()> {
        let _guard = self.maintenance.lock().await;
        let mut tries = 0;
        while tries < RELEASE_TRIES {
            match self.writer.release_step().await? {
                Released::All => return Ok(()),
                Released::Some => tries = 0,
                Released::Blocked => tries += 1,
            }
        }
        Err(unavailable("a long read holds its write-ahead log"))
    }
}

#[async_trait]
impl StoreMonitor for SqliteStore {
    async fn fault(&self) -> Option<StoreFault> {
        let condition = Arc::clone(&self.condition);
        tokio::task::spawn_blocking(move || condition.fault()).await.ok().flatten()
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.path).finish_non_exhaustive()
    }
}
