//! Adding to the transcript.

use super::Tx;
use super::revisions::{last_call_event, next_call_event, tool_event};
use crate::error::refuse;
use crate::{
    EventBody, Message, MessageId, MessageKind, MessageStatus, MessageUpdate, Outcome, Result,
    Role, ToolCall, Turn, TurnKey,
};

/// # Notices
impl Tx<'_> {
    /// Adds a notice to a turn, unless it already has one about `topic`.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn.
    pub fn notice(&mut self, turn: &TurnKey, topic: &str, text: &str) -> Result<()> {
        let id = MessageId::labeled("notice", format_args!("{}:{topic}", turn.id));
        if self.rows.message(&turn.session, &id)?.is_some() {
            return Ok(());
        }
        let notice = MessageUpdate::new(id, Role::System, MessageKind::Notice).appending(text);
        self.update_message(turn, &notice.with_status(MessageStatus::Completed))
    }

    pub(crate) fn update_message(&mut self, key: &TurnKey, update: &MessageUpdate) -> Result<()> {
        let turn = self.read().turn(key)?;
        let late = !turn.is_open();
        let mut message = match self.rows.message(&key.session, &update.id)? {
            None => self.open_message(&turn, update)?,
            Some(message)
                if (&message.turn, message.role, message.kind)
                    != (&key.id, update.role, update.kind) =>
            {
                refuse!(Conflict, "message {} has another turn, role or kind", update.id)
            }
            // Late text goes beside the answer, which stays as it was when the turn settled.
            Some(message) if late && message.is_answer() && !message.late => {
                let id = MessageId::labeled("late", &update.id);
                let has_text = !update.text.is_empty();
                let aside = MessageUpdate { id, ..update.clone() };
                return if has_text { self.update_message(key, &aside) } else { Ok(()) };
            }
            Some(message) => message,
        };

        let is_indexed = message.status != MessageStatus::Open;
        let indexed = is_indexed.then(|| message.search_text(&*self.rows)).transpose()?;
        let changed = self.update_details(&mut message, update)?
            | self.update_text(&mut message, update, late)?;
        let closing = closing_status(&message, update.status, late);
        if late && !message.late && (changed || closing.is_some()) {
            message.late = true;
            self.rows.put_message(&message)?;
        }
        match (closing, indexed.as_deref()) {
            (Some(status), indexed) => self.close_message(message, status, indexed),
            (None, Some(before)) if changed => self.rows.reindex_message(&message, before),
            (None, _) => Ok(()),
        }
    }

    pub(crate) fn close_open_messages(&mut self, turn: &TurnKey, outcome: Outcome) -> Result<()> {
        for message in self.rows.open_messages(turn)? {
            let is_whole = outcome == Outcome::Completed && is_prose(message.kind);
            let status = if is_whole { MessageStatus::Completed } else { MessageStatus::Aborted };
            self.close_message(message, status, None)?;
        }
        Ok(())
    }

    fn open_message(&mut self, turn: &Turn, update: &MessageUpdate) -> Result<Message> {
        let MessageUpdate { role, kind, .. } = *update;
        let key = turn.key();
        let late = !turn.is_open();
        let message = Message {
            workspace: turn.workspace.clone(),
            session: turn.session.clone(),
            turn: turn.id.clone(),
            id: update.id.clone(),
            role,
            kind,
            status: MessageStatus::Open,
            late,
            created_at: self.happened_at,
            tool: None,
            plan: Vec::new(),
            revisions: None,
        };
        self.rows.put_message(&message)?;
        self.emit_on(
            &key,
            EventBody::MessageOpened { message: update.id.clone(), role, kind, late },
        )?;
        if role == Role::Assistant {
            self.edit_session(&key.session, |session| session.has_output = true)?;
        }
        if message.is_answer() && !late {
            self.edit_turn(&key, |turn| turn.answer = Some(update.id.clone()))?;
        }
        if kind == MessageKind::Plan {
            self.edit_turn(&key, |turn| turn.planned = true)?;
            self.forget_earlier_plan(&key)?;
        }
        Ok(message)
    }

    /// A plan in a later turn is a new one, so the answer to the old one does not hold for it.
    fn forget_earlier_plan(&mut self, turn: &TurnKey) -> Result<()> {
        let Some(id) = self.read().session(&turn.session)?.answered_plan else { return Ok(()) };
        if self.rows.interaction(&id)?.is_none_or(|asked| asked.turn != turn.id) {
            self.edit_session(&turn.session, |session| session.answered_plan = None)?;
        }
        Ok(())
    }

    /// Applies the update's tool call and plan. Returns whether either changed.
    fn update_details(&mut self, message: &mut Message, update: &MessageUpdate) -> Result<bool> {
        let mut events = Vec::new();
        if let Some(newer) = &update.tool {
            let before = message.tool.take();
            let after = before.clone().unwrap_or_default().updated((**newer).clone());
            match before {
                None => events.push(tool_event(message, after.clone())),
                Some(before) if before == after => {}
                Some(before) => {
                    events.push(next_call_event(message, &after, changed_fields(&after, &before)));
                }
            }
            message.tool = Some(after);
        }
        if let Some(entries) = update.plan.as_ref().filter(|entries| **entries != message.plan) {
            message.plan.clone_from(entries);
            events.push(EventBody::Plan { message: message.id.clone(), entries: entries.clone() });
        }
        let changed = !events.is_empty();
        if changed {
            self.rows.put_message(message)?;
        }
        let turn = message.session_key().turn(&message.turn);
        events.into_iter().try_for_each(|body| self.emit_on(&turn, body))?;
        Ok(changed)
    }

    /// `indexed` is the text that it was found by so far, if it has been closed before.
    fn close_message(
        &mut self,
        message: Message,
        status: MessageStatus,
        indexed: Option<&str>,
    ) -> Result<()> {
        let mut message = Message { status, ..message };
        let turn = message.session_key().turn(&message.turn);
        let late = message.late;
        self.log_last_output(&mut message, late)?;
        let last_call = last_call_event(&mut message);
        self.rows.put_message(&message)?;
        match indexed {
            Some(before) => self.rows.reindex_message(&message, before)?,
            None => self.rows.index_message(&message)?,
        }
        last_call.into_iter().try_for_each(|event| self.emit_on(&turn, event))?;
        self.emit_on(&turn, EventBody::MessageClosed { message: message.id, status })
    }
}

/// The status that `message` is to close with, if it is to close or change its ending.
fn closing_status(
    message: &Message,
    asked: Option<MessageStatus>,
    late: bool,
) -> Option<MessageStatus> {
    use MessageStatus::{Aborted, Completed, Failed, Open};
    match (message.status, asked) {
        (Open, Some(status @ (Completed | Failed | Aborted))) => Some(status),
        (Open, None | Some(Open)) => {
            late.then_some(if is_prose(message.kind) { Completed } else { Aborted })
        }
        (Aborted, Some(status @ (Completed | Failed))) if late => Some(status),
        (Completed | Failed | Aborted, _) => None,
    }
}

/// Whether a message of this kind is complete without a result, unlike a tool call.
fn is_prose(kind: MessageKind) -> bool {
    matches!(kind, MessageKind::Text | MessageKind::Thought | MessageKind::Plan)
}

/// `after`, without the large fields that `before` already had.
fn changed_fields(after: &ToolCall, before: &ToolCall) -> ToolCall {
    ToolCall {
        diffs: if after.diffs == before.diffs { Vec::new() } else { after.diffs.clone() },
        input: if after.input == before.input { None } else { after.input.clone() },
        ..after.outline()
    }
}
