//! The rows that are to go into the scrollback, with a blank one between unlike things.

use downbeat_domain::MessageId;
use downbeat_markdown::terminal::{Line, Renderer};
use downbeat_markdown::{Block, Stream};

use crate::display::{self, units};
use crate::follow::Notes;
use crate::terminal::clean::{self, Cleaner};
use crate::terminal::{paint, wrap};

const MARGIN: usize = 2;
/// How much is shown of a long prompt.
const PROMPT_LINES: usize = 30;
/// Plain text is shown as code, behind a fence that is too long for a line of it to close.
const FENCE_LENGTH: usize = 1000;

#[derive(Default)]
pub struct Output {
    pub width: usize,
    /// Whether it drops what it is given, as for turns that are too old to show.
    pub is_muted: bool,
    /// Whether answers are the output of commands, and no Markdown.
    pub is_plain: bool,
    rows: Vec<String>,
    last: Option<Kind>,
    answer: Option<Answer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Paragraph,
    Answer,
    Note,
}

/// The message that is streaming.
struct Answer {
    id: MessageId,
    cleaner: Cleaner,
    stream: Stream,
    renderer: Renderer,
    has_begun: bool,
    lacks_fence: bool,
}

impl Output {
    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.rows)
    }

    /// A line that stands with others of its kind, such as a tool call.
    pub fn note(&mut self, painted: &str) {
        self.add(Kind::Note, wrap(painted, self.width));
    }

    /// Lines that stand apart.
    pub fn paragraph(&mut self, painted: &str) {
        if !painted.is_empty() {
            self.add(Kind::Paragraph, wrap(painted, self.width));
        }
    }

    pub fn error(&mut self, text: &str) {
        self.paragraph(&format!(
            "{} {}",
            paint::red("✗"),
            display::indented("  ", text).trim_start()
        ));
    }

    pub fn prompt(&mut self, text: &str) {
        let text = clean::text(text.trim_end());
        let line = |(at, line)| {
            format!("{} {}", if at == 0 { paint::cyan("›") } else { " ".into() }, paint::bold(line))
        };
        let mut lines: Vec<_> = text.lines().take(PROMPT_LINES).enumerate().map(line).collect();
        if let more @ 1.. = text.lines().count() - lines.len() {
            lines.push(paint::dim(format!("  and {}", units::count(more, "more line"))));
        }
        self.paragraph(&lines.join("\n"));
    }

    pub fn command(&mut self, text: &str) {
        self.paragraph(&paint::dim(format!("› {}", clean::line(text))));
    }

    /// More of the Markdown of the message `id`.
    pub fn answer(&mut self, id: &MessageId, text: &str) {
        if self.is_muted {
            return;
        }
        if self.answer.as_ref().is_some_and(|answer| answer.id != *id) {
            self.end_answer();
        }
        let mut answer = self.answer.take().unwrap_or_else(|| Answer {
            id: id.clone(),
            cleaner: Cleaner::default(),
            stream: Stream::default(),
            renderer: Renderer::default(),
            has_begun: false,
            lacks_fence: self.is_plain,
        });
        if std::mem::take(&mut answer.lacks_fence) {
            answer.stream.push(&format!("{}\n", "~".repeat(FENCE_LENGTH)));
        }
        let settled = answer.stream.push(&answer.cleaner.push(text));
        self.settle(&mut answer, &settled);
        self.answer = Some(answer);
    }

    pub fn is_answering(&self, id: &MessageId) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.id == *id)
    }

    pub fn end_answer(&mut self) {
        if let Some(mut answer) = self.answer.take() {
            let rest = std::mem::take(&mut answer.stream).finish();
            self.settle(&mut answer, &rest);
        }
    }

    /// The end of the answer, which may still change.
    pub fn unsettled(&self) -> Vec<String> {
        let Some(answer) = &self.answer else { return Vec::new() };
        let lines = answer.renderer.preview(&answer.stream.open(), self.text_width());
        let is_apart = !lines.is_empty() && (!answer.has_begun || self.last != Some(Kind::Answer));
        let gap = is_apart.then(String::new);
        gap.into_iter().chain(with_margin(&lines, answer.has_begun)).collect()
    }

    fn settle(&mut self, answer: &mut Answer, blocks: &[Block]) {
        let lines = answer.renderer.render(blocks, self.text_width());
        if lines.is_empty() {
            return;
        }
        if !answer.has_begun && self.last == Some(Kind::Answer) {
            self.rows.push(String::new());
        }
        self.add(Kind::Answer, with_margin(&lines, answer.has_begun));
        answer.has_begun = true;
    }

    fn text_width(&self) -> usize {
        self.width.saturating_sub(MARGIN).max(1)
    }

    fn add(&mut self, kind: Kind, rows: Vec<String>) {
        if self.is_muted {
            return;
        }
        if self.last.replace(kind) != Some(kind) || kind == Kind::Paragraph {
            self.rows.push(String::new());
        }
        self.rows.extend(rows);
    }
}

impl Notes for Output {
    const OUTPUT_LINES: usize = 3;

    fn note(&mut self, painted: &str) {
        self.note(painted);
    }

    fn is_live(&self) -> bool {
        true
    }
}

fn with_margin(lines: &[Line], has_begun: bool) -> Vec<String> {
    let row = |(at, line): (usize, &Line)| match line.width() {
        0 => String::new(),
        _ => format!("{} {line}", if at == 0 && !has_begun { "●" } else { " " }),
    };
    lines.iter().enumerate().map(row).collect()
}
