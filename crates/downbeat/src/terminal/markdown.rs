//! An agent's Markdown as painted lines for stdout.

use downbeat_markdown::terminal::{Line, Renderer};

use super::{Stream, clean};

/// The agent whose answers are a command's output.
const SHELL_AGENT: &str = "shell";
/// The width of a terminal that does not say.
const USUAL_WIDTH: usize = 80;

/// Whether the answers of `agent` are drawn as Markdown. A pipe gets them as they were written.
pub fn is_drawn_for(agent: &str) -> bool {
    Stream::Out.is_terminal() && agent != SHELL_AGENT
}

/// A whole answer.
pub fn painted(text: &str) -> String {
    let blocks = downbeat_markdown::parse(&clean::text(text));
    strings(&Renderer::with_long_code_lines().render(&blocks, width())).join("\n")
}

/// An answer that is still arriving.
pub struct Answer {
    /// What has come since the last drawing. One large chunk costs less than many small ones.
    unread: String,
    stream: downbeat_markdown::Stream,
    renderer: Renderer,
}

impl Answer {
    pub fn new() -> Self {
        Self {
            unread: String::new(),
            stream: Default::default(),
            renderer: Renderer::with_long_code_lines(),
        }
    }

    pub fn push(&mut self, text: &str) {
        self.unread.push_str(text);
    }

    /// The lines that have become final since the last call.
    pub fn settle(&mut self) -> Vec<String> {
        let blocks = self.stream.push(&std::mem::take(&mut self.unread));
        strings(&self.renderer.render(&blocks, width()))
    }

    /// All that is left. What comes next is a new answer.
    pub fn finish(&mut self) -> Vec<String> {
        let lines = [self.settle(), self.open()].concat();
        *self = Self::new();
        lines
    }

    /// The lines after those of [`Self::settle`], which may still change.
    pub fn open(&self) -> Vec<String> {
        strings(&self.renderer.preview(&self.stream.open(), width()))
    }

    /// Ends the open line or paragraph early and returns it, so that something else can follow it.
    pub fn pause(&mut self) -> Vec<String> {
        let mut lines = self.settle();
        // One newline ends a line of code, and two end a paragraph.
        for _ in 0..2 {
            if !self.stream.open().is_empty() {
                self.push("\n");
                lines.extend(self.settle());
            }
        }
        lines
    }
}

/// The last column stays free, as it does in the status, where open lines are shown.
fn width() -> usize {
    Stream::Out.width().unwrap_or(USUAL_WIDTH) - 1
}

fn strings(lines: &[Line]) -> Vec<String> {
    lines.iter().map(Line::to_string).collect()
}
