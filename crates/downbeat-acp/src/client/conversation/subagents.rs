//! An agent's own sub-agents, as native children.
//!
//! ACP reuses a sub-agent's session for one task after another. Each task is a child of its own
//! here, because a child belongs to the one turn that started it.

use downbeat_domain::{
    MessageId, MessageKind, MessageUpdate, NativeChild, Outcome, Report, Role, SessionId, ToolCall,
    ToolKind, TurnId, TurnRef,
};
use serde_json::{Value, json};

use super::Conversation;
use super::turns::TurnSource;
use crate::client::wire;
use crate::limits;
use crate::rpc::RpcError;

impl Conversation {
    /// Handles a `subagent_update` that came in turn `parent`. Returns whether it was used.
    pub(super) fn on_subagent(&mut self, parent: usize, update: &Value) -> bool {
        let Some(session) = update["sessionId"].as_str().filter(|&id| id != self.session) else {
            return false;
        };
        let state = update["state"]["state"].as_str();
        let is_working = matches!(state, Some("running" | "requires_action"));
        let known = self.latest(session);
        let index = match known {
            Some(index) if self.turns[index].is_running() => Some(index),
            _ if is_working || (known.is_none() && state.is_none()) => {
                self.start_child(parent, session, update)
            }
            _ => None,
        };
        let Some(index) = index else { return false };
        let orphaned = self.turns[index].parent().and_then(|parent| self.find(parent));
        let orphaned = orphaned.is_none_or(|parent| !self.turns[parent].is_running());
        if let TurnSource::Subagent { can_cancel, working, .. } = &mut self.turns[index].source {
            if let Some(capabilities) = update.get("capabilities") {
                *can_cancel = capabilities["cancel"].is_object();
            }
            *working = if state.is_some() { is_working } else { *working };
        }
        match state {
            Some("idle") => self.on_end(index, end_of(&update["state"])),
            // No later message would end it, and its parent would wait for it for ever.
            Some(_) if !is_working && orphaned => self.stop(index, Outcome::Interrupted.into()),
            _ => {}
        }
        true
    }

    /// Handles a message between an agent and a sub-agent, which came in turn `index`.
    ///
    /// The sub-agent's turn has it as a prompt or an answer, and the parent's as a tool call.
    /// Returns whether it was used.
    pub(super) fn on_subagent_message(&mut self, index: usize, update: &Value) -> bool {
        let text = wire::texts(&update["content"]);
        if text.is_empty() {
            return false;
        }
        let turn = &self.turns[index];
        let sender = update["senderSessionId"].as_str();
        let is_sent = sender == Some(&turn.session);
        let other = if is_sent { update["recipientSessionId"].as_str() } else { sender };
        let child = other.and_then(|session| self.latest(session)).map(|child| &self.turns[child]);
        let name = child.and_then(|child| match &child.source {
            TurnSource::Subagent { parent, title, .. } if parent == turn.id() => {
                Some(title.as_str())
            }
            _ => None,
        });
        let blank: Box<dyn FnOnce(MessageId) -> MessageUpdate> = match (name, turn.parent()) {
            (None, Some(_)) if is_sent && turn.transcript.has_said(&text) => return true,
            (None, Some(_)) => {
                let role = if is_sent { Role::Assistant } else { Role::User };
                Box::new(move |id| MessageUpdate::new(id, role, MessageKind::Text))
            }
            _ => {
                let direction = if is_sent { "To" } else { "From" };
                let mut call = ToolCall::default();
                let title = format!("{direction} sub-agent {}", name.unwrap_or_default());
                call.title = Some(title.trim_end().to_owned());
                call.name = Some(ToolCall::SUBAGENT_MESSAGE.to_owned());
                call.kind = Some(ToolKind::Other);
                Box::new(|id| {
                    MessageUpdate::new(id, Role::Assistant, MessageKind::ToolCall).with_tool(call)
                })
            }
        };
        let id = update["messageId"].as_str().unwrap_or_default();
        self.turns[index].transcript.exchange(id, text, blank, &mut self.outbox);
        true
    }

    fn start_child(&mut self, parent: usize, session: &str, update: &Value) -> Option<usize> {
        let open = self.turns.iter().filter(|turn| !turn.has_ended()).count();
        let parent = &mut self.turns[parent];
        if !parent.is_running() || parent.canceling || open > limits::SUBAGENTS {
            return None;
        }
        parent.has_children = true;
        let (id, unique) = (parent.id().clone(), self.outbox.last().to_string());
        let parts = [id.session.as_str(), id.turn.as_str(), session, &unique];
        let child = TurnRef { session: SessionId::derived(parts), turn: TurnId::derived(parts) };
        // ACP does not say which call started it.
        let tool_call = parent.transcript.open_tools().next_back().map_or(session, |tool| &tool.id);
        let mut started = NativeChild::new(id.clone(), child.clone(), tool_call);
        let task = wire::string(&update["title"]).or(wire::string(&update["description"]));
        started.task = task.unwrap_or_default();
        let title = started.task.clone();
        self.outbox.push(Report::ChildStarted(started));

        let earlier = self.latest(session).map(|index| &self.turns[index].source);
        let can_cancel = matches!(earlier, Some(TurnSource::Subagent { can_cancel: true, .. }));
        self.open(
            child,
            session.to_owned(),
            TurnSource::Subagent { parent: id, title, can_cancel, working: false },
        );
        Some(self.turns.len() - 1)
    }
}

/// Converts a sub-agent's idle state to the shape of a prompt's reply.
/// Its stop reason is optional.
fn end_of(state: &Value) -> Result<Value, RpcError> {
    match state["stopReason"].as_str() {
        Some("error") => Err(RpcError::read(&state["error"])),
        reason => {
            Ok(json!({ "stopReason": reason.unwrap_or("end_turn"), "usage": state["usage"] }))
        }
    }
}
