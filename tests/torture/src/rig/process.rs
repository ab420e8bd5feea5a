//! The sandbox's processes, as `/proc` shows them.

use std::thread::sleep;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getpid, getrlimit, kill_process, prlimit};

use super::{AGENT_MODE, sandbox};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Daemon,
    Client,
    Keeper,
    Guard,
    Agent,
    /// One that an agent started.
    Command,
}

pub struct Process {
    pub pid: Pid,
    pub role: Role,
    arguments: Vec<String>,
    environment: Vec<String>,
}

/// The live processes that descend from a command of some node.
pub fn all() -> Vec<Process> {
    pids().filter_map(Process::read).collect()
}

/// Kills every other process that the run has started, also those that name no node, as the git
/// of a snapshot does not. They are stopped first, so that none sees another die.
pub fn kill_all_others() -> Result<()> {
    ensure!(sandbox::is_entered(), "outside the sandbox, other processes are not the run's");
    // A zombie has no program.
    let is_alive = |pid: &Pid| fs::read_link(format!("/proc/{}/exe", pid.as_raw_nonzero())).is_ok();
    let others = || pids().filter(|pid| !pid.is_init() && *pid != getpid()).filter(is_alive);
    while let left @ [_, ..] = Vec::from_iter(others()).as_slice() {
        for signal in [Signal::STOP, Signal::KILL] {
            left.iter().for_each(|pid| _ = kill_process(*pid, signal));
        }
        sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn pids() -> impl Iterator<Item = Pid> {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten();
    names.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// Makes writes fail beyond `bytes` into a file, for that process or else for this one.
pub fn limit_file_size(pid: Option<Pid>, bytes: Option<u64>) -> rustix::io::Result<()> {
    let maximum = getrlimit(Resource::Fsize).maximum;
    prlimit(pid, Resource::Fsize, Rlimit { current: bytes.or(maximum), maximum }).map(drop)
}

impl Process {
    /// A zombie has neither arguments nor environment.
    fn read(pid: Pid) -> Option<Self> {
        let strings = |file| {
            let bytes = fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero())).ok()?;
            Some(String::from_utf8_lossy(&bytes).split('\0').map(String::from).collect::<Vec<_>>())
        };
        let arguments = strings("cmdline")?;
        let role = match arguments.get(1)?.as_str() {
            "serve" => Role::Daemon,
            "--json" => Role::Client,
            "__downbeat-keeper" => Role::Keeper,
            "__downbeat-guard" => Role::Guard,
            AGENT_MODE => Role::Agent,
            _ => Role::Command,
        };
        let process = Self { pid, role, arguments, environment: strings("environ")? };
        (role != Role::Command || process.variable(super::node::NODE_MARK).is_some())
            .then_some(process)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    }

    /// Returns whether it was still there.
    pub fn signal(&self, signal: Signal) -> bool {
        kill_process(self.pid, signal).is_ok()
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}`", self.role, self.arguments.join(" ").trim_end())
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
