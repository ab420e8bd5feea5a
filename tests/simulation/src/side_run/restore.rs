//! What a backup had yet to do may have been done since, so after a restore none of it starts.

use downbeat_domain::{PromptState, ReadRows, Turn};
use downbeat_host::HostBuilder;

use super::{Mishap, Moment, Seen, SideRun};
use crate::agents::Agents;
use crate::audit::{Checked, is_unknown, require};

impl Moment<'_> {
    /// Takes the store for a backup, and starts a host on it once every agent has been ended.
    pub fn restore(&self) -> Checked<Seen> {
        let mut run =
            SideRun::start(self, Mishap::Restore, Agents::default(), HostBuilder::restored)?;
        let seen = run.store.read_now(|rows| self.check_paused(rows))?;
        run.next_event()?;
        run.store.read_now(|rows| self.check_at_rest(rows))?;
        Ok(seen)
    }

    fn check_paused(&self, rows: &dyn ReadRows) -> Checked<Seen> {
        let mut seen = Seen::new();
        for (key, _) in self.record.prompts.iter().filter(|(_, it)| it.is_waiting()) {
            let prompt = rows.prompt(key).unwrap().expect("no prompt is deleted");
            // A child's queue goes with the turn above it.
            let may_go = self.record.sessions[&key.session].lineage.is_some();
            let is_paused = prompt.state == PromptState::Paused;
            let is_dropped = may_go && prompt.state == PromptState::Removed;
            require!(NothingTwice, is_paused || is_dropped, "a restore leaves {prompt:?}");
            seen.extend(is_paused.then_some("restore: a queue is paused"));
        }
        for (key, _) in self.record.sessions.iter().filter(|(_, it)| it.active_goal().is_some()) {
            let session = rows.session(key).unwrap().expect("no session is deleted");
            let goal = session.active_goal();
            require!(NothingTwice, goal.is_none(), "a restore leaves {goal:?}");
            seen.extend(session.paused_goal().map(|_| "restore: a goal is paused"));
        }
        for (key, _) in self.record.schedules.iter().filter(|(_, it)| it.due().is_some()) {
            let schedule = rows.schedule(key).unwrap().expect("no schedule is deleted");
            require!(NothingTwice, schedule.due().is_none(), "a restore leaves {schedule:?}");
            seen.push("restore: a schedule is paused");
        }
        Ok(seen)
    }

    fn check_at_rest(&self, rows: &dyn ReadRows) -> Checked {
        for (key, before) in &self.record.sessions {
            let session = rows.session(key).unwrap().expect("no session is deleted");
            require!(NothingStuck, session.active_turn.is_none(), "a restore leaves {session:?}");
            let is_same = session.last_turn == before.last_turn;
            require!(NothingTwice, is_same, "after a restore, a turn began in {session:?}");
        }
        // Even one that the backup has as unsent may have run since.
        for key in self.record.open_turns().filter(|it| !it.has_ended()).map(Turn::key) {
            let turn = rows.turn(&key).unwrap().expect("no turn is deleted");
            require!(NoFalseOutcome, is_unknown(&turn), "a restore claims to know of {turn:?}");
        }
        Ok(())
    }
}
