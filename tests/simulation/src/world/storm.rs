//! The first part of a history: clients, agents and faults, all at once.

use std::time::Duration;

use downbeat_domain::{Task, Timestamp};
use downbeat_ports::WriteJob;

use super::World;
use crate::audit::Checked;
use crate::clients::Command;

enum Actor {
    Host,
    Agent,
    Client,
    Time,
}

impl World<'_> {
    pub(super) fn storm(&mut self) -> Checked {
        let roots = self.dice.within(1..=3);
        let (agents, clients) = (self.dice.within(4..=20), self.dice.within(2..=10));
        for _ in 0..self.dice.within(100..=1500) {
            if self.process.is_none() && self.dice.chance(300) {
                self.boot();
            }
            self.run_host()?;
            let ready = self.ready_errands();
            let is_busy = u32::from(!ready.is_empty());
            let actors = [
                (100 * is_busy, Actor::Host),
                (agents, Actor::Agent),
                (clients * u32::from(self.is_up()), Actor::Client),
                (2 * (1 - is_busy), Actor::Time),
            ];
            match self.dice.weighted(actors).expect("there are weights") {
                Actor::Host => {
                    let errand = self.dice.pick(ready).expect("one is ready");
                    self.serve(errand)?;
                }
                Actor::Agent => self.move_agent(),
                Actor::Client => self.move_client(roots),
                Actor::Time => self.set_time(self.next_timer().unwrap_or(self.now)),
            }
            self.strike()?;
        }
        Ok(())
    }

    fn move_agent(&mut self) {
        let Some(keeper) = self.dice.pick(self.agents.living()) else { return };
        let (id, before) = (keeper.id.clone(), keeper.last_report());
        keeper.make_move(self.now, &mut self.dice);
        if let Some(made) = keeper.spool.last().filter(|made| made.number > before).cloned() {
            self.narrate(format_args!("runtime {id} reports {made:?}"));
        }
    }

    fn move_client(&mut self, roots: u32) {
        let sent = self.audit.sent();
        let command = if !self.to_retry.is_empty() && self.dice.chance(400) {
            Some(self.to_retry.remove(0))
        } else if self.dice.chance(120) {
            // An impatient client repeats itself, whatever it was told.
            self.dice.pick(sent.iter().rev().take(6)).cloned()
        } else {
            Command::invent(&self.audit.record, roots, sent.len(), &mut self.dice)
        };
        command.into_iter().for_each(|command| self.send(command));
    }

    /// The faults that need no call to strike.
    fn strike(&mut self) -> Checked {
        let tick = Duration::from_millis(self.dice.within(0..=2).into());
        self.set_time(self.now + tick);
        if self.dice.chance(self.weather.clock) {
            self.jump_clock();
        }
        if self.dice.chance(self.weather.death)
            && let Some(keeper) = self.dice.pick(self.agents.living())
        {
            let (id, is_reported) = (keeper.id.clone(), self.dice.chance(500));
            if is_reported {
                keeper.exit(self.now)
            } else {
                keeper.die()
            }
            self.note(if is_reported { "fault: an agent dies" } else { "fault: a keeper dies" });
            self.narrate(format_args!("  it is {id}"));
        }
        if self.dice.chance(self.weather.freeze)
            && let Some(keeper) = self.dice.pick(self.agents.living())
        {
            keeper.is_frozen = !keeper.is_frozen;
            self.note("fault: a keeper hangs or wakes");
        }
        if self.dice.chance(self.weather.rot)
            && let Some(mut rotten) = self.dice.pick(self.audit.record.open_operations()).cloned()
        {
            self.note("fault: an operation's row rots");
            self.narrate(format_args!("  it is {}", rotten.id));
            rotten.task = Task::Unreadable("rot".to_owned());
            let job: WriteJob = Box::new(move |rows| Ok(Box::new(rows.put_operation(&rotten)?)));
            self.commit(&job, u32::MAX)?.expect("the row is written");
        }
        Ok(())
    }

    fn jump_clock(&mut self) {
        let distance = i64::from(self.dice.within(1..=40_000));
        let jump = self.dice.weighted([(6, distance), (1, 30 * distance), (2, -distance / 8)]);
        let jump = jump.expect("there are weights");
        self.set_time(Timestamp::from_millis(self.now.millis() + jump));
        self.note(if jump > 0 {
            "fault: the clock jumps ahead"
        } else {
            "fault: the clock goes back"
        });
    }
}
