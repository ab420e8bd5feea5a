//! Finds and kills the processes under one agent.
//!
//! # Invariant: only a process that is certainly ours is signaled
//!
//! It descends from a process that we started, known by pid, start time and boot, or it carries
//! this tree's random mark in its environment. Where a guard cannot adopt orphans, a process in a
//! group that one of those leads counts too. A bare pid is never trusted.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::os::{self, Process, ProcessId, System};
use crate::off_thread;

/// The variable that marks an agent's processes, for when its guard has been killed.
pub const MARK_VARIABLE: &str = "DOWNBEAT_PROCESS_TREE";

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause at which parents have had long enough to reap what was killed.
const REAPING_PAUSE: Duration = Duration::from_millis(128);

/// A point in time, precise enough to compare with the start of a process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpawnTime {
    clock_ticks: u64,
    /// A tick is 10 ms long, so pids tell the order within one.
    last_pid: i32,
}

impl SpawnTime {
    pub fn now() -> Self {
        Self {
            clock_ticks: os::clock_ticks_at(Duration::ZERO),
            last_pid: os::last_pid().unwrap_or(0),
        }
    }

    pub fn ago(time: Duration) -> Self {
        Self { clock_ticks: os::clock_ticks_at(time), last_pid: 0 }
    }

    fn is_before(self, process: ProcessId) -> bool {
        (self.clock_ticks, self.last_pid) < (process.started, process.pid)
    }
}

/// All that is needed to find an agent's processes, also from another process.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tree {
    boot: String,
    mark: String,
    pub guard: Option<ProcessId>,
    pub agent: Option<ProcessId>,
}

impl Tree {
    pub fn marked(mark: &str) -> Self {
        Self { boot: os::boot(), mark: mark.to_owned(), guard: None, agent: None }
    }

    /// This process and all that is under it.
    pub fn of_this_process() -> Self {
        let this = os::process(rustix::process::getpid().as_raw_pid()).map(|this| this.id);
        Self { agent: this, ..Self::marked(&uuid::Uuid::new_v4().to_string()) }
    }

    /// Kills every process of the tree, and returns once all are dead.
    pub async fn kill(self) {
        if self.boot == os::boot() {
            self.kill_on(os::SYSTEM).await;
        }
    }

    async fn kill_on(self, system: System) {
        let guard = self.guard;
        // The guard goes last: while it lives, orphans stay under it.
        kill_until_dead(system, move |all| {
            let known = |id| Some(id) == self.guard || Some(id) == self.agent;
            let is_root = |p: &Process| known(p.id) || self.marks(system, p);
            let mut found = with_descendants(all, is_root, |_| true);
            found.retain(|p| Some(p.id) != guard);
            found.extend(self.orphans(system, all));
            found
        })
        .await;
        let only_guard =
            move |all: &[Process]| all.iter().filter(|p| Some(p.id) == guard).copied().collect();
        kill_until_dead(system, only_guard).await;
    }

    /// Kills what started under the guard since `since`, and returns once all of that is dead.
    ///
    /// The agent stays, and so do the programs whose commands are `spared`, with their children.
    pub async fn kill_since(self, since: SpawnTime, spared: Vec<Vec<String>>) {
        self.kill_since_on(os::SYSTEM, since, spared).await;
    }

    async fn kill_since_on(self, system: System, since: SpawnTime, spared: Vec<Vec<String>>) {
        kill_until_dead(system, move |all| {
            let is_spared = |p: &Process| {
                let line = (system.command_line)(p.id.pid);
                spared.iter().any(|command| !command.is_empty() && line.ends_with(command))
            };
            let mut found = with_descendants(all, |p| Some(p.id) == self.guard, |p| !is_spared(p));
            found.extend(self.orphans(system, all).into_iter().filter(|p| !is_spared(p)));
            found.retain(|p| {
                since.is_before(p.id) && ![self.guard, self.agent].contains(&Some(p.id))
            });
            found
        })
        .await;
    }

    /// The tree's processes that have left the guard, on a system where it cannot adopt them.
    fn orphans(&self, system: System, all: &[Process]) -> Vec<Process> {
        if system.adopts_orphans {
            return Vec::new();
        }
        let kept = with_descendants(all, |p| Some(p.id) == self.guard, |_| true);
        let is_root =
            |p: &Process| is_among(&kept, p) || Some(p.id) == self.agent || self.marks(system, p);
        let known = with_descendants(all, is_root, |_| true);
        let leads = |leader: &Process, p: &Process| {
            leader.id.pid == p.group && Some(leader.id) != self.guard
        };
        let is_ours = |p: &Process| known.iter().any(|one| one.id == p.id || leads(one, p));
        let mut found = with_descendants(all, is_ours, |_| true);
        found.retain(|p| !is_among(&kept, p));
        found
    }

    fn marks(&self, system: System, process: &Process) -> bool {
        let entry = format!("{MARK_VARIABLE}={}", self.mark);
        (system.environment)(process.id.pid).contains(&entry)
    }
}

fn is_among(processes: &[Process], process: &Process) -> bool {
    processes.iter().any(|one| one.id == process.id)
}

/// The processes that are roots, with the descendants that `follow` leads to, parents first.
pub fn with_descendants(
    all: &[Process],
    is_root: impl Fn(&Process) -> bool,
    follow: impl Fn(&Process) -> bool,
) -> Vec<Process> {
    let (mut found, mut others): (Vec<Process>, Vec<Process>) =
        all.iter().partition(|p| is_root(p));
    let mut next = 0;
    while let Some(&Process { id: parent, .. }) = found.get(next) {
        // The table is not read in one instant, so a parent's pid may have been reused meanwhile.
        let is_child = |p: &mut Process| p.parent == parent.pid && p.id.started >= parent.started;
        found.extend(others.extract_if(.., is_child).filter(&follow));
        next += 1;
    }
    found
}

/// Kills what `pick` chooses from the process table, until two scans in a row find nothing alive.
///
/// One scan can miss a process whose parent ends while the table is being read. A scan that does
/// not even find this process proves nothing, so then it never returns, and nothing is confirmed.
async fn kill_until_dead(
    system: System,
    pick: impl Fn(&[Process]) -> Vec<Process> + Send + Sync + 'static,
) {
    let pick = Arc::new(pick);
    let (mut pause, mut empty_scans) = (FIRST_PAUSE, 0);
    let mut found = Vec::new();
    while empty_scans < 2 {
        let pick = Arc::clone(&pick);
        let scan = off_thread(move || {
            let is_this = |p: &Process| p.id.pid.unsigned_abs() == std::process::id();
            let all = (system.processes)();
            if !all.iter().any(is_this) {
                return (found, false);
            }
            // One that is slow to die may since have lost the parent by which it was picked.
            let mut picked = pick(&all);
            let dying = all.iter().filter(|p| is_among(&found, p) && !is_among(&picked, p));
            picked.extend(dying.copied().collect::<Vec<_>>());
            picked.retain(|p| !is_this(p));
            picked.iter().filter(|p| !p.zombie).for_each(|p| (system.kill)(p.id));
            (picked, true)
        });
        let is_listed;
        (found, is_listed) = scan.await;
        if is_listed && found.iter().all(|p| p.zombie && pause >= REAPING_PAUSE) {
            empty_scans += 1;
        } else {
            empty_scans = 0;
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

#[cfg(test)]
mod tests;
