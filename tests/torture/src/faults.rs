//! What goes wrong, and when.

use std::fmt;
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use rustix::process::Signal;

use crate::load::{Load, within};
use crate::pick;
use crate::rig::process::{self, Process, Role};
use crate::tally::Tally;

/// The faults of one round. The milder they are, the more the checks can demand.
#[derive(Clone, Copy, PartialEq)]
pub enum FaultSet {
    Hosts,
    Processes,
    Disks,
}

#[derive(Clone, Copy)]
enum Fault {
    Kill(Role),
    /// Every process of a node at once, as in a reboot.
    Crash,
    /// A process is slow, which must not be taken for dead.
    Freeze(Role),
    /// The shared database is killed, and recovers.
    DatabaseCrash,
    FullDisk,
    FailingWrites(Role),
}

impl FaultSet {
    pub fn of(seed: u64) -> Self {
        [Self::Hosts, Self::Processes, Self::Disks][(seed % 3) as usize]
    }

    /// Each with its weight.
    fn faults(self) -> &'static [(usize, Fault)] {
        use {Fault::*, Role::*};
        match self {
            Self::Hosts => &[(8, Kill(Daemon)), (2, Kill(Client)), (1, Freeze(Keeper))],
            Self::Processes => &[
                (6, Kill(Daemon)),
                (5, Kill(Keeper)),
                (4, Kill(Agent)),
                (2, Kill(Guard)),
                (2, Kill(Client)),
                (1, Crash),
                (1, Freeze(Daemon)),
            ],
            Self::Disks => &[
                (6, Kill(Daemon)),
                (2, Kill(Keeper)),
                (2, Kill(Agent)),
                (1, Kill(Client)),
                (3, FullDisk),
                (2, FailingWrites(Daemon)),
                (1, FailingWrites(Keeper)),
            ],
        }
    }
}

impl fmt::Display for FaultSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hosts => "sparing the agents",
            Self::Processes => "sparing no process",
            Self::Disks => "with failing disks",
        })
    }
}

/// Injects faults until `kills` processes have died, and leaves no lasting one behind.
pub fn inject(load: &Load, fault_set: FaultSet, kills: u64, rng: Rng) -> Result<Tally> {
    let of_database = load.rig.database.as_ref().map(|_| &(2, Fault::DatabaseCrash));
    let weighted = fault_set.faults().iter().chain(of_database);
    let weighted = weighted.flat_map(|&(weight, fault)| [fault].repeat(weight));
    let mut injector = Injector { load, faults: weighted.collect(), rng, tally: Tally::default() };
    while injector.tally.kills() < kills && !load.is_over.load(Ordering::Relaxed) {
        injector.wait_for_progress()?;
        let fault = *pick(&mut injector.rng, &injector.faults);
        injector.inject_one(fault)?;
    }
    Ok(injector.tally)
}

struct Injector<'a> {
    load: &'a Load<'a>,
    faults: Vec<Fault>,
    rng: Rng,
    tally: Tally,
}

impl Injector<'_> {
    /// Mostly waits for some work to be done, so that a slow machine gets as far as a fast one.
    /// At times it does not, so that a fault also hits the recovery from the last.
    fn wait_for_progress(&mut self) -> Result<()> {
        let progress = || self.load.progress.load(Ordering::Relaxed);
        if self.rng.u8(..4) > 0 {
            let goal = progress() + self.rng.u64(1..80);
            within(Duration::from_secs(3), || Ok(progress() >= goal))?;
        }
        self.pause(100);
        Ok(())
    }

    fn inject_one(&mut self, fault: Fault) -> Result<()> {
        let node = pick(&mut self.rng, &self.load.rig.nodes);
        match fault {
            Fault::Kill(role) => {
                if self.any(role).is_some_and(|victim| victim.signal(Signal::KILL)) {
                    self.tally.add_kill(role);
                }
            }
            Fault::Crash => {
                node.crash();
                self.tally.add_kill("whole node");
            }
            Fault::Freeze(role) => {
                let Some(victim) = self.any(role) else { return Ok(()) };
                victim.signal(Signal::STOP);
                self.sustain("frozen process")?;
                victim.signal(Signal::CONT);
            }
            Fault::DatabaseCrash => {
                let Some(database) = &self.load.rig.database else { return Ok(()) };
                database.crash();
                self.sustain("database crash")?;
                database.start();
            }
            Fault::FullDisk => {
                node.fill_disk(*pick(&mut self.rng, &[0, 0, 4 << 10, 64 << 10]))?;
                self.sustain("full disk")?;
                node.free_disk()?;
            }
            Fault::FailingWrites(role) => {
                let Some(victim) = self.any(role) else { return Ok(()) };
                let most = *pick(&mut self.rng, &[256, 16 << 10, 4 << 20]);
                let bytes = self.rng.u64(..most);
                if process::limit_file_size(Some(victim.pid), Some(bytes)).is_ok() {
                    self.sustain("failing writes")?;
                }
                // Its children have inherited the limit, and may be passing it on just now.
                for process in (0..3).flat_map(|_| process::all()) {
                    process::limit_file_size(Some(process.pid), None).ok();
                }
            }
        }
        Ok(())
    }

    /// Lets a lasting fault go on for a while, perhaps with a kill in the midst of it.
    fn sustain(&mut self, fault_name: &str) -> Result<()> {
        self.tally.add_fault(fault_name);
        self.pause(1000);
        if let kill @ Fault::Kill(_) = *pick(&mut self.rng, &self.faults) {
            self.inject_one(kill)?;
            self.pause(500);
        }
        Ok(())
    }

    fn any(&mut self, role: Role) -> Option<Process> {
        self.rng.choice(Vec::from_iter(process::all().into_iter().filter(|it| it.role == role)))
    }

    fn pause(&mut self, most_millis: u64) {
        sleep(Duration::from_millis(self.rng.u64(..most_millis)));
    }
}
