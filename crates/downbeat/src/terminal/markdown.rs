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
    stream: downbeat_markdown::Stream,
    renderer: Renderer,
}

impl Answer {
    pub fn new() -> Self {
        Self { stream: Default::default(), renderer: Renderer::with_long_code_lines() }
    }

    /// The lines that `text` settles.
    pub fn push(&mut self, text: &str) -> Vec<String> {
        strings(&self.renderer.render(&self.stream.push(text), width()))
    }

    /// The lines that may still change.
    pub fn open(&self) -> Vec<String> {
        strings(&self.renderer.preview(&self.stream.open(), width()))
    }

    /// Ends the open line or paragraph early and returns it, so that something else can follow it.
    pub fn pause(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        // One newline ends a line of code, and two end a paragraph.
        for _ in 0..2 {
            if !self.stream.open().is_empty() {
                lines.extend(self.push("\n"));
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
