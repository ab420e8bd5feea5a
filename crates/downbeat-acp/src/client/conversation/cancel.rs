//! Asks an agent to stop turns, and says what is known of them.

use downbeat_domain::{Failure, FailureCode, Outcome, TurnRef};
use downbeat_ports::CancelVerdict;
use serde_json::json;

use super::Conversation;
use super::turns::{Origin, Stage};
use crate::{limits, rpc};

impl Conversation {
    /// Asks the agent to stop `targets`. A repeat asks again: an agent may miss an early cancel.
    pub fn cancel(&mut self, targets: &[TurnRef]) -> Result<(), Failure> {
        let mut sessions = Vec::new();
        let mut condemned = Vec::new();
        for turn in self.turns.iter().filter(|turn| turn.is_running()) {
            let with_parent = turn.parent().is_some_and(|parent| condemned.contains(parent));
            if !with_parent && !targets.contains(turn.id()) {
                continue;
            }
            match turn.origin {
                Origin::Prompt(_) | Origin::Subagent { can_cancel: true, .. } => {
                    sessions.push(&turn.session)
                }
                Origin::Subagent { .. } if with_parent => {}
                // A cancel of the whole session can hit nothing else once its prompt is answered.
                Origin::Subagent { .. } if self.prompt_is_answered() => {
                    sessions.push(&self.session)
                }
                Origin::Subagent { .. } => {
                    let message = "the agent cannot stop this sub-agent alone; cancel its parent";
                    return Err(FailureCode::Unsupported.because(message));
                }
            }
            condemned.push(turn.id().clone());
        }
        for session in sessions {
            self.peer.send(rpc::notification("session/cancel", json!({ "sessionId": session })));
        }
        self.questions.withdraw(|q| condemned.contains(&q.turn), &mut self.peer, &mut self.outbox);
        for turn in self.turns.iter_mut().filter(|turn| condemned.contains(turn.id())) {
            turn.canceling = true;
            turn.condemn_commands();
        }
        targets.iter().for_each(|target| self.overtake(target));
        Ok(())
    }

    /// What is known of `targets`, after [`Self::cancel`].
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
    fn overtake(&mut self, turn: &TurnRef) {
        if !self.has_prompt(turn) && !self.overtaken.contains(turn) {
            if self.overtaken.len() >= limits::REMEMBERED {
                self.overtaken.pop_front();
            }
            self.overtaken.push_back(turn.clone());
        }
    }
}
