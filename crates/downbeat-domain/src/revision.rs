//! The versions of a tool call that its agent keeps replacing.
//!
//! # Invariant: the last version is kept exactly, and the log grows no faster than the updates
//!
//! Some agents send all of a call again whenever a little of it changes. So a version goes into the
//! log only while an allowance lasts, and otherwise replaces the one before it in the message's
//! row. The version that a call ends with is always logged.

use serde::{Deserialize, Serialize};

use crate::{Event, EventBody, Message, ReadRows, Reader, Result};

/// What the versions of any call may take in the log, so that an ordinary call loses none.
const FREE_BYTES: usize = 16 << 10;
/// What each further version adds to that.
const BYTES_PER_VERSION: usize = 64;
/// Roughly what the events of a logged version take besides its content.
const EVENT_BYTES: usize = 256;

/// What a message remembers once its call or its output has been replaced.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Revisions {
    count: usize,
    /// How many bytes of the log its versions have taken.
    spent: usize,
    /// Whether the message has a later version of the call than the log.
    pub is_call_unlogged: bool,
    /// The last version of the output, unless the log has it.
    pub unlogged_output: Option<String>,
    /// Where the versions of the output are in the message's chunks.
    pub chunks: Option<Chunks>,
}

/// The chunks of a message, joined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Chunks {
    pub length: usize,
    /// Where the last version that was logged begins.
    pub last_version: usize,
    pub ends_mid_line: bool,
}

impl Chunks {
    pub fn push(&mut self, text: &str) {
        self.length += text.len();
        self.ends_mid_line = !text.is_empty() && !text.ends_with('\n');
    }
}

impl Revisions {
    /// Counts a version of `bytes`, and returns whether it may be logged.
    ///
    /// One that is half as large as all before it always may, so a call that grows stays in sight.
    pub fn admit(&mut self, bytes: usize) -> bool {
        self.count += 1;
        let is_admitted = self.spent <= FREE_BYTES + self.count * BYTES_PER_VERSION + 2 * bytes;
        if is_admitted {
            self.spent += bytes + EVENT_BYTES;
        }
        is_admitted
    }
}

impl Message {
    /// The last version of its text. It may stop at any point after more than `enough` bytes.
    pub(crate) fn text(&self, rows: &dyn ReadRows, enough: usize) -> Result<String> {
        let revisions = self.revisions.as_deref();
        if let Some(output) = revisions.and_then(|it| it.unlogged_output.clone()) {
            return Ok(output);
        }
        let start = revisions.and_then(|it| it.chunks).map_or(0, |chunks| chunks.last_version);
        let mut text =
            rows.message_text(&self.session_key(), &self.id, enough.saturating_add(start))?;
        text.drain(..text.floor_char_boundary(start));
        Ok(text)
    }
}

impl Reader<'_> {
    /// Gives the last [`ToolCallRevised`](EventBody::ToolCallRevised) of each message in `events` the
    /// version that the log lacks. It stays empty if a later event of the log has that version.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn fill_in_revisions(&self, events: &mut [Event]) -> Result<()> {
        let mut filled = std::collections::BTreeSet::new();
        for event in events.iter_mut().rev() {
            let session = event.session_key();
            if let EventBody::ToolCallRevised { message, tool, output } = &mut event.body
                && filled.insert((session.clone(), message.clone()))
                && let Some(stored) = self.rows.message(&session, message)?
                && let Some(revisions) = stored.revisions
            {
                *tool = stored.tool.filter(|_| revisions.is_call_unlogged).map(Box::new);
                *output = revisions.unlogged_output;
            }
        }
        Ok(())
    }
}
