//! Finding, starting and stopping the daemon of one home, from a client.

use std::fs::File;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use downbeat_acp::{AcpRuntime, BuiltInAgents};
use downbeat_api::{DaemonInfo, Endpoint, Error, Launcher, StopRequest};
use downbeat_domain::ErrorCode;

use super::files::Files;
use super::handover::Handover;
use super::storage::Location;
use super::{build, launch, os};
use crate::exit::Refusal;
use crate::home::Home;
use crate::settings::Settings;

/// How long a daemon may take to start answering, or to exit.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
/// How long a service may take to start its next daemon, before a client starts one instead.
const IN_PLACE_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How often a client that waits out a deliberate stop looks for a new daemon.
const STOPPED_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Daemon {
    pub(super) files: Files,
    /// The store that the user asked for. With none, a running daemon's is accepted.
    store: Option<String>,
    endpoint: OnceLock<Endpoint>,
}

/// What to do if the last daemon was stopped on purpose.
#[derive(Clone, Copy, PartialEq)]
enum AfterStop {
    Start,
    Wait,
}

impl Daemon {
    pub fn new(home: Home, store: Option<String>) -> Self {
        Self { files: Files::new(home), store, endpoint: OnceLock::new() }
    }

    /// The home's socket. Its path may be valid only while `self` lives.
    pub fn endpoint(&self) -> Result<&Endpoint> {
        if let Some(endpoint) = self.endpoint.get() {
            return Ok(endpoint);
        }
        let endpoint = Endpoint::unix(self.files.socket()?)?;
        Ok(self.endpoint.get_or_init(|| endpoint))
    }

    /// Makes sure that a daemon answers, and that it is no older than this program.
    pub async fn ensure(&self) -> Result<DaemonInfo> {
        self.find_or_start(AfterStop::Start).await
    }

    /// The running daemon, if there is one. It starts nothing.
    pub async fn status(&self) -> Result<Option<DaemonInfo>> {
        let start = Instant::now();
        while self.files.has_daemon()? {
            if let Some(daemon) = self.probe().await? {
                return Ok(Some(daemon));
            }
            self.wait_to_poll(start).await?;
        }
        Ok(None)
    }

    /// Stops the daemon, and with `all` its agents. Returns whether one was running.
    pub async fn stop(&self, all: bool) -> Result<bool> {
        let running = self.status().await?;
        let was_running = running.is_some();
        Handover::clear(&self.files)?;
        let stopped = async {
            match &running {
                Some(daemon) => self.stop_and_wait(daemon, all).await,
                // Agents may be working in their keepers, and only a daemon can record their end.
                None if all && self.files.home().dir().exists() => {
                    self.stop_and_wait(&self.ensure().await?, all).await
                }
                None => Ok(()),
            }
        };
        match stopped.await {
            Err(error) if all && is_fault_of_store(&error) => {
                self.stop_without_store().await?;
                let note = format!("the agents are ended, but the store cannot say so: {error:#}");
                crate::terminal::print_stderr(crate::display::notice(&note));
            }
            stopped => stopped?,
        }
        Ok(was_running)
    }

    /// Stops the daemon if one runs, and then ends the agents through their keepers.
    async fn stop_without_store(&self) -> Result<()> {
        if let Some(daemon) = self.status().await? {
            self.stop_and_wait(&daemon, false).await?;
        }
        Ok(AcpRuntime::with_keepers(self.files.keepers(), BuiltInAgents).stop_keepers().await?)
    }

    pub async fn restart(&self) -> Result<DaemonInfo> {
        // People restart to apply an edit, so one with a mistake is named, and stops nothing.
        self.check_can_start()?;
        if let Some(running) = self.status().await? {
            // So that no other client starts a daemon while a service starts its own.
            let _launch_lock = self.wait_for_launch_lock().await?;
            self.hand_over(&running).await?;
        }
        self.ensure().await
    }

    /// Refuses settings or a store with which a new daemon could not start.
    pub fn check_can_start(&self) -> Result<()> {
        Settings::load(self.files.home())?;
        self.location()?.check_fits_home(self.files.home())
    }

    /// Takes the daemon's lock for a service, and first stops a daemon that a client has started.
    pub(super) async fn take_over(&self) -> Result<File> {
        let mut _launch_lock = None;
        if self.files.has_daemon()? {
            _launch_lock = Some(self.wait_for_launch_lock().await?);
            // A newer one may have migrated the store, which this program could then not open.
            if let Some(running) = self.status().await?.filter(|it| !build::is_newer(it)) {
                Handover::clear(&self.files)?;
                self.stop_and_wait(&running, false).await?;
            }
        }
        self.files.take_daemon_lock()
    }

