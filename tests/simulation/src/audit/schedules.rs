//! No slot runs twice, and no prompt is released behind a predecessor that has not succeeded.

use downbeat_domain::{Outcome, Prompt, ScheduleRecord, SessionKey, TurnOrigin};
use serde_json::{Value, json};

use super::{Audit, Checked, require};

/// The slot of `schedule` whose prompt is being submitted, or `null`.
pub fn starting(schedule: &ScheduleRecord) -> Value {
    json!(schedule)["starting"].take()
}

impl Audit {
    pub(super) fn check_schedule(&mut self, schedule: &ScheduleRecord) -> Checked {
        let Some(before) = self.record.schedules.get(&schedule.key) else { return Ok(()) };
        let moves_on = schedule.due().is_none() || schedule.due() >= before.due();
        require!(NothingTwice, moves_on, "{before:?} went back to {schedule:?}");
        match (starting(before).is_null(), starting(schedule).is_null()) {
            (true, false) => self.slots_taken += 1,
            (false, true) => self.slots_finished += 1,
            _ => {}
        }
        let prompts = self.scheduled_prompts();
        require!(NothingLost, prompts >= self.slots_finished, "{schedule:?} has no prompt");
        Ok(())
    }

    /// `prompt` is about to be written.
    pub(super) fn check_start_time(&self, prompt: &Prompt) -> Checked {
        let before = self.record.prompts.get(&prompt.key());
        if before.is_none() && prompt.origin == TurnOrigin::Schedule {
            let has_slot = self.scheduled_prompts() < self.slots_taken;
            require!(NothingTwice, has_slot, "{prompt:?} has no slot of its own");
        }

        let after = |prompt: &Prompt| prompt.hold()?.after.clone();
        let Some(predecessor) = before.and_then(after) else { return Ok(()) };
        let is_removed = prompt.state == downbeat_domain::PromptState::Removed;
        if after(prompt).is_some() || is_removed || json!(prompt)["hold"]["broken"].is_object() {
            return Ok(());
        }
        let session = &self.record.sessions[&SessionKey::new(&prompt.workspace, &predecessor)];
        let last = session.last_turn.as_ref().map(|id| &self.record.turns[&session.key().turn(id)]);
        let has_succeeded = match session.goal_view().filter(|goal| goal.current) {
            Some(goal) => goal.status.is_success(),
            None => last.is_some_and(|turn| turn.outcome() == Some(Outcome::Completed)),
        };
        require!(NoFalseOutcome, has_succeeded, "{prompt:?} was released behind {session:?}");
        Ok(())
    }

    fn scheduled_prompts(&self) -> usize {
        self.record.prompts.values().filter(|it| it.origin == TurnOrigin::Schedule).count()
    }
}
