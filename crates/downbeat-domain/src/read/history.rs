//! A conversation as text, for an agent that was not there.

use super::{BATCH, Reader};
use crate::text::cut;
use crate::{Message, MessageKind, Outcome, Page, Result, Role, SessionKey, Turn, TurnId, limits};

const TOOL_OUTPUT_BYTES: usize = 1000;
const MESSAGE_BYTES: usize = limits::SEED_BYTES / 4;
const LEFT_OUT: &str = "[Earlier messages are left out, because the transcript is too long.]\n\n";

/// Collects entries from the newest back, until they fill the limit.
#[derive(Default)]
struct HistoryBuffer {
    entries: Vec<String>,
    bytes: usize,
    is_full: bool,
    /// Whether it has reached a turn in which the agent left all earlier ones behind.
    is_cleared: bool,
}

impl HistoryBuffer {
    fn prepend(&mut self, entry: String) {
        self.is_full |= self.bytes + entry.len() > limits::SEED_BYTES - LEFT_OUT.len();
        if !self.is_full {
            self.bytes += entry.len();
            self.entries.push(entry);
        }
    }

    /// Adds as much of the end of `older` as fits.
    fn prepend_end_of(&mut self, older: &str) {
        older.split_inclusive("\n\n").collect::<Vec<_>>().into_iter().rev().for_each(|paragraph| {
            self.prepend(paragraph.to_owned());
        });
    }

    fn into_text(self) -> Option<String> {
        let note = self.is_full.then(|| LEFT_OUT.to_owned());
        let text: String = note.into_iter().chain(self.entries.into_iter().rev()).collect();
        (!text.is_empty()).then_some(text)
    }
}

impl Reader<'_> {
    /// A session's history up to the turn `last`, within [`limits::SEED_BYTES`].
    ///
    /// It starts with what the session itself was seeded with, or else with the last turn that
    /// cleared the conversation. The oldest part gives way first.
    pub(crate) fn history(
        &self,
        key: &SessionKey,
        last: Option<&TurnId>,
        including_last: bool,
    ) -> Result<Option<String>> {
        let mut buffer = HistoryBuffer::default();
        if let Some(last) = last.filter(|_| including_last) {
            self.prepend_turn(&mut buffer, &self.turn(&key.turn(last))?)?;
        }
        let mut beyond = last.cloned();
        while beyond.is_some() && !buffer.is_full && !buffer.is_cleared {
            let turns = self.rows.turns(key, &Page::newest(BATCH).beyond(beyond))?;
            turns.iter().try_for_each(|turn| self.prepend_turn(&mut buffer, turn))?;
            beyond = turns.last().map(|turn| turn.id.clone());
        }
        if let Some(inherited) = self.rows.collaboration(key)?.and_then(|made| made.seed)
            && !buffer.is_cleared
        {
            buffer.prepend_end_of(&inherited);
        }
        Ok(buffer.into_text())
    }

    fn prepend_turn(&self, buffer: &mut HistoryBuffer, turn: &Turn) -> Result<()> {
        if buffer.is_cleared || turn.files.rewound {
            return Ok(());
        }
        buffer.is_cleared = turn.cleared;
        match turn.outcome() {
            Some(Outcome::Completed) => {}
            Some(outcome) => buffer.prepend(format!("[That turn ended: {outcome}.]\n\n")),
            None => buffer.prepend("[That turn was still running.]\n\n".to_owned()),
        }
        let session = turn.key().session;
        let mut page = Page::newest(BATCH);
        while !buffer.is_full {
            let messages = self.rows.messages(&session, Some(&turn.id), &page)?;
            for message in &messages {
                if !buffer.is_full
                    && let Some(entry) = self.entry(message)?
                {
                    buffer.prepend(entry);
                }
            }
            let Some(oldest) = messages.last() else { break };
            page = page.beyond(Some(oldest.id.clone()));
        }
        Ok(())
    }

    fn entry(&self, message: &Message) -> Result<Option<String>> {
        let (mut heading, limit) = match (message.kind, message.role) {
            _ if message.is_retracted() => return Ok(None),
            (MessageKind::Thought | MessageKind::Notice, _) => return Ok(None),
            (MessageKind::ToolCall, _) => {
                let label = message.tool.as_ref().map_or("tool", |tool| tool.label());
                (format!("Tool call ({}) {label}", message.status), TOOL_OUTPUT_BYTES)
            }
            (MessageKind::Plan, _) => ("Plan".to_owned(), MESSAGE_BYTES),
            (MessageKind::CollaborationResult, _) => ("Result".to_owned(), MESSAGE_BYTES),
            (MessageKind::Text, Role::User) => ("User".to_owned(), MESSAGE_BYTES),
            (MessageKind::Text, _) => ("Assistant".to_owned(), MESSAGE_BYTES),
        };
        cut(&mut heading, TOOL_OUTPUT_BYTES);
        let mut text = message.text(self.rows, limit)?;
        for step in &message.plan {
            text.push_str(&format!("\n- ({}) {}", step.status, step.text));
        }
        if cut(&mut text, limit) {
            text.push_str("\n[The rest of this is left out.]");
        }
        Ok(Some(format!("{heading}: {}\n\n", text.trim())))
    }
}
