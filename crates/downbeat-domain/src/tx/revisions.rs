//! Logging a message's text, and the [versions](crate::revision) of a tool call.

use super::Tx;
use crate::error::refuse;
use crate::revision::Chunks;
use crate::{
    Chunk, EventBody, Message, MessageKind, MessageUpdate, Result, ToolCall, TurnKey, limits,
};

impl Tx<'_> {
    /// Appends the update's text, or replaces the message's with it. Returns whether it has any.
    pub(super) fn update_text(
        &mut self,
        message: &mut Message,
        update: &MessageUpdate,
        late: bool,
    ) -> Result<bool> {
        if update.replaces_text {
            return self.replace_output(message, update.text.clone(), late).map(|()| true);
        }
        if update.text.is_empty() {
            return Ok(false);
        }
        match message.revisions.as_mut().and_then(|it| it.unlogged_output.take()) {
            Some(output) => self.replace_output(message, output + &update.text, late)?,
            None => {
                self.log_text(message, &update.text, late)?;
                if let Some(chunks) = message.revisions.as_mut().and_then(|it| it.chunks.as_mut()) {
                    chunks.push(&update.text);
                    self.rows.put_message(message)?;
                }
            }
        }
        Ok(true)
    }

    /// Logs the version of the output that only the row has. The caller writes the row.
    pub(super) fn log_last_output(&mut self, message: &mut Message, late: bool) -> Result<()> {
        let Some(revisions) = &mut message.revisions else { return Ok(()) };
        let Some(output) = revisions.unlogged_output.take() else { return Ok(()) };
        let mut chunks = match revisions.chunks {
            Some(chunks) => chunks,
            None => {
                let mut chunks = Chunks::default();
                chunks.push(&message.text(&*self.rows, usize::MAX)?);
                chunks
            }
        };
        // For a client that knows only how to append, and so shows one version after another.
        if chunks.ends_mid_line {
            self.log_text(message, "\n", late)?;
            chunks.push("\n");
        }
        let cleared = EventBody::ToolOutputCleared { message: message.id.clone() };
        self.emit_on(&turn_of(message), cleared)?;
        self.log_text(message, &output, late)?;
        chunks.last_version = chunks.length;
        chunks.push(&output);
        message.revisions.get_or_insert_default().chunks = Some(chunks);
        Ok(())
    }

    fn replace_output(&mut self, message: &mut Message, output: String, late: bool) -> Result<()> {
        if message.kind != MessageKind::ToolCall {
            refuse!(InvalidArgument, "only the output of a tool call can be replaced");
        }
        let revisions = message.revisions.get_or_insert_default();
        let is_admitted = revisions.admit(output.len());
        revisions.unlogged_output = Some(output);
        match is_admitted {
            true => self.log_last_output(message, late)?,
            false => self.emit_on(&turn_of(message), revised_event(message))?,
        }
        self.rows.put_message(message)
    }

    /// A long text is cut into several chunks, since every reader of the log holds a whole one.
    fn log_text(&mut self, message: &Message, mut text: &str, late: bool) -> Result<()> {
        let turn = turn_of(message);
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(limits::CHUNK_BYTES));
            let chunk = Chunk::new(message.id.clone(), piece.to_owned(), late);
            self.emit_on(&turn, EventBody::appending(message.role, message.kind, chunk))?;
            text = rest;
        }
        Ok(())
    }
}

/// The event for a new version of a call, which `changed` has the changed fields of.
pub(super) fn next_call_event(
    message: &mut Message,
    whole: &ToolCall,
    changed: ToolCall,
) -> EventBody {
    let revisions = message.revisions.get_or_insert_default();
    let news = if revisions.is_call_unlogged { whole.clone() } else { changed };
    let bytes = serde_json::to_vec(&news).map_or(0, |json| json.len());
    revisions.is_call_unlogged = !revisions.admit(bytes);
    match revisions.is_call_unlogged {
        true => revised_event(message),
        false => tool_event(message, news),
    }
}

/// The event for a call that has ended, with its large fields if the log lacks them.
pub(super) fn last_call_event(message: &mut Message) -> Option<EventBody> {
    let revisions = message.revisions.as_mut();
    let is_unlogged = revisions.is_some_and(|it| std::mem::take(&mut it.is_call_unlogged));
    let tool = message.tool.as_ref()?;
    Some(tool_event(message, if is_unlogged { tool.clone() } else { tool.outline() }))
}

pub(super) fn tool_event(message: &Message, tool: ToolCall) -> EventBody {
    EventBody::ToolCall {
        message: message.id.clone(),
        status: message.status,
        tool: Box::new(tool),
    }
}

fn revised_event(message: &Message) -> EventBody {
    EventBody::ToolCallRevised { message: message.id.clone(), tool: None, output: None }
}

fn turn_of(message: &Message) -> TurnKey {
    message.session_key().turn(&message.turn)
}
