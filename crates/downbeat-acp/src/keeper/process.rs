//! The keeper process.
//!
//! The host has locked the folder and bound the socket, and passes them as stdout and stdin. So
//! the lock is never free and the socket never missing while a keeper starts.
//!
//! Files are written from the one async thread: the process has no more urgent work.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use downbeat_domain::{FailureCode, NumberedReport};
use downbeat_ports::{RuntimeError, RuntimeResult, Stop};
use serde_json::Value;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::folder::{Folder, Record};
use super::protocol::KeeperLimits;
use super::{serve, spool};
use crate::call::Call;
use crate::client::Client;
use crate::helper::Helper;
use crate::process::Tree;
use crate::{limits, lock};

/// How often a keeper that is in trouble, or has no host, looks at its folder again.
const RETRY: Duration = Duration::from_secs(1);
/// How long an agent is idle before its keeper lets go of the program's pages.
const REST: Duration = Duration::from_secs(3);

/// The state of a keeper process, shared by its tasks.
pub struct KeeperState {
    client: Arc<Client>,
    folder: Folder,
    record: Mutex<Record>,
    spool: Mutex<spool::Writer>,
    acknowledged: Notify,
    pub progress: watch::Sender<Progress>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub spooled: u64,
    /// Whether the agent is gone, and all that it left is on disk.
    pub finished: bool,
}

/// Takes the folder, and its [`KeeperLimits`] as JSON.
pub async fn main(arguments: Vec<OsString>) -> io::Result<()> {
    let keeper_limits = arguments.get(1).and_then(|word| serde_json::from_str(word.to_str()?).ok());
    let (Some(folder), Some(KeeperLimits { unattended, spool_bytes })) =
        (arguments.first(), keeper_limits)
    else {
        return Err(io::Error::other("only a Downbeat host can start a keeper"));
    };
    // Handle SIGXFSZ, so that a file size limit acts like a full disk and does not kill us.
    let _too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let listener =
        std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;
    // So that it still finds its files when a folder above them is renamed.
    std::env::set_current_dir(folder)?;
    let folder = Folder(".".into());
    let keeper = Arc::new(KeeperState {
        client: Client::new(Helper::ThisProgram),
        record: Mutex::default(),
        spool: Mutex::new(spool::Writer::create(&folder.0, spool_bytes)?),
        acknowledged: Notify::new(),
        progress: watch::Sender::default(),
        folder,
    });
    keeper.update_record(|record| record.keeper = Some(Tree::of_this_process()))?;

    let mut host = JoinSet::new();
    tokio::select! {
        () = keeper.persist() => {}
        () = keeper.release_pages_at_rest() => {}
        () = accept_hosts(&keeper, &listener, &mut host, unattended) => {}
    }
    keeper.progress.send_modify(|progress| progress.finished = true);
    // The host gets the replies that it still waits for.
    timeout(limits::EXIT_GRACE, host.join_next()).await.unwrap_or_default();
    Ok(())
}

/// Serves one host at a time, and stops an agent if no host comes back. It never returns.
async fn accept_hosts(
    keeper: &Arc<KeeperState>,
    listener: &UnixListener,
    host: &mut JoinSet<()>,
    unattended: Duration,
) {
    let mut stopping = false;
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => {
                    // No call of the old host may take effect after one of the new host's.
                    host.shutdown().await;
                    host.spawn(serve::serve(Arc::clone(keeper), socket));
                }
                Err(error) => {
                    crate::complain(format_args!("cannot accept a host: {error}"));
                    sleep(RETRY).await;
                }
            },
            Some(_) = host.join_next() => {}
            () = keeper.wait_until_abandoned(unattended), if host.is_empty() && !stopping => {
                stopping = true;
                keeper.client.ask_to_stop(Stop::Gently);
            }
        }
    }
}

