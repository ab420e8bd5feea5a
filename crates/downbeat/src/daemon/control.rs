//! A client's hold on the daemon of one home.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use downbeat_domain::ErrorCode;
use downbeat_server::api::{DaemonInfo, ErrorBody, StopRequest};

use super::files::Files;
use super::storage::Location;
use super::{build, launch};
use crate::home::Home;
use crate::settings::Settings;

/// How long a daemon may take to start answering, or to go.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const GLANCE: Duration = Duration::from_millis(10);
/// How often a client that waits out a deliberate stop looks for a new daemon.
const LONG_GLANCE: Duration = Duration::from_millis(200);

pub struct Daemon {
    pub(super) files: Files,
    /// The store that the user asked for. With none, a running daemon's is accepted.
    store: Option<String>,
    http: OnceLock<reqwest::Client>,
}

#[derive(Clone, Copy, PartialEq)]
enum AfterStop {
    Start,
    Wait,
}

impl Daemon {
    pub fn new(home: Home, store: Option<String>) -> Self {
        Self { files: Files::new(home), store, http: OnceLock::new() }
    }

    /// An HTTP client whose every request goes to the socket.
    pub fn http(&self) -> Result<&reqwest::Client> {
        if let Some(client) = self.http.get() {
            return Ok(client);
        }
        // A ready TLS setup with no roots, so that no time goes into loading certificates.
        #[expect(deprecated, reason = "no handshake is made, so any provider will do")]
        let no_tls = rustls::ClientConfig::builder()
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        let builder = reqwest::Client::builder().no_proxy().tls_backend_preconfigured(no_tls);
        let client = builder.unix_socket(self.files.socket()?).build()?;
        Ok(self.http.get_or_init(|| client))
    }

    /// Makes sure that a daemon answers, and that it is no older than this program.
    pub async fn ensure(&self) -> Result<DaemonInfo> {
        self.reach(AfterStop::Start).await
    }

    /// Finds the daemon after a lost connection. One that died is started again; after a
    /// deliberate stop, this waits for somebody else to start one.
    pub async fn rejoin(&self) -> Result<DaemonInfo> {
        self.reach(AfterStop::Wait).await
    }

    /// The running daemon, if there is one. It starts nothing.
    pub async fn status(&self) -> Result<Option<DaemonInfo>> {
        let start = Instant::now();
        while self.files.has_daemon()? {
            if let Some(daemon) = self.ask().await? {
                return Ok(Some(daemon));
            }
            self.pause(start).await?;
        }
        Ok(None)
    }

    /// Stops the daemon, and with `all` its agents. Returns whether one was running.
    pub async fn stop(&self, all: bool) -> Result<bool> {
        let running = self.status().await?;
        let was_running = running.is_some();
        match running {
            Some(daemon) => self.dismiss(&daemon, all).await?,
            // Agents may be working in their keepers, and only a daemon can record their end.
            None if all && self.files.home().dir().exists() => {
                self.dismiss(&self.ensure().await?, all).await?;
            }
            None => {}
        }
        Ok(was_running)
    }

    pub async fn restart(&self) -> Result<DaemonInfo> {
        // People restart to apply an edit, so one with a mistake is named, and stops nothing.
        Settings::load(self.files.home())?;
        self.location()?.suits(self.files.home())?;
        self.stop(false).await?;
        self.ensure().await
    }

    pub(super) fn location(&self) -> Result<Location> {
        Location::new(self.files.home(), self.store.as_deref())
    }

    async fn reach(&self, after_stop: AfterStop) -> Result<DaemonInfo> {
        let wanted = self.location()?.label();
        let mut start = Instant::now();
        let mut right_to_launch = None;
        loop {
            let running = self.ask().await?;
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
                None if after_stop == AfterStop::Wait && self.is_meant_to_be_down()? => {
                    right_to_launch = None;
                    tokio::time::sleep(LONG_GLANCE).await;
                    start = Instant::now();
                }
                // What was seen before the lock was taken may be out of date, so look again.
                _ if right_to_launch.is_none() => {
                    right_to_launch = self.files.try_launch_lock()?;
                    if right_to_launch.is_some() {
                        continue;
                    }
                }
                _ => {
                    if let Some(older) = running {
                        Settings::load_or_last_good(self.files.home())?;
                        self.dismiss(&older, false).await?;
                    }
                    launch::start(&self.files, self.store.as_deref()).await?;
                    // Even if it counts as older: a clock that ran backwards must not loop.
                    if let Some(daemon) = self.ask().await? {
                        return Ok(daemon);
                    }
                }
            }
            self.pause(start).await?;
        }
    }

    fn is_meant_to_be_down(&self) -> Result<bool> {
        if !self.files.lock_file().exists() {
            bail!("the home {} was deleted", self.files.home().dir().display());
        }
        Ok(self.files.was_stopped() || self.files.is_under_agent())
    }

    /// What the daemon says of itself, or nothing if none answers.
    async fn ask(&self) -> Result<Option<DaemonInfo>> {
        let request = self.http()?.get("http://localhost/v1/daemon").timeout(PATIENCE);
        match async { request.send().await?.bytes().await }.await {
            Ok(body) => serde_json::from_slice(&body).context("the daemon's reply is unreadable"),
            Err(error) if error.is_timeout() => Err(self.unresponsive()),
            Err(_) => Ok(None),
        }
    }

    /// Asks `daemon` to stop, and waits until it has.
    async fn dismiss(&self, daemon: &DaemonInfo, all: bool) -> Result<()> {
        let mut body = StopRequest::default();
        body.all = all;
        match self.http()?.post("http://localhost/v1/daemon/stop").json(&body).send().await {
            Ok(reply) if !reply.status().is_success() => {
                return Err(launch::refusal(reply.json::<ErrorBody>().await?));
            }
            Err(error) if all => return Err(error).context("the daemon did not confirm the stop"),
            // With no reply, it was stopping already.
            _ => {}
        }
        let start = Instant::now();
        while self.files.has_daemon()? && self.ask().await?.is_none_or(|now| now.pid == daemon.pid)
        {
            self.pause(start).await?;
        }
        Ok(())
    }

    async fn pause(&self, start: Instant) -> Result<()> {
        if start.elapsed() > PATIENCE {
            return Err(self.unresponsive());
        }
        tokio::time::sleep(GLANCE).await;
        Ok(())
    }

    fn unresponsive(&self) -> anyhow::Error {
        let (log, seconds) = (self.files.home().log_file(), PATIENCE.as_secs());
        anyhow::anyhow!("the daemon has not answered in {seconds} s; see {}", log.display())
    }
}
