//! Events as ACP's session updates.

use std::collections::HashMap;

use downbeat_domain::{
    Chunk, EventBody, Interaction, MessageId, MessageStatus, OptionKind, Outcome, ToolCall, TurnId,
    TurnResult, Usage,
};
use serde_json::{Value, json};

/// An update replaces a tool call's content, so only this much of the end of its output is shown.
const OUTPUT_BYTES: usize = 64 << 10;
/// The agent's own updates that mean the same when passed on.
const PASSED_ON: [&str; 2] = ["available_commands_update", "session_info_update"];

/// Gathers the updates for a batch of events, joining those that can be joined.
#[derive(Default)]
pub struct Updates {
    waiting: Vec<Value>,
    /// The message that the last waiting update is about.
    last: Option<MessageId>,
    /// The tool calls of the open turn.
    calls: HashMap<MessageId, Call>,
    /// The cost of the turns that have ended, and of the open one.
    costs: [f64; 2],
}

#[derive(Default)]
struct Call {
    id: String,
    tool: ToolCall,
    output: String,
}

impl Updates {
    pub fn take(&mut self) -> Vec<Value> {
        self.last = None;
        std::mem::take(&mut self.waiting)
    }

    pub fn add(&mut self, turn: Option<&TurnId>, body: EventBody) {
        match body {
            EventBody::Prompt(chunk) => self.chunk("user_message_chunk", chunk),
            EventBody::Text(chunk) | EventBody::PlanText(chunk) => {
                self.chunk("agent_message_chunk", chunk);
            }
            EventBody::Thought(chunk) => self.chunk("agent_thought_chunk", chunk),
            EventBody::Notice(chunk) | EventBody::CollaborationResult(chunk) => {
                self.note(&chunk.text)
            }
            EventBody::ToolCall { message, status, tool, .. } => {
                self.tool_call(turn, message, status, *tool)
            }
            EventBody::ToolOutput(chunk) => self.tool_output(chunk),
            EventBody::Plan { entries, .. } => {
                let entries = entries.iter().map(|entry| {
                    json!({ "content": entry.text, "priority": "medium", "status": entry.status })
                });
                self.push("plan", json!({ "entries": entries.collect::<Vec<_>>() }));
            }
            EventBody::Usage(usage) => self.usage(&usage),
            EventBody::AgentUpdate { update, .. } => {
                if let Some(kind) =
                    PASSED_ON.into_iter().find(|&kind| update["sessionUpdate"] == kind)
                {
                    self.push(kind, update);
                }
            }
            _ => {}
        }
    }

    /// Something that Downbeat has to say. ACP has no voice for that but the agent's thoughts.
    pub fn note(&mut self, text: &str) {
        self.push("agent_thought_chunk", json!({ "content": text_block(&format!("{text}\n\n")) }));
    }

    pub fn mode(&mut self, mode: &str) {
        self.push("current_mode_update", json!({ "currentModeId": mode }));
    }

    /// Closes a turn. `unreported` is its result, if no reply to a prompt will carry that.
    pub fn end_turn(&mut self, unreported: Option<&TurnResult>) {
        self.calls.clear();
        self.costs = [self.costs.iter().sum(), 0.0];
        if let Some(result) = unreported.filter(|result| result.outcome != Outcome::Completed) {
            self.note(&ending(result));
        }
    }

    fn chunk(&mut self, kind: &str, Chunk { message, text, .. }: Chunk) {
        if self.last.as_ref() == Some(&message)
            && let Some(Value::String(so_far)) =
                self.waiting.last_mut().and_then(|update| update.pointer_mut("/content/text"))
        {
            return so_far.push_str(&text);
        }
        self.push(kind, json!({ "content": text_block(&text) }));
        self.last = Some(message);
    }

    fn tool_call(
        &mut self,
        turn: Option<&TurnId>,
        message: MessageId,
        status: MessageStatus,
        tool: ToolCall,
    ) {
        let is_new = !self.calls.contains_key(&message);
        let call = self.calls.entry(message.clone()).or_default();
        call.tool = std::mem::take(&mut call.tool).updated(tool);
        if is_new {
            call.id = call_id(turn, &call.tool).unwrap_or(message.to_string());
        }
        let mut update = describe(&call.id, &call.tool, &call.output);
        update["status"] = json!(match status {
            MessageStatus::Open => "in_progress",
            MessageStatus::Completed => "completed",
            _ => "failed",
        });
        self.push(if is_new { "tool_call" } else { "tool_call_update" }, update);
    }

