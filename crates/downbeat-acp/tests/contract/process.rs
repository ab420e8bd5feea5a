//! Looks at, and signals, the processes that a test has started.

use std::time::Duration;

use rustix::process::{Pid, Signal};

/// The fields of `/proc/PID/stat` from the state on.
fn stat(pid: u32) -> Option<Vec<String>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(str::to_owned).collect())
}

pub fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|stat| !matches!(stat[0].as_str(), "Z" | "X"))
}

pub async fn suspend(pid: u32) {
    signal(pid, Signal::STOP);
    until(|| stat(pid).unwrap()[0] == "T").await;
}

/// Waits until `pid` has written nothing for a while: it has finished, or nobody reads it.
pub async fn until_it_stops_writing(pid: u32) {
    let written = || {
        let io = std::fs::read_to_string(format!("/proc/{pid}/io")).unwrap();
        io.lines().find(|line| line.starts_with("wchar")).unwrap().to_owned()
    };
    let mut before = String::new();
    while std::mem::replace(&mut before, written()) != before {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// The parent of `pid`, which must be the helper called `name`.
pub fn parent(pid: u32, name: &str) -> u32 {
    let parent = stat(pid).unwrap()[1].parse().unwrap();
    assert_eq!(std::fs::read_to_string(format!("/proc/{parent}/comm")).unwrap().trim(), name);
    parent
}

pub fn id(pid: u32) -> Pid {
    Pid::from_raw(pid.try_into().unwrap()).unwrap()
}

pub fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(id(pid), signal).unwrap();
}

pub async fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    until(|| !is_alive(pid)).await;
}

/// Waits until `holds`. The test's own time limit bounds it.
pub async fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
