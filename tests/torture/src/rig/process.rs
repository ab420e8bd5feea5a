//! The sandbox's processes, as `/proc` shows them.

use std::{fmt, fs};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};

use super::AGENT_MODE;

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
    let names = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = names.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter_map(Process::read).collect()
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
