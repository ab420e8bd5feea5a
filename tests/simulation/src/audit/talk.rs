//! What must hold of steering, of edits to the queue and of secrets.

use downbeat_domain::{
    Answer, EventBody, Operation, OperationResult, SteerDelivery, Steering, Task, TurnKey,
};

use super::{Audit, Change, Checked, require};
use crate::agents::Agents;
use crate::clients::{Command, EDITED, Reply, SECRET, receipt_for};

impl Audit {
    pub(super) fn check_no_secret(changes: &[Change]) -> Checked {
        let has_answer = |it: &&Change| matches!(it, Change::Interaction(_) | Change::Operation(_));
        let leak = changes.iter().filter(has_answer).find(|it| format!("{it:?}").contains(SECRET));
        require!(NoSecretStored, leak.is_none(), "{leak:?} holds a secret");
        Ok(())
    }

    /// Remembers a reply that can be judged only by what the agents get in the end.
    pub(super) fn remember(&mut self, command: &Command, reply: &Reply) {
        match (command, reply) {
            (Command::Steer(session, message), Reply::Steered(steered)) => {
                let turn = session.turn(&steered.turn);
                self.steered.push((message.content.text.clone(), steered.delivery, turn));
            }
            (Command::EditQueued(turn, _), _) => self.edited.push(turn.clone()),
            _ => {}
        }
    }

    pub(super) fn check_talk_at_rest(&self, agents: &Agents, had_faults: bool) -> Checked {
        for (text, delivery, turn) in &self.steered {
            let is_injected = agents.job(turn).is_some_and(|job| job.messages.contains(text));
            let is_true = match delivery {
                SteerDelivery::Injected => is_injected && self.times_logged(text, turn) == 1,
                SteerDelivery::Queued => self.record.prompts.contains_key(turn),
                _ => had_faults,
            };
            require!(NoFalseOutcome, is_true, "{text} was said to be {delivery} in {turn:?}");
        }
        let mut heard: Vec<_> = agents.jobs().flat_map(|job| &job.messages).collect();
        let injected = heard.clone();
        heard.extend(agents.jobs().flat_map(|job| &job.prompt));
        let twice = injected.iter().find(|&text| heard.iter().filter(|&it| it == text).count() > 1);
        require!(NothingTwice, twice.is_none(), "agents got the message {twice:?} twice");

        for job in self.edited.iter().filter_map(|turn| agents.job(turn)) {
            let is_edited = job.prompt.as_ref().is_some_and(|text| text.starts_with(EDITED));
            require!(NothingLost, is_edited, "{job:?} did not get the edit of its prompt");
        }
        Ok(())
    }

    /// Whether the agents bear out how a steering has ended. Any other operation passes.
    pub(super) fn is_steering_true(operation: &Operation, agents: &Agents) -> bool {
        let Task::Steer(task) = &operation.task else { return true };
        let job = agents.job(&operation.subject.turn);
        let is_injected = job.is_some_and(|job| job.messages.contains(&task.text));
        match operation.result() {
            Some(OperationResult::Delivered) => is_injected,
            Some(OperationResult::Superseded) => !is_injected,
            _ => true,
        }
    }

    fn times_logged(&self, text: &str, turn: &TurnKey) -> usize {
        let of_turn = self.log.events.iter().filter(|it| it.turn.as_ref() == Some(&turn.id));
        let is_message = |body: &&EventBody| {
            body.chunk().is_some_and(|it| Steering::is_message(&it.message) && it.text == text)
        };
        of_turn.map(|event| &event.body).filter(is_message).count()
    }
}

/// Whether `stored` is the answer that a client `sent`, which may have held a secret.
pub(super) fn is_same_answer(stored: &Answer, sent: &Answer) -> bool {
    match sent.data.as_ref().and_then(|data| receipt_for(data.as_object()?)) {
        Some(receipt) => stored.withheld.as_ref().is_some_and(|it| it.receipt == receipt),
        None => stored == sent,
    }
}
