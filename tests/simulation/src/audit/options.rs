//! What an agent must have been set to, and told, when it takes a prompt.

use downbeat_domain::{AgentOption, OptionValues, Prompt};
use downbeat_ports::PromptCall;

use super::{Audit, Checked, require};
use crate::agents::{Agents, Keeper};

impl Audit {
    /// `keeper` is about to take `call` as a new prompt.
    pub(super) fn check_options(
        &self,
        keeper: &Keeper,
        call: &PromptCall,
        agents: &Agents,
    ) -> Checked {
        let is_prose = call.content.text.starts_with('/') && call.preamble.is_some();
        require!(NothingLost, !is_prose, "a preamble turns the command {call:?} into prose");

        let prompt = &self.record.prompts[&call.turn.key(&keeper.session.workspace)];
        let effort = keeper.effort.as_ref();
        let fits = match effort_in(&prompt.options) {
            Some(asked) => effort == Some(asked),
            None => self.may_have_kept(keeper, effort, agents),
        };
        require!(NothingLost, fits, "{call:?} goes to an agent whose effort is {effort:?}");
        Ok(())
    }

    /// Whether `effort` is what the session's last job ended with. A prompt that was dispatched
    /// and never arrived may have set it too.
    fn may_have_kept(&self, keeper: &Keeper, effort: Option<&String>, agents: &Agents) -> bool {
        // An agent that takes over keeps none of the options of the one before.
        let same_agent = agents.keepers.iter().filter(|it| it.agent == keeper.agent);
        let last_job =
            same_agent.flat_map(|it| &it.jobs).rfind(|job| job.turn.session == keeper.session);
        let is_lost = |prompt: &&Prompt| {
            let key = prompt.key();
            key.session == keeper.session
                && self.record.turns.get(&key).is_some_and(|turn| turn.dispatched)
                && agents.job(&key).is_none()
        };
        let mut lost = self.record.prompts.values().filter(is_lost);
        // With nothing kept, the agent may be set as it likes, or as a fork's source was.
        last_job.and_then(|job| job.effort.as_ref()).is_none_or(|kept| effort == Some(kept))
            || lost.any(|prompt| effort.is_some() && effort_in(&prompt.options) == effort)
    }
}

fn effort_in(options: &OptionValues) -> Option<&String> {
    options.get(AgentOption::EFFORT)
}
