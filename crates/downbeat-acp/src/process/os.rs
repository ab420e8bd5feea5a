//! Linux-only process calls, with fallbacks for other systems.
//!
//! Elsewhere no process can be listed, so only the agent's own process group is ever killed.

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub use self::portable::*;

/// Names one process. Unlike a pid, it is never given to another before a reboot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// In clock ticks since boot.
    pub started: u64,
}

/// One row of the process table.
#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub id: ProcessId,
    pub parent: i32,
    /// Whether it has ended, and waits for its parent to notice.
    pub zombie: bool,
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

    use super::{Process, ProcessId};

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

    /// The `NAME=value` entries that a process was started with.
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

    /// Calls `with` on a path to `folder` that is short enough for a socket's address.
    pub fn with_short_path<T>(
        folder: &Path,
        with: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let folder = File::open(folder)?;
        with(format!("/proc/self/fd/{}", folder.as_raw_fd()).as_ref())
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::io;
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use super::{Process, ProcessId};

    pub fn processes() -> Vec<Process> {
        Vec::new()
    }

    pub fn process(_: i32) -> Option<Process> {
        None
    }

    pub fn kill(_: ProcessId) {}

    pub fn command_line(_: i32) -> Vec<String> {
        Vec::new()
    }

    pub fn environment(_: i32) -> Vec<String> {
        Vec::new()
    }

    pub fn boot() -> String {
        String::new()
    }

    pub fn clock_ticks_at(_: Duration) -> u64 {
        0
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

    pub fn with_short_path<T>(
        folder: &Path,
        with: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        with(folder)
    }
}
