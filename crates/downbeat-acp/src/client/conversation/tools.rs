//! Gives each mention of a tool call to the right call, in the right turn.
//!
//! An agent may reuse an id, update a call that it never announced, or give no id at all. So an id
//! only narrows the choice, and what the message says of the call decides.

use downbeat_domain::ToolCall;

use super::Conversation;
use crate::client::tool::Mention;
use crate::client::wire::{Progress, ToolUpdate};

impl Conversation {
    /// Handles a `tool_call_update` that came in turn `index`. It may be late news of the last turn.
    pub(super) fn on_tool_update(&mut self, index: usize, update: ToolUpdate) {
        let owner = self.owner(index, |turn| match turn.id() == self.turns[index].id() {
            true => turn.transcript.find_tool(&update, Mention::Update, self.profile).is_some(),
            false => turn.transcript.has_late_update(&update, self.profile),
        });
        self.on_tool(owner, update, Mention::Update);
    }

    /// Records the call that a request for permission is about, and returns all that is known of it.
    pub(super) fn on_tool_in_question(&mut self, index: usize, update: ToolUpdate) -> ToolCall {
        // Its content and status describe the question, not the call's progress.
        let update = ToolUpdate { progress: None, output: None, ..update };
        let position = self.on_tool(index, update, Mention::Question);
        self.turns[index].transcript.tool(position).call.clone()
    }

    /// Applies `update` to its call in turn `index`, or to a new one. Returns the call's position.
    pub(super) fn on_tool(&mut self, index: usize, update: ToolUpdate, mention: Mention) -> usize {
        let turn = &mut self.turns[index];
        let position =
            turn.transcript.find_tool(&update, mention, self.profile).unwrap_or_else(|| {
                let since = self.watermark.tool_opened();
                let position = turn.transcript.open_tool(&update.id, since, &mut self.outbox);
                if turn.canceling {
                    turn.mark_commands_for_kill();
                }
                position
            });
        if let Some(Progress::Ended(_)) = update.progress {
            self.watermark.tool_ended();
        }
        turn.transcript.update_tool(position, update, mention, self.profile, &mut self.outbox);
        position
    }
}
