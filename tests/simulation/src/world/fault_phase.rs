//! The first part of a history: clients, agents and faults, all at once.

use std::time::Duration;

use downbeat_domain::{Task, Timestamp};
use downbeat_ports::WriteJob;

use super::World;
use crate::audit::Checked;
use crate::clients::Command;
use crate::side_run::Moment;

/// The steps after which a restore and a full disk are tried. Each costs a quarter of a history.
const SIDE_RUN_STEPS: [u32; 2] = [250, 1000];

enum Actor {
    Host,
    Agent,
    Client,
    Time,
}

impl World<'_> {
    pub(super) fn run_fault_phase(&mut self) -> Checked {
        let roots = self.random.within(1..=3);
        let (agents, clients) = (self.random.within(4..=20), self.random.within(2..=10));
        for step in 1..=self.random.within(100..=1500) {
            if self.process.is_none() && self.random.chance(300) {
                self.boot();
            }
            self.run_host()?;
            let ready = self.ready_calls();
            let is_busy = u32::from(!ready.is_empty());
            let actors = [
                (100 * is_busy, Actor::Host),
                (agents, Actor::Agent),
                (clients * u32::from(self.is_up()), Actor::Client),
                (2 * (1 - is_busy), Actor::Time),
            ];
            match self.random.weighted(actors).expect("there are weights") {
                Actor::Host => {
                    let queued = self.random.pick(ready).expect("one is ready");
                    self.serve(queued)?;
                }
                Actor::Agent => self.move_agent(),
                Actor::Client => self.move_client(roots),
                Actor::Time => self.set_time(self.next_timer().unwrap_or(self.now)),
            }
            self.inject_background_faults()?;
            if SIDE_RUN_STEPS.contains(&step) {
                self.make_side_runs()?;
            }
        }
        Ok(())
    }

    fn make_side_runs(&mut self) -> Checked {
        let Self { store, agents, audit, config, now, .. } = &*self;
        let moment = Moment { store, agents, record: &audit.record, config, now: *now };
        let seen = [moment.restore()?, moment.fill_disk()?];
        seen.into_iter().flatten().for_each(|what| self.note(what));
        Ok(())
    }

    fn move_agent(&mut self) {
        let Some(keeper) = self.random.pick(self.agents.living()) else { return };
        let (id, before) = (keeper.id.clone(), keeper.last_report());
        // Only a goal does anything about a usage limit.
        let has_goal = self.audit.record.sessions[&keeper.session].active_goal().is_some();
        if self.random.chance(if has_goal { 300 } else { 5 }) {
            keeper.meet_limit(self.now, &mut self.random);
        } else {
            keeper.make_move(self.now, &mut self.random);
        }
        if let Some(made) = keeper.spool.last().filter(|made| made.number > before).cloned() {
            self.trace(format_args!("runtime {id} reports {made:?}"));
        }
    }

    fn move_client(&mut self, roots: u32) {
        let sent = self.audit.sent();
        let command = if !self.to_retry.is_empty() && self.random.chance(400) {
            Some(self.to_retry.remove(0))
        } else if self.random.chance(120) {
            // An impatient client repeats itself, whatever it was told.
            self.random.pick(sent.iter().rev().take(6)).cloned()
        } else {
            Command::random(&self.audit.record, roots, sent.len(), &mut self.random)
        };
        command.into_iter().for_each(|command| self.send(command));
    }

    /// Injects the faults that do not depend on a call.
    fn inject_background_faults(&mut self) -> Checked {
        let tick = Duration::from_millis(self.random.within(0..=2).into());
        self.set_time(self.now + tick);
        if self.random.chance(self.rates.clock) {
            self.jump_clock();
        }
        if self.random.chance(self.rates.death)
            && let Some(keeper) = self.random.pick(self.agents.living())
        {
            let (id, is_reported) = (keeper.id.clone(), self.random.chance(500));
            if is_reported {
                keeper.exit(self.now)
            } else {
                keeper.die()
            }
            self.note(if is_reported { "fault: an agent dies" } else { "fault: a keeper dies" });
            self.trace(format_args!("  it is {id}"));
        }
        if self.random.chance(self.rates.freeze)
            && let Some(keeper) = self.random.pick(self.agents.living())
        {
            keeper.is_frozen = !keeper.is_frozen;
            self.note("fault: a keeper hangs or wakes");
        }
        if self.random.chance(self.rates.corruption)
            && let Some(mut corrupted) =
                self.random.pick(self.audit.record.open_operations()).cloned()
        {
            self.note("fault: an operation's row is corrupted");
            self.trace(format_args!("  it is {}", corrupted.id));
            corrupted.task = Task::Unreadable("corrupted".to_owned());
            let job: WriteJob = Box::new(move |rows| Ok(Box::new(rows.put_operation(&corrupted)?)));
            self.commit(&job, u32::MAX)?.expect("the row is written");
        }
        Ok(())
    }

    fn jump_clock(&mut self) {
        let distance = i64::from(self.random.within(1..=40_000));
        let jump = self.random.weighted([(6, distance), (1, 30 * distance), (2, -distance / 8)]);
        let jump = jump.expect("there are weights");
        self.set_time(Timestamp::from_millis(self.now.millis() + jump));
        self.note(if jump > 0 {
            "fault: the clock jumps ahead"
        } else {
            "fault: the clock goes back"
        });
    }
}
