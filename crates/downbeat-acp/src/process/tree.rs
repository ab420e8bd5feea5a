//! Finds and kills the processes under one agent.
//!
//! # Invariant: only a process that is certainly ours is signaled
//!
//! It descends from a process that we started, known by pid, start time and boot, or it carries
//! this tree's random mark in its environment. A bare pid is never trusted.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::os::{self, Process, ProcessId};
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
        if self.boot != os::boot() {
            return;
        }
        let (guard, mark) = (self.guard, format!("{MARK_VARIABLE}={}", self.mark));
        // The guard goes last: while it lives, orphans stay under it.
        kill_until_dead(move |all| {
            let known = |id| Some(id) == self.guard || Some(id) == self.agent;
            let is_root = |p: &Process| known(p.id) || os::environment(p.id.pid).contains(&mark);
            with_descendants(all, is_root, |_| true)
                .into_iter()
                .filter(|p| Some(p.id) != guard)
                .collect()
        })
        .await;
        kill_until_dead(move |all| all.iter().filter(|p| Some(p.id) == guard).copied().collect())
            .await;
    }

    /// Kills what started under the guard since `since`, and returns once all of that is dead.
    ///
    /// The agent stays, and so do the programs whose commands are `spared`, with their children.
    pub async fn kill_since(self, since: SpawnTime, spared: Vec<Vec<String>>) {
        kill_until_dead(move |all| {
            let is_spared = |p: &Process| {
                let line = os::command_line(p.id.pid);
                spared.iter().any(|command| !command.is_empty() && line.ends_with(command))
            };
            let mut found = with_descendants(all, |p| Some(p.id) == self.guard, |p| !is_spared(p));
            found.retain(|p| {
                since.is_before(p.id) && ![self.guard, self.agent].contains(&Some(p.id))
            });
            found
        })
        .await;
    }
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
/// One scan can miss a process whose parent ends while the table is being read.
async fn kill_until_dead(pick: impl Fn(&[Process]) -> Vec<Process> + Send + Sync + 'static) {
    let pick = Arc::new(pick);
    let (mut pause, mut empty_scans) = (FIRST_PAUSE, 0);
    while empty_scans < 2 {
        let pick = Arc::clone(&pick);
        let found = off_thread(move || {
            let mut found = pick(&os::processes());
            found.retain(|p| p.id.pid.unsigned_abs() != std::process::id());
            found.iter().filter(|p| !p.zombie).for_each(|p| os::kill(p.id));
            found
        });
        if found.await.iter().all(|p| p.zombie && pause >= REAPING_PAUSE) {
            empty_scans += 1;
        } else {
            empty_scans = 0;
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pid_with_another_start_time_or_from_another_boot_is_left_alone() {
        let mut unrelated = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let id = os::process(unrelated.id() as i32).unwrap().id;
        let tree = |agent| Tree { agent: Some(agent), ..Tree::marked("no process has this") };

        tree(ProcessId { started: id.started - 1, ..id }).kill().await;
        Tree { boot: "an earlier one".into(), ..tree(id) }.kill().await;
        assert_eq!(unrelated.try_wait().unwrap(), None);

        tree(id).kill().await;
        assert!(!unrelated.wait().unwrap().success());
    }
}
