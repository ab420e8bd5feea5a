//! When the power is cut, and what that does to the machine.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rustix::process::Signal;

use super::inspect::Inspector;
use crate::history::Reply;
use crate::load::{Load, POLL_INTERVAL, within};
use crate::rig::disk::{self, Disk};
use crate::rig::process::{self, Role};
use crate::tally::Tally;
use crate::{lock, pick};

/// How long to wait for a moment. Only a round that is stuck waits this long.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The extension of files that are never synced, which show that a cut does lose such files.
const CANARY: &str = "canary";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    /// After some events, whatever they are.
    UnderLoad,
    /// While a daemon starts, and recovers from the last cut.
    InRecovery,
    /// Soon after the daemon was killed, so that output is only in spools.
    WithNoDaemon,
    /// While git changes a ref in the user's repository, and holds its locks.
    InsideGit,
    AfterUndo,
    AfterLanding,
}

impl Moment {
    /// Each with its weight.
    const ALL: [(usize, Self); 6] = [
        (7, Self::UnderLoad),
        (2, Self::InRecovery),
        (2, Self::WithNoDaemon),
        (5, Self::InsideGit),
        (2, Self::AfterUndo),
        (2, Self::AfterLanding),
    ];

    fn name(self) -> &'static str {
        match self {
            Self::UnderLoad => "under load",
            Self::InRecovery => "in recovery",
            Self::WithNoDaemon => "with no daemon",
            Self::InsideGit => "inside git",
            Self::AfterUndo => "after an undo",
            Self::AfterLanding => "after a landing",
        }
    }
}

/// Lets a client bring on the next cut, just when something has been acknowledged.
#[derive(Default)]
pub struct Trigger(Mutex<TriggerState>);

#[derive(Default, PartialEq)]
enum TriggerState {
    #[default]
    Idle,
    Armed(Moment),
    Pulled,
}

impl Trigger {
    /// If the next cut waits for `moment`, returns only after that cut.
    pub fn reach(&self, moment: Moment) {
        let mut state = lock(&self.0);
        if *state != TriggerState::Armed(moment) {
            return;
        }
        *state = TriggerState::Pulled;
        drop(state);
        while self.is_pulled() {
            sleep(POLL_INTERVAL);
        }
    }

    fn is_pulled(&self) -> bool {
        *lock(&self.0) == TriggerState::Pulled
    }

    fn set(&self, state: TriggerState) {
        *lock(&self.0) = state;
    }
}

/// Cuts the power `cuts` times, and inspects what is left each time. A fault ends the round.
pub fn inject(load: &Load, cuts: u64, only_at: Option<Moment>, rng: Rng) -> Result<Tally> {
    let disk = load.rig.disk.as_ref().context("the rig has no disk")?;
    let mut cutter = Cutter { load, disk, rng, tally: Tally::default(), lost_canaries: 0 };
    let ran = cutter.run(cuts, only_at);
    load.trigger.set(TriggerState::Idle);
    if ran.is_err() || cutter.has_failed() {
        lock(&load.history).was_broken_off = true;
        load.is_over.store(true, Ordering::Relaxed);
    }
    ran.map(|()| cutter.tally)
}

struct Cutter<'a> {
    load: &'a Load<'a>,
    disk: &'a Disk,
    rng: Rng,
    tally: Tally,
    lost_canaries: u64,
}

