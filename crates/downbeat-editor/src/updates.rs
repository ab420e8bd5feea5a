//! Events as ACP's session updates.

use std::collections::HashMap;

use downbeat_domain::{
    Chunk, EventBody, MessageId, MessageStatus, Outcome, PlanEntry, PlanEntryStatus, ToolCall,
    TurnId, TurnResult, Usage,
};

use crate::acp::{self, ContentBlock, ContentChunk, SessionUpdate};
use crate::tools::{self, ShownCall};

/// Gathers the updates for a batch of events, joining those that can be joined.
#[derive(Default)]
pub struct Updates {
    draws_terminals: bool,
    waiting: Vec<SessionUpdate>,
    /// The message that the last waiting update is about.
    last: Option<MessageId>,
    /// The tool calls of the open turn.
    calls: HashMap<MessageId, ShownCall>,
    ended_turns_cost: f64,
    open_turn_cost: f64,
}

impl Updates {
    pub fn new(draws_terminals: bool) -> Self {
        Self { draws_terminals, ..Self::default() }
    }

    pub fn take(&mut self) -> Vec<SessionUpdate> {
        self.last = None;
        std::mem::take(&mut self.waiting)
    }

    pub fn add(&mut self, turn: Option<&TurnId>, body: EventBody) {
        match body {
            EventBody::Prompt(chunk) => self.chunk(SessionUpdate::UserMessageChunk, chunk),
            EventBody::Text(chunk) | EventBody::PlanText(chunk) => {
                self.chunk(SessionUpdate::AgentMessageChunk, chunk);
            }
            EventBody::Thought(chunk) => self.chunk(SessionUpdate::AgentThoughtChunk, chunk),
            EventBody::Notice(chunk) | EventBody::CollaborationResult(chunk) => {
                self.note(&chunk.text)
            }
            EventBody::ToolCall { message, status, tool, .. } => {
                self.tool_call(turn, message, status, *tool)
            }
            EventBody::ToolOutput(Chunk { message, text, .. }) => {
                self.tool_output(message, |call| call.append(&text))
            }
            EventBody::ToolOutputCleared { message, .. } => {
                self.tool_output(message, |call| call.replace(""))
            }
            EventBody::ToolCallRevised { message, tool, output, .. } => {
                if let Some((call, tool)) = self.calls.get_mut(&message).zip(tool) {
                    let update = call.revise(*tool);
                    self.push(update);
                }
                if let Some(output) = output {
                    self.tool_output(message, |call| call.replace(&output));
                }
            }
            EventBody::Plan { entries, .. } => {
                let entries = entries.into_iter().map(plan_entry).collect();
                self.push(SessionUpdate::Plan(acp::Plan::new(entries)));
            }
            EventBody::Usage(usage) => self.usage(usage),
            _ => {}
        }
    }

    pub fn push(&mut self, update: SessionUpdate) {
        self.waiting.push(update);
        self.last = None;
    }

    /// Shows a message from Downbeat itself. It goes as a thought, which every editor shows.
    pub fn note(&mut self, text: &str) {
        let text = format!("{text}\n\n");
        self.push(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into())));
    }

    /// Closes a turn. `unreported` is its result, if no reply to a prompt will carry that.
    pub fn end_turn(&mut self, unreported: Option<&TurnResult>) {
        self.calls.clear();
        self.ended_turns_cost += std::mem::take(&mut self.open_turn_cost);
        if let Some(result) = unreported.filter(|result| result.outcome != Outcome::Completed) {
            self.note(&describe_end(result));
        }
    }

    fn chunk(&mut self, update: fn(ContentChunk) -> SessionUpdate, chunk: Chunk) {
        if self.last.as_ref() == Some(&chunk.message)
            && let Some(text) = self.waiting.last_mut().and_then(text_of)
        {
            return text.push_str(&chunk.text);
        }
        self.push(update(ContentChunk::new(chunk.text.into())));
        self.last = Some(chunk.message);
    }

    fn tool_call(
        &mut self,
        turn: Option<&TurnId>,
        message: MessageId,
        status: MessageStatus,
        tool: ToolCall,
    ) {
        let update = match self.calls.get_mut(&message) {
            Some(call) => call.update(tool, status),
            None => {
                let id = tools::call_id(turn, &tool).unwrap_or(message.to_string());
                let (call, update) = ShownCall::announce(id, tool, status, self.draws_terminals);
                self.calls.insert(message, call);
                update
            }
        };
        self.push(update);
    }

    fn tool_output(
        &mut self,
        message: MessageId,
        change: impl FnOnce(&mut ShownCall) -> SessionUpdate,
    ) {
        let Some(call) = self.calls.get_mut(&message) else { return };
        let update = change(call);
        if call.resends_output() && self.last.as_ref() == Some(&message) {
            self.waiting.pop();
        }
        self.push(update);
        self.last = Some(message);
    }

    fn usage(&mut self, usage: Usage) {
        self.open_turn_cost = usage.cost.unwrap_or(self.open_turn_cost);
        if let (Some(used), Some(size)) = (usage.context_used, usage.context_size) {
            let amount = self.ended_turns_cost + self.open_turn_cost;
            let cost = usage.currency.map(|currency| acp::Cost::new(amount, currency));
            self.push(SessionUpdate::UsageUpdate(acp::UsageUpdate::new(used, size).cost(cost)));
        }
    }
}

/// How a turn that did not complete ended, for a person.
pub fn describe_end(result: &TurnResult) -> String {
    match &result.error {
        Some(error) => format!("The turn ended {} ({}): {error}", result.outcome, error.code),
        None => format!("The turn ended {}.", result.outcome),
    }
}

fn text_of(update: &mut SessionUpdate) -> Option<&mut String> {
    let (SessionUpdate::UserMessageChunk(chunk)
    | SessionUpdate::AgentMessageChunk(chunk)
    | SessionUpdate::AgentThoughtChunk(chunk)) = update
    else {
        return None;
    };
    let ContentBlock::Text(block) = &mut chunk.content else { return None };
    Some(&mut block.text)
}

fn plan_entry(entry: PlanEntry) -> acp::PlanEntry {
    let status = match entry.status {
        PlanEntryStatus::InProgress => acp::PlanEntryStatus::InProgress,
        PlanEntryStatus::Completed => acp::PlanEntryStatus::Completed,
        _ => acp::PlanEntryStatus::Pending,
    };
    acp::PlanEntry::new(entry.text, acp::PlanEntryPriority::Medium, status)
}
