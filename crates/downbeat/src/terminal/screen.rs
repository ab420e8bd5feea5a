//! An answer that streams to stdout, notes on stderr, and a status that stays below both.
//!
//! The cursor rests where the answer goes on, even in the middle of a line. The status is drawn
//! on the rows beneath it, and erased before anything else is written. Markdown is written in whole
//! lines once they are final, and until then shows at the top of the status.

use std::io;

use anyhow::Result;
use console::{measure_text_width, truncate_str};
use rustix::fs::FileType;

use super::clean::Cleaner;
use super::markdown::{self, Answer};
use super::{Stream, is_in_background, json_for_stdout};

const ERASE_BELOW: &str = "\x1b[J";
/// Moves down a row in the same column, and scrolls if it must.
const DOWN: &str = "\x0b";
const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const TAB_STOP: usize = 8;

pub struct Screen {
    unwritten: Vec<(Stream, String)>,
    cleaner: Cleaner,
    /// The answer so far, if it is drawn as Markdown.
    markdown: Option<Answer>,
    is_live: bool,
    has_status: bool,
    /// Whether the answer so far lacks a final newline.
    is_mid_line: bool,
    /// How far the cursor is from the start of its line, before wrapping.
    column: usize,
}

impl Screen {
    pub fn new() -> Self {
        // A program at the other end of a pipe may write to this terminal, at any moment.
        let is_piped = rustix::fs::fstat(io::stdout())
            .is_ok_and(|stdout| FileType::from_raw_mode(stdout.st_mode) == FileType::Fifo);
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        let is_live = Stream::Err.is_terminal() && !is_piped && !is_dumb;
        Self {
            unwritten: Vec::new(),
            cleaner: Cleaner::default(),
            markdown: None,
            is_live,
            has_status: false,
            is_mid_line: false,
            column: 0,
        }
    }

    /// Whether it shows a status.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Draws what `agent` answers as Markdown, where there is a status to show its open end.
    pub fn expect_answers_of(&mut self, agent: &str) {
        self.markdown = (self.is_live && markdown::is_drawn_for(agent)).then(Answer::new);
    }

    /// More of the answer: byte for byte, except that a terminal gets no control sequences.
    pub fn answer(&mut self, text: &str) {
        let cleaned = Stream::Out.is_terminal().then(|| self.cleaner.push(text));
        let text = cleaned.as_deref().unwrap_or(text);
        if let Some(answer) = &mut self.markdown {
            return answer.push(text);
        }
        if text.is_empty() {
            return;
        }
        self.write(Stream::Out, text);
        self.is_mid_line = !text.ends_with('\n');
        if cleaned.is_some() {
            self.advance(text);
        }
    }

    /// Ends the answer, and its line if it is in the middle of one.
    pub fn end_answer(&mut self) {
        self.write_markdown(Answer::finish);
        if self.is_mid_line {
            self.answer("\n");
        }
    }

    pub fn json_line(&mut self, json: &str) {
        self.write(Stream::Out, &json_for_stdout(json));
        self.write(Stream::Out, "\n");
    }

    /// Lines for the person, which stay.
    pub fn note(&mut self, painted: &str) {
        self.write_markdown(Answer::pause);
        if self.markdown.is_none() && Stream::Out.is_terminal() {
            self.end_answer();
        }
        self.write(Stream::Err, &Stream::Err.adapt(painted));
        self.write(Stream::Err, "\n");
    }

    /// Replaces the status. If it is too tall, its last lines show.
    pub fn status(&mut self, painted: &[String]) {
        self.erase_status();
        self.write_markdown(Answer::settle);
        let Some(size) =
            Stream::Err.size().filter(|_| self.is_live && !is_in_background(io::stderr()))
        else {
            return;
        };
        let width = usize::from(size.ws_col);
        let height = usize::from(size.ws_row);
        let open = self.markdown.as_ref().map(Answer::open).unwrap_or_default();
        let painted = [&open, painted].concat();
        let lines = &painted[painted.len().saturating_sub(height / 2)..];
        // On the last column a wrap is pending, which any move of the cursor would lose.
        if lines.is_empty() || (self.column > 0 && self.column.is_multiple_of(width)) {
            return;
        }
        let fit =
            |line: &String| truncate_str(&Stream::Err.adapt(line), width - 1, "…").into_owned();
        let text = lines.iter().map(fit).collect::<Vec<_>>().join("\r\n");
        let rows = lines.len();
        let down = if self.column > 0 { "\r\n" } else { "" };
        let make_room = format!("{}\x1b[{rows}A", DOWN.repeat(rows));
        self.write(Stream::Err, &format!("{make_room}{SAVE_CURSOR}{down}{text}{RESTORE_CURSOR}"));
        self.has_status = true;
    }

    /// Writes everything out. A reader that has stalled blocks no other work.
    pub async fn flush(&mut self) -> Result<()> {
        let pieces = std::mem::take(&mut self.unwritten);
        if pieces.is_empty() {
            return Ok(());
        }
        let write = move || pieces.iter().try_for_each(|(stream, text)| stream.write(text));
        tokio::task::spawn_blocking(write).await?
    }

    fn erase_status(&mut self) {
        if std::mem::take(&mut self.has_status) && !is_in_background(io::stderr()) {
            // The return also wipes out an echoed `^C`.
            let start = if self.column == 0 { "\r" } else { "" };
            self.write(Stream::Err, &format!("{start}{ERASE_BELOW}"));
        }
    }

    fn write_markdown(&mut self, take: fn(&mut Answer) -> Vec<String>) {
        for line in self.markdown.as_mut().map(take).unwrap_or_default() {
            self.write(Stream::Out, &Stream::Out.adapt(&line));
            self.write(Stream::Out, "\n");
        }
    }

    fn write(&mut self, stream: Stream, text: &str) {
        self.erase_status();
        match self.unwritten.last_mut() {
            Some((last, piece)) if *last == stream => piece.push_str(text),
            _ => self.unwritten.push((stream, text.to_owned())),
        }
    }

    fn advance(&mut self, text: &str) {
        let last_line = text.rsplit_once('\n').inspect(|_| self.column = 0);
        for (index, part) in last_line.map_or(text, |(_, last)| last).split('\t').enumerate() {
            if index > 0 {
                self.column = (self.column + 1).next_multiple_of(TAB_STOP);
            }
            self.column += measure_text_width(part);
        }
    }
}
