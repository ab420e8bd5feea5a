//! One keeper as the host sees it: running, dead, or never started.
//!
//! # Invariant: a runtime is gone only when its whole tree is dead
//!
//! A free lock shows only that the keeper is dead. [`Keeper::clean_up_if_dead`] then kills the
//! processes in its record, and this module returns `Gone` only after that.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use downbeat_domain::{FailureCode, NumberedReport, Report, RuntimeId};
use downbeat_ports::{RuntimeError, RuntimeResult, Stop};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::folder::{Folder, Record, if_present};
use super::protocol::KeeperLimits;
use super::spool::{self, ReadPosition};
use crate::call::Call;
use crate::helper::{Helper, Mode};
use crate::{limits, lock, off_thread};

/// How long a keeper may take to free its lock after it has closed its socket, or its tree to die.
const EXIT_WAIT: Duration = Duration::from_secs(1);
const EXIT_POLL: Duration = Duration::from_millis(5);

/// Or else each of a few hundred busy agents would have a thread.
static SPOOL_READS: Semaphore = Semaphore::const_new(4);

pub struct Keeper {
    /// Locked while in use, so that our own probe of the file lock is not mistaken for a keeper.
    folder: Mutex<Folder>,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    position: Mutex<ReadPosition>,
    acknowledged: AtomicU64,
    /// The last acknowledgement that the keeper has had.
    last_ack_sent: AtomicU64,
    /// The last lost report that the keeper has been asked to make up for.
    restated: AtomicU64,
    /// Set before the folder is deleted, which calls that are under way may find half done.
    is_released: AtomicBool,
}

impl Keeper {
    pub fn new(keepers: &Path, runtime: &RuntimeId) -> Arc<Self> {
        Self::at(Folder::of(keepers, runtime))
    }

