//! Processes, as `/proc` shows them.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// Sends `signal` to a process that the test started, unless it is gone.
pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).ok();
}

/// Kills a process that the test started, and waits until it is dead.
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    eventually("a killed process to die", || !is_alive(pid));
}

/// Stops a process that the test started. Its threads run on for a moment after the signal.
pub fn suspend(pid: u32) {
    signal(pid, Signal::STOP);
    eventually("every thread to stop", || {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        let mut states =
            threads.filter_map(|it| status(it.file_name().to_str()?.parse().ok()?, "State"));
        states.all(|state| state == "T" || state == "Z")
    });
}

/// A zombie is dead once its last thread has gone, and with it its files and locks.
pub fn is_alive(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| state != "Z")
        || status(pid, "Threads").is_some_and(|threads| threads != "1")
}

pub fn parent(pid: u32) -> u32 {
    status(pid, "PPid").unwrap().parse().unwrap()
}

/// The memory that it has allocated and touched, in MiB.
pub fn memory(pid: u32) -> u64 {
    status(pid, "RssAnon").unwrap().parse::<u64>().unwrap() >> 10
}

/// The most memory that it has ever had, its program included, in MiB; 0 once it is gone.
pub fn peak_memory(pid: u32) -> u64 {
    status(pid, "VmHWM").map_or(0, |kib| kib.parse::<u64>().unwrap() >> 10)
}

pub fn open_files(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// The live processes that have `marker` in their arguments or their environment.
pub(super) fn marked(marker: &str) -> Vec<u32> {
    let has_marker = |pid: &u32| {
        let read = |file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        ["cmdline", "environ"]
            .iter()
            .any(|file| String::from_utf8_lossy(&read(file)).contains(marker))
    };
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.to_str()?.parse().ok()).filter(has_marker).collect()
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(str::to_owned)
}
