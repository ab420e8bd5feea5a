//! Routes each update and each permission request to its turn.
//!
//! ACP names a session and never a turn, so an update belongs to the session's latest turn, even
//! one that has ended. Before the first prompt there is none, and that is why the history which
//! an agent replays on restoring a session is never reported.

use downbeat_domain::{InteractionKind, MessageKind, Report, ToolCall, ToolKind};
use serde_json::{Value, json};

use super::Conversation;
use super::turns::Turn;
use crate::client::questions;
use crate::client::tool::Mention;
use crate::client::wire::{self, ToolUpdate};
use crate::profile::PLAN_MODE;

impl Conversation {
    pub(super) fn on_update(&mut self, mut params: Value) {
        let mut update = params.get_mut("update").map(Value::take).unwrap_or_default();
        let session = params["sessionId"].as_str().unwrap_or(&self.session);
        let is_own = session == self.session || self.session.is_empty();
        let mut turn = self.latest(session);
        if is_own {
            self.follow_own_work(&update);
            turn = self.latest(&self.session);
        }
        if let Some(mode) = self.profile.and_then(|profile| profile.mode_announced_in(&update)) {
            update = json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode });
        }
        if is_own {
            self.read_title(&update);
        }
        let used = match (update["sessionUpdate"].as_str().unwrap_or_default(), turn) {
            ("current_mode_update" | "config_option_update", _) if is_own => {
                self.on_settings(turn, &update)
            }
            ("usage_update", _) => self.on_usage(turn, is_own, &update),
            ("available_commands_update", _) if is_own => self.on_commands(&update),
            // These matter only to a client that draws its own prompt box.
            ("available_commands_update" | "user_message_chunk", _) => true,
            (kind, Some(turn)) => self.on_turn_update(turn, kind, &update),
            (_, None) => self.turns.is_empty(),
        };
        if !used {
            let turn =
                turn.or(self.latest(&self.session)).map(|index| self.turns[index].id().clone());
            self.outbox.push(Report::Other { turn, update });
        }
    }

    /// Returns whether the update was understood.
    fn on_turn_update(&mut self, index: usize, kind: &str, update: &Value) -> bool {
        match kind {
            "agent_message_chunk" => return self.on_chunk(index, MessageKind::Text, update),
            "agent_thought_chunk" => return self.on_chunk(index, MessageKind::Thought, update),
            "subagent_update" => return self.on_subagent(index, update),
            "session_message" | "session_message_chunk" => {
                return self.on_subagent_message(index, update);
            }
            "tool_call" => {
                self.on_tool(index, ToolUpdate::read(update), Mention::Announcement);
            }
            "tool_call_update" => self.on_tool_update(index, ToolUpdate::read(update)),
            "plan" => self.turns[index].transcript.plan(wire::plan(update), &mut self.outbox),
            "notice" => {
                let parts = [&update["title"], &update["description"]].map(Value::as_str);
                let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
                self.turns[index].transcript.notice(text, &mut self.outbox);
            }
            "session_info_update" => {
                self.turns[index].failed |= self.profile.is_some_and(|p| p.signals_failure(update));
                if let Some(text) = self.profile.and_then(|profile| profile.retry_in(update)) {
                    self.turns[index].transcript.notice(text, &mut self.outbox);
                }
            }
            _ => return false,
        }
        true
    }

    fn on_chunk(&mut self, index: usize, kind: MessageKind, update: &Value) -> bool {
        let Some(text) = wire::text(&update["content"]) else { return false };
        let id = update["messageId"].as_str();
        let index = match id {
            Some(id) => self.owner(index, |turn| turn.transcript.has_message(id)),
            None => index,
        };
        let transcript = &mut self.turns[index].transcript;
        if self.profile.is_some_and(|profile| profile.retracts_text(update)) {
            transcript.retract(&mut self.outbox);
        }
        match self.profile.filter(|_| kind == MessageKind::Thought).and_then(|p| p.retry_in(update))
        {
            Some(retry) => transcript.notice(retry, &mut self.outbox),
            None => transcript.chunk(kind, id, text, &mut self.outbox),
        }
        true
    }

    /// The turn that an update belongs to: `index`, or an earlier turn of the same session if
    /// only that one `recognizes` it.
    pub(super) fn owner(&self, index: usize, recognizes: impl Fn(&Turn) -> bool) -> usize {
        let turn = &self.turns[index];
        if recognizes(turn) {
            return index;
        }
        let is_owner = |other: &Turn| other.session == turn.session && recognizes(other);
        self.turns.range(..index).rposition(is_owner).unwrap_or(index)
    }

    /// ACP counts cost by session, and the host by turn. A sub-agent's cost is in its parent's.
    fn on_usage(&mut self, turn: Option<usize>, is_own: bool, update: &Value) -> bool {
        self.on_usage_limit(&update["_meta"]["_claude/rateLimit"]);
        let mut usage = wire::usage(update);
        let total = usage.cost.take().filter(|_| is_own);
        self.cost = total.unwrap_or(self.cost);
        let is_baseline = total.is_some() && std::mem::take(&mut self.has_unknown_cost);
        if let Some(turn) = turn.map(|index| &mut self.turns[index]) {
            if is_baseline {
                turn.cost_before = self.cost;
            }
            if self.cost < turn.cost_before {
                // The agent has reset its total.
                turn.cost_before = 0.0;
            }
            usage.context_cost = total;
            usage.cost = total.filter(|_| !is_baseline).map(|total| total - turn.cost_before);
            self.outbox.push(Report::Usage { turn: turn.id().clone(), usage });
        }
        true
    }

    pub(super) fn on_permission(&mut self, rpc: Value, params: &Value) {
        let turn = self.turn_for_question(params["sessionId"].as_str().unwrap_or_default());
        let Some(index) = turn.filter(|_| !self.questions.is_full()) else {
            return self.peer.send(questions::reply(&rpc, None));
        };
        let tool = match &params["toolCall"] {
            call @ Value::Object(_) => self.on_tool_in_question(index, ToolUpdate::read(call)),
            _ => ToolCall::default(),
        };
        let switches = tool.kind == Some(ToolKind::SwitchMode)
            || self.profile.is_some_and(|profile| profile.leaves_plan_mode(&tool));
        let leaves_plan_mode = switches
            && (self.settings.mode() == Some(PLAN_MODE)
                || tool.input.as_ref().is_some_and(|input| input["plan"].is_string()));
        // One of the answers to a plan may be to go on in a blank conversation.
        self.claude.may_clear |= leaves_plan_mode;
        let kind = if leaves_plan_mode { InteractionKind::Plan } else { InteractionKind::Approval };
        let turn = self.turns[index].id().clone();
        self.outbox.push(self.questions.ask(turn, rpc, kind, tool, wire::options(params)));
    }
}