    /// Stops `old` so that this program can follow it. Returns the next daemon, if `old` was a
    /// service and has become that itself.
    async fn hand_over(&self, old: &DaemonInfo) -> Result<Option<DaemonInfo>> {
        let program = std::fs::canonicalize(os::installed_program()?)?;
        Handover::Asked { pid: old.pid, program }.write(&self.files)?;
        self.stop_and_wait(old, false).await?;
        let start = Instant::now();
        // The next daemon removes the file when it has the lock.
        while let Some(Handover::Answered { in_place: true, .. }) = Handover::read(&self.files)
            && start.elapsed() < IN_PLACE_TIMEOUT
        {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        self.status().await
    }

    pub(super) async fn wait_for_launch_lock(&self) -> Result<File> {
        let start = Instant::now();
        loop {
            match self.files.try_launch_lock()? {
                Some(lock) => return Ok(lock),
                None => self.wait_to_poll(start).await?,
            }
        }
    }

    pub(super) fn location(&self) -> Result<Location> {
        Location::new(self.files.home(), self.store.as_deref())
    }

    async fn find_or_start(&self, after_stop: AfterStop) -> Result<DaemonInfo> {
        let wanted = self.location()?.label();
        let mut start = Instant::now();
        let mut launch_lock = None;
        loop {
            let running = self.probe().await?;
            match running {
                Some(daemon) if daemon.store != wanted && self.store.is_some() => {
                    let advice =
                        "stop it with `downbeat daemon stop`, or use another DOWNBEAT_HOME";
                    let message =
                        format!("the daemon of this home uses {}; {advice}", daemon.store);
                    return Err(ErrorCode::InvalidArgument.because(message).into());
                }
                Some(daemon) if daemon.store != wanted || !build::is_older(&daemon) => {
                    return Ok(daemon);
                }
                // A daemon started from there would be ended with that agent, and its keepers too.
                Some(daemon) if self.files.is_under_agent() => return Ok(daemon),
                None if self.files.has_daemon()? => {}
                None if after_stop == AfterStop::Start && self.files.is_under_agent() => {
                    bail!("the daemon is not running, and its own agents cannot start it")
                }
                None if after_stop == AfterStop::Wait && self.must_not_start()? => {
                    launch_lock = None;
                    tokio::time::sleep(STOPPED_POLL_INTERVAL).await;
                    start = Instant::now();
                }
                // What was seen before the lock was taken may be out of date, so look again.
                _ if launch_lock.is_none() => {
                    launch_lock = self.files.try_launch_lock()?;
                    if launch_lock.is_some() {
                        continue;
                    }
                }
                _ => {
                    if let Some(older) = running {
                        Settings::load_or_last_good(self.files.home())?;
                        if let Some(next) = self.hand_over(&older).await? {
                            return Ok(next);
                        }
                    }
                    launch::start(&self.files, self.store.as_deref()).await?;
                    // Even if it counts as older: a clock that ran backwards must not loop.
                    if let Some(daemon) = self.probe().await? {
                        return Ok(daemon);
                    }
                }
            }
            self.wait_to_poll(start).await?;
        }
    }

    fn must_not_start(&self) -> Result<bool> {
        if !self.files.lock_file().exists() {
            bail!("the home {} was deleted", self.files.home().dir().display());
        }
        Ok(self.files.was_stopped() || self.files.is_under_agent())
    }

    /// The daemon's process, version and store, or nothing if none answers.
    async fn probe(&self) -> Result<Option<DaemonInfo>> {
        match tokio::time::timeout(TIMEOUT, self.endpoint()?.daemon()).await {
            Ok(Ok(daemon)) => Ok(Some(daemon)),
            Ok(Err(Error::Unreachable { .. })) => Ok(None),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(self.unresponsive()),
        }
    }

    /// Asks `daemon` to stop, and waits until it has.
    async fn stop_and_wait(&self, daemon: &DaemonInfo, all: bool) -> Result<()> {
        let mut body = StopRequest::default();
        body.all = all;
        match self.endpoint()?.stop(&body).await {
            Ok(_) => {}
            Err(error @ Error::Unreachable { .. }) if all => {
                return Err(error).context("the daemon did not confirm the stop");
            }
            // With no reply, it was stopping already.
            Err(Error::Unreachable { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        let start = Instant::now();
        while self.files.has_daemon()?
            && self
                .probe()
                .await?
                .is_none_or(|now| (now.pid, now.started_at) == (daemon.pid, daemon.started_at))
        {
            self.wait_to_poll(start).await?;
        }
        Ok(())
    }

    async fn wait_to_poll(&self, start: Instant) -> Result<()> {
        if start.elapsed() > TIMEOUT {
            return Err(self.unresponsive());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        Ok(())
    }

    fn unresponsive(&self) -> anyhow::Error {
        let log = self.files.home().log_file();
        let seconds = TIMEOUT.as_secs();
        anyhow::anyhow!("the daemon has not answered in {seconds} s; see {}", log.display())
    }
}

#[async_trait]
impl Launcher for Daemon {
    async fn start(&self) -> downbeat_api::Result<()> {
        self.ensure().await.map(drop).map_err(not_started)
    }

    /// Starts a daemon in place of one that died. After a deliberate stop, it waits for somebody
    /// else to start one.
    async fn restart(&self) -> downbeat_api::Result<()> {
        self.find_or_start(AfterStop::Wait).await.map(drop).map_err(not_started)
    }
}

fn is_fault_of_store(error: &anyhow::Error) -> bool {
    use ErrorCode::{StoreDamaged, StoreTooNew, StoreUnavailable};
    matches!(Refusal::of(error).code.parse(), Ok(StoreDamaged | StoreTooNew | StoreUnavailable))
}

fn not_started(error: anyhow::Error) -> Error {
    let Refusal { code, message } = Refusal::of(&error);
    Error::not_started(code, message)
}
