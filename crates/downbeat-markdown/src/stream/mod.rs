//! Reading a text as it arrives.
//!
//! # Invariant: a stream holds a bounded amount of text
//!
//! So a chunk costs the same however much came before it. Lines whose meaning can no longer change
//! are given out and dropped. In their place stands a short preamble, which is Markdown that leaves
//! the parser where they left it: within the same lists, quotes and fence.

mod cut;
mod preamble;

use comrak::{Arena, Options};
use serde::{Deserialize, Serialize};

use self::cut::Cut;
use self::preamble::Preamble;
use crate::convert::Converter;
use crate::highlight::Budget;
use crate::parse::{document, github};
use crate::{Block, limits};

/// A text that arrives in chunks. It can be serialized, to go on in another process.
///
/// Each item of a list and each line of a fence settles by itself. The result is that of
/// [`parse`](crate::parse), except for what later text would change: a link that is defined after
/// its use stays as it was written, and so does a footnote. Definitions are therefore shown.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = MarkdownStream))]
#[serde(default, deny_unknown_fields)]
pub struct Stream {
    /// What stands for the settled text.
    preamble: String,
    /// The number of the item that the preamble is in, for each list from the outermost.
    numbers: Vec<usize>,
    /// The text that is not settled.
    open: String,
    /// Whether the last chunk ended in a carriage return.
    after_return: bool,
}

impl Stream {
    /// Adds `chunk`, and returns the blocks that it settles. They are final.
    pub fn push(&mut self, chunk: &str) -> Vec<Block> {
        let text = self.with_newlines(chunk);
        let mut rest = text.as_str();
        let mut budget = Budget::default();
        let mut settled = Vec::new();
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(limits::OPEN_BYTES));
            rest = later;
            self.open.push_str(piece);
            if piece.contains('\n') {
                settled.extend(self.settle(false, &mut budget));
            }
            while self.open.len() > limits::OPEN_BYTES {
                self.break_long_line();
                settled.extend(self.settle(true, &mut budget));
            }
        }
        settled
    }

    /// The blocks that are not settled, as they look so far.
    pub fn open(&self) -> Vec<Block> {
        if self.open.is_empty() {
            return Vec::new();
        }
        let lines = self.first_open_line()..usize::MAX;
        match document(&Arena::new(), &format!("{}{}", self.preamble, self.open), &options()) {
            Some(root) => {
                Converter::new(lines, &self.numbers, &mut Budget::default()).document(root)
            }
            None => vec![Block::plain(&self.open)],
        }
    }

    /// Ends the text, and returns the blocks that were not settled.
    pub fn finish(self) -> Vec<Block> {
        self.open()
    }

    /// How many bytes it holds, which is all that the next chunk has to read again.
    pub fn held_bytes(&self) -> usize {
        self.preamble.len() + self.open.len()
    }

    /// Gives out the lines that can no longer change, or with `all` every line that is complete.
    fn settle(&mut self, all: bool, budget: &mut Budget) -> Vec<Block> {
        let complete = self.open.rfind('\n').map_or(0, |newline| newline + 1);
        let text = format!("{}{}", self.preamble, &self.open[..complete]);
        // A task hides how far its item is indented, so the outline is read without tasks.
        let mut without_tasks = options();
        without_tasks.extension.tasklist = false;
        let arena = Arena::new();
        let Some(outline) = document(&arena, &text, &without_tasks) else {
            return self.settle_as_plain(complete);
        };
        let first = self.first_open_line();
        let line_count = text.matches('\n').count();
        let cut = Cut::find(outline, line_count, all);
        if cut.line <= first {
            return Vec::new();
        }
        let Some(root) = document(&arena, &text, &options()) else {
            return self.settle_as_plain(complete);
        };
        let mut converter = Converter::new(first..cut.line, &self.numbers, budget);
        let settled = converter.document(root);
        let preamble = Preamble::new(&cut, &self.numbers, first, converter.code_behind);

        let lines = self.open[..complete].split_inclusive('\n').take(cut.line - first);
        let settled_bytes: usize = lines.map(str::len).sum();
        self.open.drain(..settled_bytes);
        (self.preamble, self.numbers) = (preamble.text, preamble.numbers);
        settled
    }

    fn settle_as_plain(&mut self, bytes: usize) -> Vec<Block> {
        self.preamble.clear();
        self.numbers.clear();
        vec![Block::plain(self.open.drain(..bytes).as_str())]
    }

    /// Makes sure that a line is complete, by ending the only one at a space if it has one.
    fn break_long_line(&mut self) {
        if !self.open.contains('\n') {
            let end = self.open.floor_char_boundary(limits::OPEN_BYTES);
            let space = self.open[..end].rfind(' ').filter(|&space| space > end / 2);
            self.open.insert(space.map_or(end, |space| space + 1), '\n');
        }
    }

    fn first_open_line(&self) -> usize {
        self.preamble.matches('\n').count() + 1
    }

    /// `chunk` with every line ending as a newline, so that lines count as the parser counts them.
    fn with_newlines(&mut self, chunk: &str) -> String {
        let rest = chunk.strip_prefix('\n').filter(|_| self.after_return).unwrap_or(chunk);
        if !chunk.is_empty() {
            self.after_return = chunk.ends_with('\r');
        }
        rest.replace("\r\n", "\n").replace('\r', "\n")
    }
}

fn options() -> Options<'static> {
    let mut options = github();
    options.parse.leave_link_reference_definitions = true;
    options
}
