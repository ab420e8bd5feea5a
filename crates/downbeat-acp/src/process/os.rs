//! Linux-only process calls. Other systems get the same from [`portable`].

#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", allow(dead_code, reason = "on Linux only tests use it"))]
pub mod portable;

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub use self::portable::*;

/// Names one process. Unlike a pid, it is never given to another before a reboot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// In clock ticks since boot on Linux, and elsewhere in seconds since 1970.
    pub started: u64,
}

/// One row of the process table.
#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub id: ProcessId,
    pub parent: i32,
    /// The pid of the leader of its process group.
    pub group: i32,
    /// Whether it has ended, and waits for its parent to notice.
    pub zombie: bool,
}

/// How a system's processes are read and killed.
#[derive(Clone, Copy)]
pub struct System {
    /// Whether a guard becomes the parent of every descendant that loses its own.
    pub adopts_orphans: bool,
    /// Every process. If they cannot be listed, even this one is missing.
    pub processes: fn() -> Vec<Process>,
    pub kill: fn(ProcessId),
    pub command_line: fn(i32) -> Vec<String>,
    /// The `NAME=value` entries that a process was started with.
    pub environment: fn(i32) -> Vec<String>,
}

/// Calls `with` on a path to `folder` that is short enough for a socket's address.
pub fn with_short_path<T>(
    folder: &Path,
    with: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    with(ShortPath::to(folder)?.path())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use rustix::io::Errno;
    use rustix::process::{self, Pid, PidfdFlags, Signal};

    use super::{Process, ProcessId, System};

    pub const SYSTEM: System =
        System { adopts_orphans: true, processes, kill, command_line, environment };

    pub fn processes() -> Vec<Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    pub fn process(pid: i32) -> Option<Process> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before the last parenthesis may hold anything.
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (state, parent, threads) = (*fields.first()?, fields.get(1)?, *fields.get(17)?);
        Some(Process {
            id: ProcessId { pid, started: fields.get(19)?.parse().ok()? },
            parent: parent.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            zombie: matches!(state, "Z" | "X") && matches!(threads, "0" | "1"),
        })
    }

    /// Kills `id`, and never a later process with the same pid.
    pub fn kill(id: ProcessId) {
        let Some(pid) = Pid::from_raw(id.pid) else { return };
        // Opened before the check, the handle cannot name a process started after it.
        let handle = process::pidfd_open(pid, PidfdFlags::empty());
        if self::process(id.pid).is_none_or(|now| now.id != id) {
            return;
        }
        let sent = match handle {
            Ok(handle) => process::pidfd_send_signal(handle, Signal::KILL),
            Err(_) => process::kill_process(pid, Signal::KILL),
        };
        if let Err(error) = sent
            && error != Errno::SRCH
        {
            tracing::warn!(%error, id.pid, "cannot kill a process");
        }
    }

    pub fn command_line(pid: i32) -> Vec<String> {
        strings(format!("/proc/{pid}/cmdline"))
    }

    pub fn environment(pid: i32) -> Vec<String> {
        strings(format!("/proc/{pid}/environ"))
    }

    fn strings(path: String) -> Vec<String> {
        let bytes = fs::read(path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    }

    /// Text that changes with every boot.
    pub fn boot() -> String {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
    }

    /// The time `ago` before now, as [`ProcessId::started`] counts it.
    pub fn clock_ticks_at(ago: Duration) -> u64 {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let then = Duration::try_from(now).unwrap_or_default().saturating_sub(ago);
        then.as_millis() as u64 * rustix::param::clock_ticks_per_second() / 1000
    }

    /// The pid that was given out last.
    pub fn last_pid() -> Option<i32> {
        fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().last()?.parse().ok()
    }

    /// Makes this process the parent of every descendant that loses its own.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(process::set_child_subreaper(Some(process::getpid()))?)
    }

    /// Names this process, which `ps` would otherwise call `exe`.
    pub fn set_name(name: &str) {
        let named = std::ffi::CString::new(name).map(|name| rustix::thread::set_name(&name));
        if !matches!(named, Ok(Ok(()))) {
            tracing::debug!(name, "cannot name this process");
        }
    }

    /// A path that runs this very program, even after an upgrade has replaced its file.
    pub fn this_program() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// A path to a folder that is short enough for a socket's address, for this process alone.
    pub struct ShortPath {
        path: PathBuf,
        _folder: File,
    }

    impl ShortPath {
        /// Makes one, which is valid while it lives.
        pub fn to(folder: &Path) -> io::Result<Self> {
            let folder = File::open(folder)?;
            Ok(Self {
                path: format!("/proc/self/fd/{}", folder.as_raw_fd()).into(),
                _folder: folder,
            })
        }

        /// The path.
        pub fn path(&self) -> &Path {
            &self.path
        }
    }
}