impl Cutter<'_> {
    fn run(&mut self, cuts: u64, only_at: Option<Moment>) -> Result<()> {
        let moments = Moment::ALL.map(|(weight, moment)| [moment].repeat(weight)).concat();
        let mut inspector = Inspector::new(self.load);
        let mut booted = SystemTime::now();
        for cut in 0..cuts {
            let moment = only_at.unwrap_or_else(|| *pick(&mut self.rng, &moments));
            fs::write(self.canary(cut), CANARY)?;
            if cut > 0 && moment != Moment::InRecovery {
                inspector.inspect_daemon()?;
            }
            self.wait_for(moment)?;
            if self.has_failed() {
                return Ok(());
            }

            let _off = self.load.rig.nodes[0].switch_off();
            self.kill_everything(moment)?;
            if only_at.is_none() && self.rng.bool() {
                self.write_back_some(booted)?;
            }
            self.reboot(cut)?;
            booted = SystemTime::now();
            self.tally.add_cut(moment.name());
            inspector.inspect_disk()?;
            self.load.trigger.set(TriggerState::Idle);
        }
        // The kernel may flush of its own accord, so one canary can survive.
        ensure!(2 * self.lost_canaries > cuts, "the cuts do not discard what was not synced");
        inspector.inspect_all_snapshots_again();
        inspector.inspect_daemon()
    }

    fn has_failed(&self) -> bool {
        let history = lock(&self.load.history);
        let is_unexpected = |reply: &Reply| matches!(reply, Reply::Unexpected(_));
        !history.losses.is_empty()
            || !history.overdue.is_empty()
            || history.replies.iter().any(is_unexpected)
    }

    fn wait_for(&mut self, moment: Moment) -> Result<()> {
        let load = self.load;
        match moment {
            Moment::UnderLoad | Moment::WithNoDaemon => {
                let progress = || load.progress.load(Ordering::Relaxed);
                let goal = progress() + self.rng.u64(1..80);
                self.wait_until(moment, || progress() >= goal)?;
                self.pause(50);
            }
            Moment::InRecovery => self.pause(400),
            Moment::InsideGit => {
                let (hook, reached) = (load.rig.git_hook(), load.rig.folder().join("in-git"));
                // A landing calls it some forty times, and the pid picks one of those.
                let script = format!(
                    "#!/bin/sh\n[ $(($$ % 13)) = 0 ] || exit 0\n: > {reached:?}\nexec sleep 1d\n"
                );
                let draft = hook.with_extension("new");
                fs::write(&draft, script)?;
                fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
                fs::rename(draft, hook)?;
                self.wait_until(moment, || fs::remove_file(&reached).is_ok())?;
            }
            Moment::AfterUndo | Moment::AfterLanding => {
                load.trigger.set(TriggerState::Armed(moment));
                self.wait_until(moment, || load.trigger.is_pulled())?;
            }
        }
        Ok(())
    }

    fn wait_until(&self, moment: Moment, holds: impl Fn() -> bool) -> Result<()> {
        if !within(TIMEOUT, || Ok(self.has_failed() || holds()))? {
            lock(&self.load.history).overdue.push(format!("a moment {}", moment.name()));
        }
        Ok(())
    }

    fn kill_everything(&mut self, moment: Moment) -> Result<()> {
        if moment == Moment::WithNoDaemon {
            // A client may be about to start another.
            let hosts = process::all().into_iter();
            for host in hosts.filter(|it| matches!(it.role, Role::Daemon | Role::Client)) {
                host.signal(Signal::KILL);
            }
            self.pause(300);
        }
        process::kill_all_others()?;
        if moment == Moment::InsideGit {
            fs::remove_file(self.load.rig.git_hook())?;
        }
        Ok(())
    }

    /// The kernel may write any file back at any time, so a cut can keep some and lose others.
    fn write_back_some(&mut self, since: SystemTime) -> Result<()> {
        self.tally.add_fault("partial write-back");
        for path in disk::walk(self.disk.top())? {
            let is_canary = path.extension().is_some_and(|extension| extension == CANARY);
            if !is_canary && path.metadata()?.modified()? >= since && self.rng.bool() {
                disk::sync(&path)?;
            }
        }
        Ok(())
    }

    fn reboot(&mut self, cut: u64) -> Result<()> {
        self.disk.lose_power()?;
        let canary = fs::read_to_string(self.canary(cut)).unwrap_or_default();
        self.lost_canaries += u64::from(canary != CANARY);
        // The kernel does not really restart, so git's locks are dated to before its start.
        for path in self.load.rig.git_locks()? {
            File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(())
    }

    /// A new one for each cut, since btrfs saves a file that is written over without being asked.
    fn canary(&self, cut: u64) -> PathBuf {
        self.disk.top().join(format!("{cut}.{CANARY}"))
    }

    fn pause(&mut self, most_millis: u64) {
        sleep(Duration::from_millis(self.rng.u64(..most_millis)));
    }
}
