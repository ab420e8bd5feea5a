//! An agent's own sub-agents, as native children.
//!
//! ACP reuses a sub-agent's session for one task after another. Each task is a child of its own
//! here, because a child belongs to the one turn that started it.

use downbeat_domain::{NativeChild, Outcome, Report, SessionId, TurnId, TurnRef};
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
        self.outbox.push(Report::ChildStarted(started));

        let earlier = self.latest(session).map(|index| &self.turns[index].source);
        let can_cancel = matches!(earlier, Some(TurnSource::Subagent { can_cancel: true, .. }));
        self.open(
            child,
            session.to_owned(),
            TurnSource::Subagent { parent: id, can_cancel, working: false },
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
