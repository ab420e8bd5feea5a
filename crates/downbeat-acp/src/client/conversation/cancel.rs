//! Asks an agent to stop turns, and reports whether they have stopped.

use downbeat_domain::{Failure, FailureCode, Outcome, TurnRef};
use downbeat_ports::CancelVerdict;
use serde_json::json;

use super::Conversation;
use super::turns::{Stage, TurnSource};
use crate::{limits, rpc};

impl Conversation {
    /// Asks the agent to stop `targets`. A repeat asks again: an agent may miss an early cancel.
    pub fn cancel(&mut self, targets: &[TurnRef]) -> Result<(), Failure> {
        let mut sessions = Vec::new();
        let mut canceled = Vec::new();
        for turn in self.turns.iter().filter(|turn| turn.is_running()) {
            let with_parent = turn.parent().is_some_and(|parent| canceled.contains(parent));
            if !with_parent && !targets.iter().any(|target| turn.is_called(target)) {
                continue;
            }
            match turn.source {
                TurnSource::Prompt(_)
                | TurnSource::Agent(_)
                | TurnSource::Subagent { can_cancel: true, .. } => sessions.push(&turn.session),
                TurnSource::Subagent { .. } if with_parent => {}
                // Once the prompt is answered, canceling the session affects only sub-agents.
                TurnSource::Subagent { .. } if self.prompt_is_answered() => {
                    sessions.push(&self.session)
                }
                TurnSource::Subagent { .. } => {
                    let message = "the agent cannot stop this sub-agent alone; cancel its parent";
                    return Err(FailureCode::Unsupported.because(message));
                }
            }
            canceled.push(turn.id().clone());
        }
        let is_new_agent_work = |turn: &super::Turn| {
            matches!(turn.source, TurnSource::Agent(_))
                && !turn.canceling
                && canceled.contains(turn.id())
        };
        if let Some((method, params)) = self.profile.and_then(|it| it.pause_request(&self.session))
            && self.turns.iter().any(is_new_agent_work)
        {
            self.peer.tell(method, params);
        }
        for session in sessions {
            self.peer.send(rpc::notification("session/cancel", json!({ "sessionId": session })));
        }
        self.questions.withdraw(|q| canceled.contains(&q.turn), &mut self.peer, &mut self.outbox);
        for turn in self.turns.iter_mut().filter(|turn| canceled.contains(turn.id())) {
            turn.canceling = true;
            turn.mark_commands_for_kill();
        }
        // The agent never hears of it, so its cancel is confirmed like that of an unknown turn.
        self.waiting_prompt.take_if(|waiting| targets.contains(&waiting.turn));
        targets.iter().for_each(|target| self.refuse_late_prompt(target));
        Ok(())
    }

    /// Whether `targets` have stopped, after [`Self::cancel`].
    pub fn verdict(&self, targets: &[TurnRef]) -> CancelVerdict {
        let mut stopped = Vec::new();
        for target in targets {
            match self.find(target).map(|index| &self.turns[index].stage) {
                Some(Stage::Running | Stage::Stopping(_)) => {
                    return CancelVerdict::DeliveryUnconfirmed;
                }
                Some(Stage::Ended(Outcome::Canceled)) | None => stopped.push(target.clone()),
                Some(Stage::Ended(_)) => {}
            }
        }
        if stopped.is_empty() {
            CancelVerdict::TargetAbsent
        } else {
            CancelVerdict::Confirmed(stopped)
        }
    }

    fn prompt_is_answered(&self) -> bool {
        self.latest(&self.session).is_none_or(|index| !self.turns[index].is_running())
    }

    /// Remembers to refuse the prompt of `turn`, if that has not come yet.
    fn refuse_late_prompt(&mut self, turn: &TurnRef) {
        if !self.has_prompt(turn) && !self.canceled_early.contains(turn) {
            if self.canceled_early.len() >= limits::RECENT_ITEMS {
                self.canceled_early.pop_front();
            }
            self.canceled_early.push_back(turn.clone());
        }
    }
}
