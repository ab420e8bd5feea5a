//! One keeper's files. Everything here blocks.
//!
//! | File | Holds |
//! |---|---|
//! | `lock` | Nothing. The keeper has it locked for life. |
//! | `socket` | The socket that a host connects to. |
//! | `record` | Which processes there are, and how the start went. |
//! | `log` | The keeper's stderr. |
//! | `N.spool` | The reports from number N on. |

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use downbeat_domain::{Failure, RuntimeId};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use serde::{Deserialize, Serialize};

use crate::process::{Tree, os};

#[derive(Debug, Clone)]
pub struct Folder(pub PathBuf);

/// What a host needs in order to clean up after a keeper that has died.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The keeper's own process.
    pub keeper: Option<Tree>,
    /// Written before the agent starts, so that no second one ever does.
    pub agent: Option<Tree>,
    /// Why the agent did not start.
    pub refusal: Option<Failure>,
    /// Whether the keeper saw the agent's tree dead.
    pub gone: bool,
}

impl Folder {
    /// An id may hold anything, so the folder is named by its digest.
    pub fn of(keepers: &Path, runtime: &RuntimeId) -> Self {
        Self(keepers.join(RuntimeId::derived([runtime.as_str()]).as_str()))
    }

    /// Makes the folder, and takes its lock unless a keeper has it.
    pub fn claim(&self) -> io::Result<Option<File>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let lock = File::options().create(true).append(true).open(self.0.join("lock"))?;
        Ok(acquired(lock.try_lock())?.then_some(lock))
    }

    pub fn has_keeper(&self) -> io::Result<bool> {
        let Some(lock) = if_present(File::open(self.0.join("lock")))? else { return Ok(false) };
        let free = acquired(lock.try_lock_shared())?;
        // Closing is not enough: a process that is being forked just now has a copy.
        lock.unlock()?;
        Ok(!free)
    }

    pub fn is_deleted(&self) -> bool {
        matches!(self.0.join("lock").try_exists(), Ok(false))
    }

    /// This is synced, or a power cut could bring back a folder that no record names any more.
    pub fn delete(&self) -> io::Result<()> {
        if_present(fs::remove_dir_all(&self.0))?;
        let Some(keepers) = self.0.parent() else { return Ok(()) };
        if_present(File::open(keepers))?.map_or(Ok(()), |keepers| keepers.sync_all())
    }

    pub fn listen(&self) -> io::Result<UnixListener> {
        if_present(fs::remove_file(self.0.join("socket")))?;
        os::with_short_path(&self.0, |folder| UnixListener::bind(folder.join("socket")))
    }

    /// Connects without waiting, even for a keeper that has stopped accepting.
    pub fn connect(&self) -> io::Result<UnixStream> {
        #[cfg(target_os = "linux")]
        let flags = rustix::net::SocketFlags::CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = rustix::net::SocketFlags::empty();
        let socket =
            rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
        let socket = UnixStream::from(socket);
        socket.set_nonblocking(true)?;
        os::with_short_path(&self.0, |folder| {
            Ok(rustix::net::connect(&socket, &SocketAddrUnix::new(folder.join("socket"))?)?)
        })?;
        Ok(socket)
    }

    pub fn log(&self) -> io::Result<File> {
        File::create(self.0.join("log"))
    }

    /// Reads the record. If a power cut damaged it, the agent counts as started and now dead.
    pub fn record(&self) -> io::Result<Record> {
        let damaged = |_| Record { agent: Some(Tree::default()), ..Record::default() };
        let bytes = if_present(fs::read(self.0.join("record")))?;
        Ok(bytes
            .map(|bytes| serde_json::from_slice(&bytes).unwrap_or_else(damaged))
            .unwrap_or_default())
    }

    pub fn write_record(&self, record: &Record) -> io::Result<()> {
        let draft = self.0.join("record.new");
        fs::write(&draft, serde_json::to_vec(record)?)?;
        fs::rename(draft, self.0.join("record"))
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
