//! The process calls for systems without Linux's `/proc`, such as macOS, through `sysinfo`.
//!
//! There a guard adopts no orphans, and a process's start is known only to the second.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, UpdateKind};
use tempfile::TempDir;

use super::{Process, ProcessId, System};

pub const SYSTEM: System =
    System { adopts_orphans: false, processes, kill, command_line, environment };

/// The longest folder that leaves room for a socket's name in the 104 bytes of macOS.
const SHORT_FOLDER_BYTES: usize = 80;

pub fn processes() -> Vec<Process> {
    read(ProcessesToUpdate::All, ProcessRefreshKind::nothing(), row)
}

pub fn process(pid: i32) -> Option<Process> {
    read_one(pid, ProcessRefreshKind::nothing(), row)
}

/// Kills `id`, unless its pid has gone to a later process.
pub fn kill(id: ProcessId) {
    let is_same = |_: &Pid| process(id.pid).is_some_and(|now| now.id == id);
    if let Some(pid) = Pid::from_raw(id.pid).filter(is_same)
        && let Err(error) = kill_process(pid, Signal::KILL)
        && error != Errno::SRCH
    {
        tracing::warn!(%error, id.pid, "cannot kill a process");
    }
}

pub fn command_line(pid: i32) -> Vec<String> {
    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    read_one(pid, wanted, |process| strings(process.cmd())).unwrap_or_default()
}

pub fn environment(pid: i32) -> Vec<String> {
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    read_one(pid, wanted, |process| strings(process.environ())).unwrap_or_default()
}

fn read<T>(
    which: ProcessesToUpdate<'_>,
    wanted: ProcessRefreshKind,
    take: impl Fn(&sysinfo::Process) -> T,
) -> Vec<T> {
    match sysinfo::System::new() {
        Ok(mut system) => {
            system.refresh_processes_specifics(which, true, wanted.without_tasks());
            system.processes().values().map(take).collect()
        }
        Err(error) => {
            tracing::warn!(%error, "cannot list processes");
            Vec::new()
        }
    }
}

fn read_one<T>(
    pid: i32,
    wanted: ProcessRefreshKind,
    take: fn(&sysinfo::Process) -> T,
) -> Option<T> {
    let pid = sysinfo::Pid::from_u32(pid.try_into().ok()?);
    read(ProcessesToUpdate::Some(&[pid]), wanted, take).pop()
}

fn row(process: &sysinfo::Process) -> Process {
    let pid = process.pid().as_u32().cast_signed();
    // SAFETY: it takes and returns plain numbers, and -1 for a process that has gone.
    #[expect(unsafe_code, reason = "rustix cannot return the group 0 of the system's processes")]
    let group = unsafe { libc::getpgid(pid) };
    Process {
        id: ProcessId { pid, started: process.start_time() },
        parent: process.parent().map_or(0, |parent| parent.as_u32().cast_signed()),
        group,
        zombie: process.status() == ProcessStatus::Zombie,
    }
}

fn strings(words: &[OsString]) -> Vec<String> {
    words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Always the same: a start in seconds since 1970 already tells one boot from another.
pub fn boot() -> String {
    String::new()
}

/// The time `ago` before now, as [`ProcessId::started`] counts it.
pub fn clock_ticks_at(ago: Duration) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(ago).as_secs()
}

pub fn last_pid() -> Option<i32> {
    None
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn set_name(_: &str) {}

pub fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// A path to a folder that is short enough for a socket's address: its own, or a link to it.
/// The socket stays in the folder, where every release looks for it.
pub struct ShortPath {
    path: PathBuf,
    _link: Option<TempDir>,
}

impl ShortPath {
    /// Makes one, which is valid while it lives.
    pub fn to(folder: &Path) -> io::Result<Self> {
        if folder.as_os_str().len() <= SHORT_FOLDER_BYTES {
            return Ok(Self { path: folder.to_owned(), _link: None });
        }
        // `TMPDIR` may itself be too long.
        let private = Permissions::from_mode(0o700);
        let link =
            tempfile::Builder::new().prefix("downbeat-").permissions(private).tempdir_in("/tmp")?;
        let path = link.path().join("link");
        symlink(std::path::absolute(folder)?, &path)?;
        Ok(Self { path, _link: Some(link) })
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_socket_in_a_folder_of_any_length_has_an_address_that_fits_macos() {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        for length in [20, SHORT_FOLDER_BYTES, SHORT_FOLDER_BYTES + 1, 104, 250] {
            let folder =
                scratch.path().join("a".repeat(length - scratch.path().as_os_str().len() - 1));
            std::fs::create_dir(&folder).unwrap();
            let address = |short: &ShortPath| short.path().join("daemon.sock");
            let _listener = UnixListener::bind(address(&ShortPath::to(&folder).unwrap())).unwrap();

            let short = ShortPath::to(&folder).unwrap();
            let path = address(&short);
            assert!(path.as_os_str().len() < 104);
            UnixStream::connect(&path).unwrap();
            drop(short);
            assert_eq!(path.exists(), length <= SHORT_FOLDER_BYTES, "a link is removed");
            assert!(folder.join("daemon.sock").exists());
        }
    }
}