impl KeeperState {
    pub async fn serve(&self, mut call: Call) -> RuntimeResult<Value> {
        let failed = |error: io::Error| RuntimeError::Unavailable(error.to_string());
        match &mut call {
            Call::Acknowledge(number) => {
                lock(&self.spool).acknowledge(*number).map_err(failed)?;
                self.acknowledged.notify_one();
                return Ok(Value::Null);
            }
            // The file that it writes to may be the one that was deleted.
            Call::Restate => lock(&self.spool).start_file().map_err(failed)?,
            Call::Start(start) if lock(&self.record).agent.is_none() => {
                if let Ok(plan) = start
                    && let Err(error) =
                        self.update_record(|record| record.agent = Some(plan.program.tree()))
                {
                    let message = format!("the agent's keeper cannot write its files: {error}");
                    *start = Err(FailureCode::AgentStartFailed.because(message));
                }
            }
            _ => {}
        }
        self.client.serve(call).await
    }

    /// Keeps the record and the spool up to date, until the agent is gone.
    async fn persist(&self) {
        let update_record = |change: &dyn Fn(&mut Record)| {
            if let Err(error) = self.update_record(change) {
                crate::complain(format_args!("cannot write the record: {error}"));
            }
        };
        let record_tree = async {
            self.client.until(|state| state.tree.is_some() || state.gone).await;
            if let Some(tree) = self.client.inspect(|state| state.tree.clone()) {
                update_record(&|record| record.agent = Some(tree.clone()));
            }
        };
        tokio::join!(record_tree, self.spool_reports());
        update_record(&|record| {
            record.gone = true;
            if let Some(Err(RuntimeError::Refused(failure))) =
                self.client.inspect(|s| s.started.clone())
            {
                record.refusal = Some(failure);
            }
        });
    }

    /// Reports that cannot be spooled stay with the client, which then stops reading the agent.
    async fn spool_reports(&self) {
        let mut spooled = 0;
        while let Ok(batch) = self.client.reports(spooled).await {
            spooled = batch.last().map_or(spooled, |report| report.number);
            if !self.append(&batch).await {
                self.client.stop(Stop::Now).await;
                return;
            }
            self.client.acknowledge(spooled);
            self.progress.send_modify(|progress| progress.spooled = spooled);
        }
    }

    /// Waits until `batch` is on disk. It gives up only if the folder is deleted.
    async fn append(&self, batch: &[NumberedReport]) -> bool {
        // A dead agent's remaining output is bounded, so it may go over the spool's limit.
        while lock(&self.spool).is_full() && self.client.inspect(|state| !state.gone) {
            tokio::select! {
                () = self.acknowledged.notified() => {}
                () = self.client.until(|state| state.gone) => {}
            }
        }
        let mut logged = false;
        loop {
            let Err(error) = lock(&self.spool).append(batch) else { return true };
            if self.folder.is_deleted() {
                return false;
            }
            if !std::mem::replace(&mut logged, true) {
                crate::complain(format_args!(
                    "holding the agent's output, because it cannot be spooled: {error}"
                ));
            }
            sleep(RETRY).await;
        }
    }

    /// Returns when the folder is deleted, or the agent has been idle for `limit`.
    async fn wait_until_abandoned(&self, limit: Duration) {
        let deleted = async {
            while !self.folder.is_deleted() {
                sleep(RETRY).await;
            }
        };
        tokio::select! {
            () = deleted => {}
            () = self.wait_until_idle_for(limit) => {}
        }
    }

    /// It never returns.
    async fn release_pages_at_rest(&self) {
        loop {
            self.wait_until_idle_for(REST).await;
            crate::release_program_pages();
            self.client.until(|state| !state.is_idle()).await;
        }
    }

    /// The time starts again whenever the agent goes back to work, as it may by itself.
    async fn wait_until_idle_for(&self, time: Duration) {
        loop {
            self.client.until(|state| state.is_idle()).await;
            if timeout(time, self.client.until(|state| !state.is_idle())).await.is_err() {
                return;
            }
        }
    }

    fn update_record(&self, change: impl FnOnce(&mut Record)) -> io::Result<()> {
        let mut record = lock(&self.record);
        change(&mut record);
        self.folder.write_record(&record)
    }
}
