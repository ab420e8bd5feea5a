//! The checks at the end of a history, when everything has settled.

use std::collections::BTreeMap;

use downbeat_domain::{EventBody, InteractionStatus, TurnKey};

use super::outcomes::is_unknown;
use super::{Audit, Checked, require};
use crate::agents::Agents;

impl Audit {
    pub fn check_final_state(&self, agents: &Agents, had_faults: bool) -> Checked {
        self.check_final_files()?;
        self.check_races_are_decided()?;
        let record = &self.record;
        let mut outputs = BTreeMap::<TurnKey, String>::new();
        for event in &self.log.events {
            if let (EventBody::Text(chunk), Some(turn)) = (&event.body, &event.turn) {
                outputs.entry(event.session_key().turn(turn)).or_default().push_str(&chunk.text);
            }
        }
        // Work that the rules refused has no turn.
        for job in agents.jobs() {
            let Some(turn) = record.turn_of(job) else { continue };
            let stored = outputs.get(&turn.key()).map_or("", String::as_str);
            require!(
                NothingTwice,
                stored.len() <= job.output.len(),
                "{stored:?} is kept of {job:?}"
            );
            require!(NothingLost, stored == job.output, "{stored:?} is kept of {job:?}");
        }

        let pending =
            record.interactions.values().find(|it| it.status == InteractionStatus::Pending);
        require!(NothingStuck, pending.is_none(), "{pending:?} outlives its turn");
        let going = record.collaborations.values().find(|made| !made.status.is_final());
        require!(NothingStuck, going.is_none(), "{going:?} outlives its turn");

        let goal = record.sessions.values().find_map(|session| session.active_goal());
        require!(NothingStuck, goal.is_none(), "{goal:?} has neither ended nor paused");

        let plans = record.operations.values().filter(|it| {
            it.implementing_turn().is_some_and(|turn| record.prompts.contains_key(&turn))
        });
        let mut planned: Vec<_> = plans.map(|plan| &plan.subject.turn).collect();
        planned.sort();
        let twice = planned.windows(2).find(|pair| pair[0] == pair[1]);
        require!(NothingTwice, twice.is_none(), "the plan of {twice:?} has two prompts");

        // An unknown outcome passes every other check, so with no faults it must not occur.
        // A sub-agent cannot be killed alone, so a slow stop may leave its outcome unknown.
        let unknown = record
            .prompts
            .keys()
            .filter_map(|key| record.turns.get(key))
            .find(|turn| is_unknown(turn));
        require!(NoFalseOutcome, had_faults || unknown.is_none(), "no fault explains {unknown:?}");
        self.check_talk_at_rest(agents, had_faults)
    }
}
