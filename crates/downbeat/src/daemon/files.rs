//! The files through which a daemon and its clients find each other.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use downbeat_acp::ShortPath;
use downbeat_domain::ErrorCode;

use super::os;
use crate::home::Home;

const SOCKET: &str = "daemon.sock";
const TOOLS_SOCKET: &str = "tools.sock";
/// The longest socket path on any Unix.
const SOCKET_PATH_BYTES: usize = 103;
/// How long to retry the lock, which a client holds for an instant to see if a daemon runs.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Files {
    home: Home,
    /// The way to a home that is too deep for a socket's address.
    short_path: OnceLock<ShortPath>,
}

impl Files {
    pub fn new(home: Home) -> Self {
        Self { home, short_path: OnceLock::new() }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn socket_file(&self) -> PathBuf {
        self.home.dir().join(SOCKET)
    }

    /// A path to the socket that is short enough to bind or connect to, while `self` lives.
    pub fn socket(&self) -> Result<PathBuf> {
        self.reachable(SOCKET)
    }

    /// The socket that serves only agents' tools, which is all of the daemon that a sandbox reaches.
    pub fn tools_socket_file(&self) -> PathBuf {
        self.home.dir().join(TOOLS_SOCKET)
    }

    /// Like [`Self::socket`], for that one.
    pub fn tools_socket(&self) -> Result<PathBuf> {
        self.reachable(TOOLS_SOCKET)
    }

    fn reachable(&self, name: &str) -> Result<PathBuf> {
        let path = self.home.dir().join(name);
        if path.as_os_str().len() <= SOCKET_PATH_BYTES {
            return Ok(path);
        }
        self.home.prepare()?;
        let made =
            ShortPath::to(self.home.dir()).context("cannot make a short path to the home")?;
        Ok(self.short_path.get_or_init(|| made).path().join(name))
    }

    pub fn keepers(&self) -> PathBuf {
        self.home.dir().join("keepers")
    }

    /// Whether this process runs under one of the home's own agents.
    pub fn is_under_agent(&self) -> bool {
        os::has_ancestor_in(&self.keepers())
    }

    pub fn lock_file(&self) -> PathBuf {
        self.home.dir().join("daemon.lock")
    }

    /// Takes the lock that makes this process the daemon.
    pub fn take_daemon_lock(&self) -> Result<File> {
        let lock = open(self.lock_file())?;
        let start = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => {
                    return Err(error).context("cannot lock the home");
                }
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_TIMEOUT => {
                    std::thread::sleep(LOCK_TIMEOUT / 50);
                }
                Err(TryLockError::WouldBlock) => {
                    let home = self.home.dir().display();
                    let advice = "stop it first with `downbeat daemon stop`";
                    let message = format!("a daemon is already running in {home}; {advice}");
                    return Err(ErrorCode::StoreLocked.because(message).into());
                }
            }
        }
    }

    /// Whether some process is the daemon, even if it is still starting or already stopping.
    pub fn has_daemon(&self) -> Result<bool> {
        match File::open(self.lock_file()).map(|lock| lock.try_lock_shared()) {
            Ok(Ok(())) => Ok(false),
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) | Ok(Err(TryLockError::Error(error))) => {
                Err(error).with_context(|| format!("cannot read {}", self.lock_file().display()))
            }
        }
    }

    /// The lock that lets a client start or replace the daemon, unless another client has it.
    pub fn try_launch_lock(&self) -> Result<Option<File>> {
        self.home.prepare()?;
        let lock = open(self.home.dir().join("launch.lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the home"),
        }
    }

    /// Whether the last daemon was told to stop, as opposed to dying.
    pub fn was_stopped(&self) -> bool {
        self.stop_marker().exists()
    }

    pub fn set_stopped(&self, is_stopped: bool) -> io::Result<()> {
        let marker = self.stop_marker();
        if is_stopped { fs::write(marker, "") } else { remove_if_present(marker) }
    }

    fn stop_marker(&self) -> PathBuf {
        self.home.dir().join("stopped")
    }
}

pub fn remove_if_present(path: PathBuf) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn open(path: PathBuf) -> Result<File> {
    let file = File::options().append(true).create(true).open(&path);
    file.with_context(|| format!("cannot open {}", path.display()))
}
