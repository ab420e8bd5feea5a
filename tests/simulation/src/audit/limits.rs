//! What must hold at a usage limit.

use downbeat_domain::{OnLimit, Turn};
use downbeat_ports::PromptCall;

use super::{Audit, Checked, require};
use crate::agents::{Agents, Keeper};

impl Audit {
    /// `turn` is about to be opened. If its goal waits at a limit, the reset must have come.
    pub(super) fn check_wait(&self, turn: &Turn, agents: &Agents) -> Checked {
        let record = &self.record;
        let has_prompt = |turn: &Turn| record.prompts.contains_key(&turn.key());
        let goal = record.sessions[&turn.key().session].active_goal();
        // Whoever resumes a goal may cut its wait short.
        let goal = goal.filter(|it| it.spec.on_limit == OnLimit::Wait && it.resumes == 0);
        let Some(goal) = goal.filter(|_| has_prompt(turn)) else { return Ok(()) };

        let is_a_round = |it: &&Turn| {
            it.key().session == turn.key().session && it.goal.as_ref() == Some(&goal.id)
        };
        let rounds = record.turns.values().filter(is_a_round).filter(|it| has_prompt(it));
        // The record may have missed the limit, if the turn was canceled or its keeper was lost.
        let is_on_record = |it: &&Turn| {
            let error = it.result().and_then(|result| result.error.as_ref());
            it.cancels.is_empty() && error.is_some_and(|error| error.usage_limit.is_some())
        };
        let resets = rounds.filter(is_on_record).filter_map(|it| agents.job(&it.key())?.resets_at);
        let Some(reset) = resets.max() else { return Ok(()) };
        // The clock may have gone back since.
        let latest = self.log.events.iter().map(|event| event.at).max();
        require!(
            LimitsAreKept,
            latest >= Some(reset),
            "{turn:?} starts before the reset at {reset}"
        );
        Ok(())
    }

    /// `keeper` is about to take `call`. It must be the session's agent, in a conversation of its
    /// own, and be given the transcript if it has just taken over.
    pub(super) fn check_hand_off(
        &self,
        keeper: &Keeper,
        call: &PromptCall,
        agents: &Agents,
    ) -> Checked {
        let agent = &self.record.sessions[&keeper.session].agent.name;
        let turn = &self.record.turns[&call.turn.key(&keeper.session.workspace)];
        // A prompt that was given up as lost may still arrive.
        if turn.has_ended() {
            return Ok(());
        }
        require!(LimitsAreKept, &keeper.agent == agent, "{call:?} goes to {}", keeper.agent);
        let mut others = agents.keepers.iter().filter(|other| &other.agent != agent);
        let is_borrowed = others.any(|other| other.info.context == keeper.info.context);
        require!(LimitsAreKept, !is_borrowed, "{call:?} goes to another agent's conversation");

        let session = &self.record.sessions[&keeper.session];
        let dispatched = self.record.turns.values().filter(|it| it.dispatched);
        let own = Vec::from_iter(dispatched.filter(|it| it.key().session == keeper.session));
        let by_this_agent = own.iter().filter(|it| session.agent_of(it) == agent).count();
        let has_history = own.iter().any(|it| it.key() != turn.key() && !it.files.rewound);
        let takes_over = by_this_agent == 1 && has_history && !call.content.text.starts_with('/');
        let is_told = call.preamble.as_ref().is_some_and(|it| it.contains("<transcript>"));
        require!(LimitsAreKept, !takes_over || is_told, "{call:?} takes over with no transcript");
        Ok(())
    }
}