    /// The keepers in `keepers` that belong to none of the runtimes `known`. It blocks.
    pub fn all_but(keepers: &Path, known: &[RuntimeId]) -> io::Result<Vec<Arc<Self>>> {
        let known: Vec<_> = known.iter().map(|runtime| Folder::of(keepers, runtime).0).collect();
        let mut others = Vec::new();
        for entry in if_present(std::fs::read_dir(keepers))?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_dir() && !known.contains(&entry.path()) {
                others.push(Self::at(Folder(entry.path())));
            }
        }
        Ok(others)
    }

    fn at(folder: Folder) -> Arc<Self> {
        Arc::new(Self {
            folder: Mutex::new(folder),
            restated: AtomicU64::new(0),
            connection: tokio::sync::Mutex::default(),
            position: Mutex::default(),
            acknowledged: AtomicU64::new(0),
            last_ack_sent: AtomicU64::new(0),
            is_released: AtomicBool::new(false),
        })
    }

    /// Whether nobody uses this handle and it has no connection, so it can be dropped.
    pub fn is_unused(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1 && self.connection.try_lock().is_ok_and(|link| link.is_none())
    }

    /// Starts the keeper process, unless there is one or it has ever started an agent.
    pub async fn spawn(
        self: &Arc<Self>,
        helper: &Helper,
        keeper_limits: KeeperLimits,
    ) -> RuntimeResult<()> {
        let helper = helper.clone();
        let spawned = self.in_folder(move |folder| {
            let was_used = |record: Record| record.agent.is_some() || record.gone;
            if was_used(folder.record()?) {
                return Ok(());
            }
            let Some(lock) = folder.claim()? else { return Ok(()) };
            if was_used(folder.record()?) {
                return lock.unlock();
            }
            let mut keeper = tokio::process::Command::from(helper.command(Mode::Keeper)?);
            keeper.arg(&folder.0).arg(serde_json::to_string(&keeper_limits)?);
            keeper.stdin(OwnedFd::from(folder.listen()?)).stdout(lock).stderr(folder.log()?);
            let mut keeper = keeper.spawn()?;
            tokio::spawn(async move { keeper.wait().await });
            Ok(())
        });
        spawned.await.map_err(|error| {
            let message = format!("the agent's keeper could not be started: {error}");
            RuntimeError::Refused(FailureCode::AgentStartFailed.because(message))
        })
    }

    pub async fn is_alive(self: &Arc<Self>) -> bool {
        !matches!(timeout(EXIT_WAIT, self.clean_up_if_dead()).await, Ok(Ok(Some(_))))
    }

    pub async fn serve(self: &Arc<Self>, call: Call) -> RuntimeResult<Value> {
        match call {
            Call::Acknowledge(number) => self.acknowledge(number).await.map(|()| Value::Null),
            call => self.call(call).await,
        }
    }

    /// The keeper only ever drops whole files, so most acknowledgements need not wake it.
    async fn acknowledge(self: &Arc<Self>, number: u64) -> RuntimeResult<()> {
        self.acknowledged.fetch_max(number, Ordering::Relaxed);
        let before = self.last_ack_sent.load(Ordering::Relaxed);
        if !self.position.try_lock().is_ok_and(|position| position.frees_no_file(number, before)) {
            self.call(Call::Acknowledge(number)).await?;
            self.last_ack_sent.fetch_max(number, Ordering::Relaxed);
        }
        Ok(())
    }

    async fn call(self: &Arc<Self>, call: Call) -> RuntimeResult<Value> {
        let error = match async { self.connect().await?.call(&call).await }.await {
            Ok(result) => return result,
            Err(error) => error,
        };
        match (call, self.record_after_disconnect(error).await?.refusal) {
            (Call::Start(_), Some(refusal)) => Err(RuntimeError::Refused(refusal)),
            _ => Err(RuntimeError::Gone),
        }
    }

    pub async fn reports(self: &Arc<Self>, after: u64) -> RuntimeResult<Vec<NumberedReport>> {
        let last = match async { self.connect().await?.spooled_above(after).await }.await {
            Ok(last) => last,
            Err(error) => self.last_report_after_disconnect(error).await?,
        };
        if last <= after {
            return Err(RuntimeError::Gone);
        }
        let after = after.max(self.acknowledged.load(Ordering::Relaxed));
        let read = self.read_spool(after.min(last), last).await;
        if self.is_released.load(Ordering::SeqCst) {
            return Err(RuntimeError::Gone);
        }
        let mut batch = read.map_err(|error| {
            RuntimeError::Unavailable(format!("cannot read its spool: {error}"))
        })?;
        // The spool starts later than the store expects, and not through an acknowledgement of ours.
        let expected = after.max(self.acknowledged.load(Ordering::Relaxed)) + 1;
        if let Some(first) = batch.first().map(|first| first.number).filter(|it| *it > expected) {
            batch.insert(0, spool::lost(expected, first - 1));
        }
        if let Some(lost) = batch.iter().rfind(|it| matches!(it.report, Report::Lost { .. })) {
            self.restate(lost.last_number()).await;
        }
        Ok(batch)
    }

    async fn read_spool(
        self: &Arc<Self>,
        after: u64,
        last: u64,
    ) -> io::Result<Vec<NumberedReport>> {
        let cached =
            self.position.try_lock().ok().and_then(|mut it| it.read_if_cached(after, last));
        if let Some(batch) = cached {
            return Ok(batch);
        }
        let _permit = SPOOL_READS.acquire().await.map_err(io::Error::other)?;
        let this = Arc::clone(self);
        let read = off_thread(move || {
            let folder = lock(&this.folder).clone();
            spool::read(&folder.0, &mut lock(&this.position), after, last)
        });
        read.await
    }

    /// Asks for a question or an end that may have been among the reports up to `lost`.
    async fn restate(self: &Arc<Self>, lost: u64) {
        if self.restated.load(Ordering::Relaxed) >= lost {
            return;
        }
        let asked = timeout(EXIT_WAIT, async { self.connect().await?.call(&Call::Restate).await });
        if !matches!(asked.await, Ok(Ok(Ok(_)))) {
            tracing::debug!("a keeper that is gone, slow or old did not make up for lost reports");
        }
        self.restated.fetch_max(lost, Ordering::Relaxed);
    }

    pub async fn stop(self: &Arc<Self>, how: Stop) -> RuntimeResult<u64> {
        let asked = async { self.connect().await?.call(&Call::Stop(how)).await };
        let error = match timeout(limits::EXIT_GRACE + limits::KEEPER_STOP, asked).await {
            Ok(Ok(reply)) => {
                // Only a full disk keeps it from exiting now, and then it has output to hold.
                self.wait_for_exit().await.map_err(unavailable)?;
                let last = reply?.as_u64();
                return last
                    .ok_or_else(|| RuntimeError::Unavailable("its reply is unreadable".into()));
            }
            Ok(Err(error)) => error,
            Err(elapsed) => elapsed.into(),
        };
        self.kill().await.map_err(unavailable)?;
        self.last_report_after_disconnect(error).await
    }

    pub async fn release(self: &Arc<Self>) -> RuntimeResult<()> {
        self.stop(Stop::Now).await?;
        self.kill().await.map_err(unavailable)?;
        self.is_released.store(true, Ordering::SeqCst);
        self.in_folder(Folder::delete).await.map_err(unavailable)
    }

    /// Kills a keeper that is still there, with all that is under it.
    async fn kill(self: &Arc<Self>) -> io::Result<()> {
        let running = self.in_folder(|folder| match folder.has_keeper()? {
            true => Ok(folder.record()?.keeper),
            false => Ok(None),
        });
        if let Some(keeper) = running.await? {
            keeper.kill().await;
        }
        Ok(())
    }

    async fn connect(self: &Arc<Self>) -> io::Result<Arc<Connection>> {
        let mut current = self.connection.lock().await;
        if let Some(open) = current.as_ref().filter(|connection| connection.is_open()) {
            return Ok(Arc::clone(open));
        }
        *current = None;
        let opened = Connection::open(self.in_folder(Folder::connect).await?).await?;
        Ok(Arc::clone(current.insert(Arc::new(opened))))
    }

    /// After a lost connection: the record if the keeper is dead, or else `Unavailable`.
    async fn record_after_disconnect(self: &Arc<Self>, error: io::Error) -> RuntimeResult<Record> {
        self.wait_for_exit().await.map_err(unavailable)?;
        self.clean_up_if_dead().await.map_err(unavailable)?.ok_or_else(|| unavailable(error))
    }

    async fn last_report_after_disconnect(
        self: &Arc<Self>,
        error: io::Error,
    ) -> RuntimeResult<u64> {
        self.record_after_disconnect(error).await?;
        self.in_folder(|folder| spool::last(&folder.0)).await.map_err(unavailable)
    }

    /// Gives a keeper that may be on its way out a moment to free its lock.
    async fn wait_for_exit(self: &Arc<Self>) -> io::Result<()> {
        let exited = async {
            while self.in_folder(Folder::has_keeper).await? {
                sleep(EXIT_POLL).await;
            }
            Ok(())
        };
        timeout(EXIT_WAIT, exited).await.unwrap_or(Ok(()))
    }

    /// If the keeper is dead: makes sure that its agent's tree is too, and returns its record.
    async fn clean_up_if_dead(self: &Arc<Self>) -> io::Result<Option<Record>> {
        let record =
            self.in_folder(|folder| (!folder.has_keeper()?).then(|| folder.record()).transpose());
        let Some(mut record) = record.await? else { return Ok(None) };
        if let Some(tree) = record.agent.clone().filter(|_| !record.gone) {
            tree.kill().await;
            record.gone = true;
            let noted = record.clone();
            if let Err(error) = self.in_folder(move |folder| folder.write_record(&noted)).await {
                tracing::debug!(%error, "a dead keeper's tree will be looked for again");
            }
        }
        Ok(Some(record))
    }

    async fn in_folder<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Folder) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let this = Arc::clone(self);
        off_thread(move || work(&lock(&this.folder))).await
    }
}

fn unavailable(error: io::Error) -> RuntimeError {
    RuntimeError::Unavailable(error.to_string())
}