    fn tool_output(&mut self, Chunk { message, text, .. }: Chunk) {
        let Some(call) = self.calls.get_mut(&message) else { return };
        call.output.push_str(&text);
        let excess = call.output.len().saturating_sub(OUTPUT_BYTES);
        call.output.drain(..call.output.ceil_char_boundary(excess));
        let update = json!({ "toolCallId": call.id, "content": content(&call.tool, &call.output) });
        if self.last.as_ref() == Some(&message) {
            self.waiting.pop();
        }
        self.push("tool_call_update", update);
        self.last = Some(message);
    }

    fn usage(&mut self, usage: &Usage) {
        self.costs[1] = usage.cost.unwrap_or(self.costs[1]);
        if let (Some(used), Some(size)) = (usage.context_used, usage.context_size) {
            let amount: f64 = self.costs.iter().sum();
            let cost =
                usage.currency.as_ref().map(|name| json!({ "amount": amount, "currency": name }));
            self.push("usage_update", json!({ "used": used, "size": size, "cost": cost }));
        }
    }

    fn push(&mut self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        self.waiting.push(update);
        self.last = None;
    }
}

/// The parameters of a permission request, but for its session.
pub fn permission(question: &Interaction, is_of_child: bool) -> Value {
    let tool = question.asked.tool.as_deref().cloned().unwrap_or_default();
    let id = call_id(Some(&question.turn), &tool).unwrap_or(question.id.to_string());
    let mut call = describe(&id, &tool, "");
    let title = tool.command.as_ref().unwrap_or(&question.asked.title);
    call["title"] =
        json!(if is_of_child { format!("A child asks: {title}") } else { title.clone() });
    let option = |id: &str, name: &str, kind| json!({ "optionId": id, "name": name, "kind": kind });
    let mut options: Vec<_> = (question.asked.options.iter())
        .map(|offer| match offer.kind {
            // ACP has no other kinds, and this one is never picked without a person.
            OptionKind::Other => option(&offer.id, &offer.name, OptionKind::RejectAlways),
            kind => option(&offer.id, &offer.name, kind),
        })
        .collect();
    if options.is_empty() {
        options.push(option("allow", "Allow", OptionKind::AllowOnce));
        options.push(option("deny", "Deny", OptionKind::RejectOnce));
    }
    json!({ "toolCall": call, "options": options })
}

/// How a turn that did not complete ended, for a person.
pub fn ending(result: &TurnResult) -> String {
    match &result.error {
        Some(error) => format!("The turn ended {} ({}): {error}", result.outcome, error.code),
        None => format!("The turn ended {}.", result.outcome),
    }
}

/// An agent that was restarted may use an id again, and children have agents of their own.
fn call_id(turn: Option<&TurnId>, tool: &ToolCall) -> Option<String> {
    Some(format!("{}:{}", turn?, tool.call.as_ref()?))
}

fn describe(id: &str, tool: &ToolCall, output: &str) -> Value {
    let mut call = json!({
        "toolCallId": id,
        "title": tool.label(),
        "content": content(tool, output),
        "locations": tool.paths.iter().map(|path| json!({ "path": path })).collect::<Vec<_>>(),
    });
    if let Some(kind) = tool.kind {
        call["kind"] = json!(kind);
    }
    if let Some(input) = &tool.input {
        call["rawInput"] = input.clone();
    }
    call
}

fn content(tool: &ToolCall, output: &str) -> Vec<Value> {
    let diffs = tool.diffs.iter().map(|diff| {
        json!({ "type": "diff", "path": diff.path, "oldText": diff.old_text, "newText": diff.new_text })
    });
    let output =
        (!output.is_empty()).then(|| json!({ "type": "content", "content": text_block(output) }));
    diffs.chain(output).collect()
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}
