//! Sends messages into a running turn, by the extension `_session/steering`.
//!
//! # Invariant: the agent gets a message at most once, and only in the turn that it is for
//!
//! The request names no turn and has no key against repeats. So it is sent only while that turn is
//! running here, and what became of each operation is remembered.

use std::collections::VecDeque;

use downbeat_domain::{OperationId, Report, SteerOutcome, TurnRef};
use downbeat_ports::SteerCall;
use serde_json::{Value, json};

use super::Conversation;
use crate::client::peer::Reply;
use crate::{limits, rpc};

#[derive(Default)]
pub struct Steering {
    /// Whether the agent has the extension.
    pub is_supported: bool,
    /// The latest messages, oldest first.
    messages: VecDeque<Message>,
}

struct Message {
    operation: OperationId,
    turn: TurnRef,
    state: State,
}

#[derive(PartialEq)]
enum State {
    /// It was sent as the request with this id.
    Sent(u64),
    Ended(SteerOutcome),
}

impl Steering {
    /// Whether the reply to `initialize` offers the extension.
    pub fn is_offered_in(reply: &Value) -> bool {
        reply["_meta"]["steering"]["supported"] == true
    }

    /// What became of the message of `operation`: `None` until the agent has replied.
    pub fn outcome(&self, operation: &OperationId) -> Option<SteerOutcome> {
        match self.find(operation)?.state {
            State::Sent(_) => None,
            State::Ended(outcome) => Some(outcome),
        }
    }

    fn find(&self, operation: &OperationId) -> Option<&Message> {
        self.messages.iter().find(|message| &message.operation == operation)
    }
}

impl Conversation {
    /// Sends the message of `call`, unless it was seen before or its turn cannot take it.
    pub fn steer(&mut self, SteerCall { operation, turn, text, .. }: SteerCall) {
        if self.steering.find(&operation).is_some() {
            return;
        }
        let found = self.find(&turn).map(|index| &mut self.turns[index]);
        let running = found.filter(|it| it.is_running() && !it.canceling && it.parent().is_none());
        let state = match running.filter(|_| self.steering.is_supported) {
            Some(running) => {
                running.note_commands_in_background();
                let params = json!({
                    "sessionId": self.session,
                    "prompt": [{ "type": "text", "text": text }],
                    // Without this, an agent that has just finished starts a turn that nobody owns.
                    "_meta": { "steering": { "idleBehavior": "promptRequired" } },
                });
                State::Sent(self.peer.request("_session/steering", params))
            }
            None => State::Ended(SteerOutcome::NotTaken),
        };
        let messages = &mut self.steering.messages;
        if messages.len() >= limits::RECENT_ITEMS {
            messages.pop_front();
        }
        messages.push_back(Message { operation, turn, state });
    }

    /// Says so if the turn at `index`, which is being cut off, took a message that may be lost.
    pub(super) fn warn_of_unread_messages(&mut self, index: usize) {
        let turn = &mut self.turns[index];
        let is_injected = State::Ended(SteerOutcome::Injected);
        let took_one = self
            .steering
            .messages
            .iter()
            .any(|it| &it.turn == turn.id() && it.state == is_injected);
        if took_one {
            let text = "This turn ended early, so the agent may have dropped a message that it \
                        was sent during it. Send that again if it still matters.";
            turn.transcript.notice(text.to_owned(), &mut self.outbox);
        }
    }

    /// Handles the reply to request `id`. Returns whether that was a message for a running turn.
    pub(super) fn on_steering_reply(&mut self, id: u64, reply: &Reply) -> bool {
        let sent = self.steering.messages.iter_mut().find(|it| it.state == State::Sent(id));
        let Some(message) = sent else { return false };
        let outcome = outcome_of(reply);
        message.state = State::Ended(outcome);
        if outcome == SteerOutcome::Injected {
            let operation = message.operation.clone();
            let turn = message.turn.clone();
            if let Some(index) = self.find(&turn) {
                self.turns[index].transcript.end_stream(&mut self.outbox);
            }
            self.outbox.push(Report::Steered { turn, operation });
        }
        true
    }
}

fn outcome_of(reply: &Reply) -> SteerOutcome {
    match reply.as_ref().map(|reply| reply["outcome"].as_str()) {
        Ok(Some("injected")) => SteerOutcome::Injected,
        Ok(Some("promptRequired" | "failed")) => SteerOutcome::NotTaken,
        // An internal error can come after the message was taken. The others refuse the request.
        Err(error) if error.code != rpc::INTERNAL_ERROR => SteerOutcome::NotTaken,
        Ok(_) | Err(_) => SteerOutcome::Unknown,
    }
}
