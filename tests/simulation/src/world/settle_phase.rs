//! The second part of a history: no new fault comes, and everything must settle.

use std::time::Duration;

use downbeat_domain::{
    Action, ClientRequestId, Interaction, InteractionStatus, Operation, OperationKind,
    OperationState, Prompt, PromptState, Session, SessionKey, Timestamp, Tx,
};
use downbeat_ports::WriteJob;

use super::World;
use crate::audit::{Checked, is_unknown, require, starting};
use crate::clients::Command;

/// Far more than any history needs, so that only an endless one meets these.
const MAX_STEPS: u32 = 100_000;
const MAX_TIME: Duration = Duration::from_secs(12 * 3600);
/// Enough for the last stall, a lease and a backoff to run out.
const RECOVERY_TIME: Duration = Duration::from_secs(150);

/// Describes some work that is still open, if there is any.
type DescribeOpenWork = fn(&World<'_>) -> Option<String>;

impl World<'_> {
    pub(super) fn run_settle_phase(&mut self) -> Checked {
        self.trace("the faults stop, but hung keepers stay hung");
        let since = self.latest;
        self.run_until_idle(since, |_| false, |world| world.open_operation())?;

        self.trace("keepers wake, agents finish and clients help them");
        self.agents.living().for_each(|keeper| keeper.is_frozen = false);
        self.run_until_idle(since, Self::advance_open_work, |world| world.open_work())?;

        self.trace("every session is closed");
        let roots = self.audit.record.sessions.values().filter(|it| it.lineage.is_none());
        let closes: Vec<_> = roots.map(|root| Command::Close(root.key())).collect();
        closes.into_iter().for_each(|close| self.send(close));
        self.run_until_idle(
            since,
            |_| false,
            |world| world.open_work().or_else(|| world.leftover()),
        )
    }

    /// Serves the host, lets others `act`, and only if neither can move lets time pass.
    fn run_until_idle(
        &mut self,
        since: Timestamp,
        act: fn(&mut Self) -> bool,
        describe_open_work: DescribeOpenWork,
    ) -> Checked {
        let deadline = self.now + MAX_TIME;
        for _ in 0..MAX_STEPS {
            if self.process.is_none() {
                self.boot();
            }
            self.run_host()?;
            self.remove_schedule()?;
            self.run_host()?;
            let ready = self.ready_calls();
            if let Some(queued) = self.random.pick(ready) {
                self.serve(queued)?;
            } else if self.process.is_some() && !(self.is_up() && act(self)) {
                let Some(open_work) = describe_open_work(self) else { return Ok(()) };
                let next = self.next_timer().filter(|next| *next < deadline);
                require!(NothingStuck, next.is_some(), "nothing is going to end {open_work}");
                self.check_cancels_are_bounded(since)?;
                self.set_time(next.expect("it was just checked"));
            }
        }
        require!(NothingStuck, false, "the host never rests, with {:?}", describe_open_work(self));
        Ok(())
    }

    /// Removes a schedule that is between two slots, since it would never rest.
    fn remove_schedule(&mut self) -> Checked {
        let mut schedules = self.audit.record.schedules.values();
        let Some(schedule) = schedules.find(|it| it.due().is_some() && starting(it).is_null())
        else {
            return Ok(());
        };
        let (key, now) = (schedule.key.clone(), self.now);
        let request = ClientRequestId::labeled("remove", 1);
        let job: WriteJob =
            Box::new(move |rows| Ok(Box::new(Tx::new(rows, now).remove_schedule(&key, &request)?)));
        self.commit(&job, u32::MAX)?.expect("the schedule is there");
        Ok(())
    }

    fn check_cancels_are_bounded(&self, since: Timestamp) -> Checked {
        let timing = self.config.timing;
        for operation in self.audit.record.open_operations() {
            let start = operation.created_at.max(since + RECOVERY_TIME);
            let limit = start + timing.cancel_grace + timing.cancel_limit + timing.call_timeout;
            let is_cancel = operation.subject.kind == OperationKind::CancelTurn;
            require!(NothingStuck, !is_cancel || self.now <= limit, "{operation:?} is overdue");
        }
        Ok(())
    }

    /// Does one thing that an agent or a client must do for work to end. Returns whether it did.
    fn advance_open_work(&mut self) -> bool {
        let now = self.now;
        for keeper in self.agents.living() {
            let Some(job) = keeper.unblocked().last() else { continue };
            keeper.finish(job, now);
            return true;
        }
        let command = self.to_retry.pop().or_else(|| self.needed_command());
        command.map(|command| self.send(command)).is_some()
    }

    fn needed_command(&self) -> Option<Command> {
        let record = &self.audit.record;
        // A landing may wait for an answer, and so may the second worker that has it.
        let is_landing = record.open_operations().any(|it| it.subject.kind == OperationKind::Land);
        let may_wait = |it: &Command| match it {
            Command::Step => is_landing,
            other => matches!(other, Command::Land(..)),
        };
        if !self.in_flight.iter().all(may_wait) || self.open_operation().is_some() {
            return None;
        }
        // An answer whose delivery was given up has to be given again.
        let waiting = self.agents.jobs().filter(|job| job.is_running()).flat_map(|job| {
            let turn = record.turn_of(job).map_or_else(|| job.turn.clone(), |turn| turn.key());
            job.waiting().map(move |question| Interaction::id_for(&turn, &question.request))
        });
        let mut asked = waiting.filter_map(|id| record.interactions.get(&id));
        let can_be_answered = |it: &&Interaction| {
            it.status != InteractionStatus::Superseded && record.turns[&it.turn_key()].is_open()
        };
        if let Some(asked) = asked.find(can_be_answered) {
            let answer = asked.answer.clone().unwrap_or(Action::Approve.into());
            return Some(Command::Answer(asked.id.clone(), answer));
        }
        // Work that would not stop may wait for an answer for ever, with a prompt behind it.
        let given_up = self.agents.jobs().filter(|job| {
            job.is_running()
                && job.waiting().next().is_some()
                && record.turn_of(job).is_some_and(is_unknown)
        });
        let mut owners = given_up.filter_map(|job| record.sessions.get(&job.turn.session));
        if let Some(behind) = owners.find_map(Session::active_turn_key) {
            return Some(Command::Cancel(behind, false));
        }
        let mut followed = record.prompts.values().filter_map(predecessor);
        if let Some((goal, key)) =
            followed.find_map(|key| Some((record.sessions[&key].paused_goal()?, key)))
        {
            return Some(Command::CancelGoal(key, goal.id.clone()));
        }
        let paused = record.prompts.values().find(|prompt| prompt.state == PromptState::Paused)?;
        let session = paused.key().session;
        Some(match record.sessions[&session].paused_goal() {
            Some(goal) => Command::CancelGoal(session, goal.id.clone()),
            None => Command::Resume(session),
        })
    }

    fn open_operation(&self) -> Option<String> {
        // A landing may wait for its agent's turn, and a follower for its predecessor's.
        // A follower's timer is known by its time, since its row may be damaged and not yet read.
        let follows = |it: &Operation| matches!(it.state, OperationState::Prepared { due } if due > self.now + MAX_TIME);
        let mut open = self.audit.record.open_operations().filter(|it| !follows(it));
        if let Some(schedule) = self.audit.record.schedules.values().find(|it| it.due().is_some()) {
            return Some(format!("{schedule:?}"));
        }
        let open =
            open.find(|it| it.subject.kind != OperationKind::Land).map(|it| format!("{it:?}"));
        open.or_else(|| (!self.is_up()).then(|| "start-up".to_owned()))
    }

    fn open_work(&self) -> Option<String> {
        let record = &self.audit.record;
        let reserved = || record.sessions.values().find(|it| !it.reservations.is_empty());
        (self.open_operation())
            .or_else(|| record.open_operations().next().map(|it| format!("{it:?}")))
            .or_else(|| self.in_flight.first().map(|it| format!("{it:?}")))
            .or_else(|| {
                record
                    .open_turns()
                    .max_by_key(|it| record.sessions[&it.key().session].depth())
                    .map(|it| format!("{it:?}"))
            })
            .or_else(|| {
                record.prompts.values().find(|it| it.is_waiting()).map(|it| format!("{it:?}"))
            })
            .or_else(|| reserved().map(|it| format!("{it:?}")))
    }

    fn leftover(&self) -> Option<String> {
        // A keeper that no host has ever prompted, and that none is attached to, ends by itself.
        let keepers = self.agents.keepers.iter().filter(|keeper| !keeper.is_released);
        let stray = keepers
            .filter(|it| it.serial >= self.older_keepers || !it.jobs.is_empty())
            .find(|it| it.is_alive);
        let (runtimes, outbox) =
            self.store.read_now(|rows| (rows.runtimes().unwrap(), rows.outbox(None, 1).unwrap()));
        (stray.map(|keeper| format!("the stray keeper {}", keeper.id)))
            .or_else(|| runtimes.first().map(|it| format!("{it:?}")))
            .or_else(|| outbox.first().map(|it| format!("the pending {it:?}")))
            .or_else(|| self.audit.log.undelivered().map(|it| format!("the wait for event {it}")))
    }
}

/// The session that `prompt` waits for, if it is held for one.
fn predecessor(prompt: &Prompt) -> Option<SessionKey> {
    Some(SessionKey::new(&prompt.workspace, prompt.hold()?.after.as_ref()?))
}
