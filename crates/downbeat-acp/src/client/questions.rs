//! An agent's requests for permission and its forms, and what became of each.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use downbeat_domain::form::Values;
use downbeat_domain::{
    Action, Answer, Disposition, FailureCode, InteractionKind, InteractionOption,
    InteractionRequest, Report, RequestId, ToolCall, TurnRef,
};
use downbeat_ports::{RuntimeError, RuntimeResult, Secrets, SecretsCall};
use serde_json::{Value, json};

use super::outbox::Outbox;
use super::peer::Peer;
use crate::{limits, rpc};

#[derive(Default)]
pub struct Questions {
    asked: u64,
    pending: Vec<Question>,
    answered: VecDeque<(TurnRef, RequestId)>,
    /// The key of receipts. It never leaves this process, so no guess can be tested against one.
    receipt_key: RandomState,
}

pub struct Question {
    pub turn: TurnRef,
    /// The id of the agent's JSON-RPC request.
    pub rpc: Value,
    request: InteractionRequest,
    /// The secret values of the answers that compete for it, by their receipts.
    secrets: HashMap<String, Secrets>,
}

impl Questions {
    pub fn is_full(&self) -> bool {
        self.pending.len() >= limits::PENDING_QUESTIONS
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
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
        let title = tool.title.as_deref().unwrap_or(tool.label());
        let mut request = InteractionRequest::new(self.next_id(), kind, title);
        request.options = options;
        self.record(turn, rpc, request, Some(tool))
    }

    /// Records a form, and returns its report.
    pub fn ask_form(
        &mut self,
        turn: TurnRef,
        rpc: Value,
        message: &str,
        schema: Value,
        tool: Option<ToolCall>,
    ) -> Report {
        let mut request =
            InteractionRequest::new(self.next_id(), InteractionKind::Question, message);
        request.schema = Some(schema);
        self.record(turn, rpc, request, tool)
    }

    /// Holds the secret values of an answer while its request waits, and returns their receipt.
    pub fn hold_secrets(&mut self, call: SecretsCall) -> RuntimeResult<String> {
        let values = Value::from(call.secrets.expose().clone());
        let receipt = format!("{:016x}", self.receipt_key.hash_one((&call.request, values)));
        if let Some(position) = self.position(&call.turn, &call.request) {
            let held = &mut self.pending[position].secrets;
            if held.len() >= limits::HELD_SECRETS && !held.contains_key(&receipt) {
                return Err(refusal("this question has been given too many different secrets"));
            }
            held.insert(receipt.clone(), call.secrets);
        }
        Ok(receipt)
    }

    /// What became of a request: `None` while it waits.
    pub fn status(&self, turn: &TurnRef, request: &RequestId) -> Option<Disposition> {
        let answered = || self.answered.iter().any(|(t, r)| t.turn == turn.turn && r == request);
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
        outbox: &mut Outbox,
    ) -> RuntimeResult<Disposition> {
        let Some(position) = self.position(turn, request) else {
            return Ok(self.status(turn, request).unwrap_or(Disposition::Superseded));
        };
        let question = &self.pending[position];
        peer.send(match question.request.schema {
            Some(_) => form_reply(&question.rpc, answer.action, question.values(answer, outbox)?),
            None => reply(&question.rpc, question.option_for(answer)?.as_deref()),
        });
        self.pending.remove(position);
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
        for Question { turn, rpc, request, .. } in
            self.pending.extract_if(.., |question| which(question))
        {
            let is_form = request.schema.is_some();
            peer.send(if is_form { form_reply(&rpc, None, None) } else { reply(&rpc, None) });
            outbox.push(Report::Withdrawn { turn, request: request.request });
        }
    }

    /// Reports again each request that waits.
    pub fn restate(&self, outbox: &mut Outbox) {
        for Question { turn, request, .. } in &self.pending {
            outbox.push(Report::Asked { turn: turn.clone(), request: request.clone() });
        }
    }

    fn next_id(&mut self) -> RequestId {
        self.asked += 1;
        RequestId::labeled("request", self.asked)
    }

    fn record(
        &mut self,
        turn: TurnRef,
        rpc: Value,
        mut request: InteractionRequest,
        tool: Option<ToolCall>,
    ) -> Report {
        request.tool = tool.map(Box::new);
        let secrets = HashMap::new();
        self.pending.push(Question { turn: turn.clone(), rpc, request: request.clone(), secrets });
        Report::Asked { turn, request }
    }

    /// The session is not compared: the host may record the agent's own turn in a child session.
    fn position(&self, turn: &TurnRef, request: &RequestId) -> Option<usize> {
        self.pending.iter().position(|q| q.turn.turn == turn.turn && &q.request.request == request)
    }
}

impl Question {
    /// The option that `answer` picks. A denial needs none.
    fn option_for(&self, answer: &Answer) -> RuntimeResult<Option<String>> {
        let by_action = || Some(self.request.answer_for(answer.action?)?.option);
        let option = answer.option.clone().map(Some).or_else(by_action);
        option.ok_or_else(|| refusal("the agent offers no such answer; pick one of its options"))
    }

    /// The values that `answer` fills the form in with. Its secret ones are masked from now on.
    fn values(&self, answer: &Answer, outbox: &mut Outbox) -> RuntimeResult<Option<Values>> {
        if answer.action != Some(Action::Approve) {
            return Ok(None);
        }
        let mut values =
            answer.data.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        if let Some(withheld) = &answer.withheld {
            let secrets = self.secrets.get(&withheld.receipt);
            let secrets = secrets.ok_or_else(|| refusal("its secret values never came"))?.expose();
            outbox.mask.add(secrets);
            values.extend(secrets.clone());
        }
        Ok(Some(values))
    }
}

fn refusal(message: &str) -> RuntimeError {
    RuntimeError::Refused(FailureCode::Unsupported.because(message))
}

/// The reply to a form. With no action, it is `cancel`.
pub fn form_reply(rpc: &Value, action: Option<Action>, values: Option<Values>) -> Vec<u8> {
    let result = match action {
        Some(Action::Approve) => json!({ "action": "accept", "content": values }),
        Some(Action::Deny) => json!({ "action": "decline" }),
        None => json!({ "action": "cancel" }),
    };
    rpc::response(rpc, result)
}

/// The reply to a request for permission. With no option, it is `cancelled`.
pub fn reply(rpc: &Value, option: Option<&str>) -> Vec<u8> {
    let outcome = match option {
        Some(option) => json!({ "outcome": "selected", "optionId": option }),
        None => json!({ "outcome": "cancelled" }),
    };
    rpc::response(rpc, json!({ "outcome": outcome }))
}
