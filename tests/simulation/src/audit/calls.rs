//! What the host may do to an agent.

use downbeat_domain::{
    Action, ConversationStart, Interaction, RuntimeId, RuntimeState, Task, TurnRef,
};
use downbeat_ports::PromptCall;

use super::outcomes::is_unknown;
use super::{Audit, Checked, require};
use crate::agents::{Agents, Job, Keeper};
use crate::clients::RACE;
use crate::ports::Call;

impl Audit {
    /// The host has just made `call`.
    pub fn calling(&self, id: &RuntimeId, call: &Call) -> Checked {
        let runtime = self.record.runtimes.get(id);
        require!(NothingLost, runtime.is_some(), "runtime {id} is not stored, yet gets {call:?}");
        let runtime = runtime.expect("it was just checked");
        let key = |turn: &TurnRef| turn.key(&runtime.session.workspace);
        let turn = |turn| self.record.turns.get(&key(turn));
        let is_backed = match call {
            Call::Prompt(call) => turn(&call.turn).is_some_and(|turn| turn.dispatched),
            Call::Answer(call) => {
                match self
                    .record
                    .interactions
                    .get(&Interaction::id_for(&key(&call.turn), &call.request))
                {
                    Some(asked) => asked.answer.as_ref() == Some(&call.answer),
                    // The rules rejected the question.
                    None => call.answer.action == Some(Action::Deny),
                }
            }
            Call::Steer(call) => {
                let key = (runtime.session.workspace.clone(), call.operation.clone());
                self.record.operations.get(&key).is_some_and(|stored| match &stored.task {
                    Task::Steer(task) => task.dispatched.as_ref() == Some(id),
                    other => matches!(other, Task::Unreadable(_)),
                })
            }
            Call::Cancel(turns) => {
                turns.iter().all(|it| match turn(it) {
                    Some(turn) => !turn.cancels.is_empty(),
                    // The rules refused work that the agent began by itself.
                    None => it.turn.as_str().starts_with("own:"),
                })
            }
            Call::Stop => runtime.state >= RuntimeState::Retiring,
            Call::Release => runtime.state == RuntimeState::Ended,
            &Call::Acknowledge(number) => number <= runtime.applied,
            _ => true,
        };
        require!(NothingLost, is_backed, "nothing stored backs {call:?} to {runtime:?}");
        Ok(())
    }

    /// `call` is about to have its effect.
    pub fn arriving(&mut self, id: &RuntimeId, call: &Call, agents: &Agents) -> Checked {
        let is_revived = matches!(call, Call::Start(_)) && self.released.contains(id);
        require!(NothingTwice, !is_revived, "runtime {id} is started after its release");
        self.released.extend(matches!(call, Call::Release).then(|| id.clone()));

        if let (Call::Start(launch), None) = (call, agents.keeper(id))
            && let ConversationStart::Resume(context) = &launch.context
        {
            let was_left = agents.keepers.iter().any(|keeper| keeper.cleared.contains(context));
            require!(NothingLost, !was_left, "{launch:?} resumes a conversation that was cleared");
        }

        let Some(keeper) = agents.keeper(id) else { return Ok(()) };
        match call {
            Call::Prompt(call) if keeper.would_take(call) => self.check_taken(keeper, call, agents),
            Call::Answer(call) => {
                let mut receipts = call.answer.withheld.iter().map(|withheld| &withheld.receipt);
                let is_held = receipts.all(|receipt| keeper.receipts.contains(receipt));
                let has_asked = keeper.jobs.iter().any(|job| job.is(&call.turn));
                require!(NothingLost, is_held || !has_asked, "the secret of {call:?} never came");
                Ok(())
            }
            Call::Stop | Call::Release => {
                let is_wanted = |job: &&Job| {
                    let turn = self.record.turn_of(job);
                    turn.is_some_and(|turn| turn.cancels.is_empty() && !is_unknown(turn))
                };
                let roots = keeper.jobs.iter().filter(|job| job.parent.is_none());
                let victim = roots.filter(|job| job.is_running()).find(is_wanted);
                require!(NothingLost, victim.is_none(), "nobody asked to kill {victim:?}");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_taken(&self, keeper: &Keeper, call: &PromptCall, agents: &Agents) -> Checked {
        let turn = &self.record.turns[&call.turn.key(&keeper.session.workspace)];
        let text = Some(&call.content.text);
        // Every prompt has a text of its own, but for those of plan decisions and resumed budgets.
        let is_unique = !self.record.prompts[&turn.key()].request.as_str().starts_with("plan-")
            && !call.content.text.ends_with("Carry on with the task.");
        let is_unique = is_unique && !call.content.text.starts_with(RACE);
        let earlier = agents
            .jobs()
            .find(|job| job.turn == turn.key() || (is_unique && job.prompt.as_ref() == text));
        require!(NothingTwice, earlier.is_none(), "{call:?} repeats {earlier:?}");

        let is_expected = !turn.has_ended() || is_unknown(turn);
        require!(NoFalseOutcome, is_expected, "an agent takes up {turn:?}");
        let mut same_session = agents.keepers.iter().filter(|it| it.session == keeper.session);
        let busy = same_session.find_map(own_work);
        require!(EndsAreFinal, busy.is_none(), "{call:?} comes while an agent works on {busy:?}");
        self.check_hand_off(keeper, call, agents)?;
        self.check_sandbox(keeper, call)?;
        self.check_options(keeper, call, agents)
    }
}

/// The prompt that an agent is working on.
fn own_work(keeper: &Keeper) -> Option<&Job> {
    keeper.jobs.iter().find(|job| job.prompt.is_some() && job.is_running())
}
