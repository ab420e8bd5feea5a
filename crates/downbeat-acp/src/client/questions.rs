//! An agent's requests for permission, and what became of each.

use std::collections::VecDeque;

use downbeat_domain::{
    Answer, Disposition, FailureCode, InteractionKind, InteractionOption, Report, Request,
    RequestId, ToolCall, TurnRef,
};
use downbeat_ports::{RuntimeError, RuntimeResult};
use serde_json::{Value, json};

use super::outbox::Outbox;
use super::peer::Peer;
use crate::{limits, rpc};

#[derive(Default)]
pub struct Questions {
    asked: u64,
    pending: Vec<Question>,
    answered: VecDeque<(TurnRef, RequestId)>,
}

pub struct Question {
    pub turn: TurnRef,
    /// The id of the agent's JSON-RPC request.
    pub rpc: Value,
    /// The request, without its tool call.
    request: Request,
}

impl Questions {
    pub fn is_full(&self) -> bool {
        self.pending.len() >= limits::PENDING_QUESTIONS
    }

    /// Records a question, and returns its report.
    pub fn ask(
        &mut self,
        turn: TurnRef,
        rpc: Value,
        kind: InteractionKind,
        tool: ToolCall,
        options: Vec<InteractionOption>,
    ) -> Report {
        self.asked += 1;
        let title = tool.title.as_deref().unwrap_or(tool.label());
        let mut request = Request::new(RequestId::labeled("request", self.asked), kind, title);
        request.options = options;
        self.pending.push(Question { turn: turn.clone(), rpc, request: request.clone() });
        request.tool = Some(Box::new(tool));
        Report::Asked { turn, request }
    }

    /// What became of a request: `None` while it waits.
    pub fn status(&self, turn: &TurnRef, request: &RequestId) -> Option<Disposition> {
        let answered = || self.answered.iter().any(|(t, r)| (t, r) == (turn, request));
        match self.position(turn, request) {
            Some(_) => None,
            None if answered() => Some(Disposition::Answered),
            None => Some(Disposition::Superseded),
        }
    }

    /// Sends `answer`, unless the request no longer waits.
    pub fn answer(
        &mut self,
        turn: &TurnRef,
        request: &RequestId,
        answer: &Answer,
        peer: &mut Peer,
    ) -> RuntimeResult<Disposition> {
        let Some(position) = self.position(turn, request) else {
            return Ok(self.status(turn, request).unwrap_or(Disposition::Superseded));
        };
        let option = self.pending[position].option_for(answer)?;
        peer.send(reply(&self.pending.remove(position).rpc, option.as_deref()));
        if self.answered.len() >= limits::RECENT_ITEMS {
            self.answered.pop_front();
        }
        self.answered.push_back((turn.clone(), request.clone()));
        Ok(Disposition::Answered)
    }

    /// Closes the requests that `which` picks. The agent gets its reply: some hang without it.
    pub fn withdraw(
        &mut self,
        which: impl Fn(&Question) -> bool,
        peer: &mut Peer,
        outbox: &mut Outbox,
    ) {
        for Question { turn, rpc, request } in
            self.pending.extract_if(.., |question| which(question))
        {
            peer.send(reply(&rpc, None));
            outbox.push(Report::Withdrawn { turn, request: request.request });
        }
    }

    fn position(&self, turn: &TurnRef, request: &RequestId) -> Option<usize> {
        self.pending.iter().position(|q| (&q.turn, &q.request.request) == (turn, request))
    }
}

impl Question {
    /// The option that `answer` picks. A denial needs none.
    fn option_for(&self, answer: &Answer) -> RuntimeResult<Option<String>> {
        let by_action = || Some(self.request.answer_for(answer.action?)?.option);
        answer.option.clone().map(Some).or_else(by_action).ok_or_else(|| {
            let message = "the agent offers no such answer; pick one of its options";
            RuntimeError::Refused(FailureCode::Unsupported.because(message))
        })
    }
}

/// The reply to a request for permission. With no option, it is `cancelled`.
pub fn reply(rpc: &Value, option: Option<&str>) -> Vec<u8> {
    let outcome = match option {
        Some(option) => json!({ "outcome": "selected", "optionId": option }),
        None => json!({ "outcome": "cancelled" }),
    };
    rpc::response(rpc, json!({ "outcome": outcome }))
}
