//! Blocks and diffs as styled lines that fit a terminal.
//!
//! Only the 16 named colours are used, so that the terminal's own theme decides how they look.

mod code;
mod line;
mod prose;
mod table;

use anstyle::Style;

pub use self::code::{Change, diff};
#[doc(hidden)]
pub use self::line::is_control;
pub use self::line::{Line, Span};
use self::line::{Wrap, indented};
use crate::{Block, Item};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Draws the blocks of one text, all at once or as they settle.
#[derive(Debug, Clone, Copy, Default)]
pub struct Renderer {
    has_drawn: bool,
    keeps_long_lines: bool,
}

/// What holds a run of blocks.
#[derive(Clone, Copy)]
struct Parent {
    /// Whether nothing of it has been drawn yet.
    is_new: bool,
    is_item: bool,
}

impl Renderer {
    /// A renderer that breaks no line of code and no long word, such as an address. The terminal
    /// then wraps them, and they can be copied whole.
    pub fn with_long_code_lines() -> Self {
        Self { has_drawn: false, keeps_long_lines: true }
    }

    /// The lines of `blocks`, which follow those that it has drawn, in `width` columns.
    pub fn render(&mut self, blocks: &[Block], width: usize) -> Vec<Line> {
        let lines = self.preview(blocks, width);
        self.has_drawn |= !lines.is_empty();
        lines
    }

    /// The lines that [`Self::render`] would give, for blocks that may still change.
    pub fn preview(&self, blocks: &[Block], width: usize) -> Vec<Line> {
        self.blocks(blocks, width, Parent { is_new: !self.has_drawn, is_item: false })
    }

    fn blocks(&self, blocks: &[Block], width: usize, parent: Parent) -> Vec<Line> {
        let mut lines = Vec::new();
        for block in blocks {
            let is_first = parent.is_new && lines.is_empty();
            let is_sublist = parent.is_item && matches!(block, Block::List { .. });
            if !(is_first || is_sublist || block.continues()) {
                lines.push(Line::default());
            }
            lines.extend(self.block(block, width));
        }
        lines
    }

    fn block(&self, block: &Block, width: usize) -> Vec<Line> {
        let (words, code) = match self.keeps_long_lines {
            true => (Wrap::AtSpaces, Wrap::Never),
            false => (Wrap::AtSpacesIfPossible, Wrap::Anywhere),
        };
        match block {
            Block::Paragraph { content } => words.lines(&prose::spans(content, PLAIN), width),
            Block::Heading { level, content } => {
                let style = if *level <= 2 { BOLD.underline() } else { BOLD };
                words.lines(&prose::spans(content, style), width)
            }
            Block::Code { lines, .. } => {
                let margin = Span::new("  ", PLAIN);
                indented(&margin, &margin, width, |width| {
                    lines.iter().flat_map(|line| code.lines(&code::spans(line), width)).collect()
                })
            }
            Block::Quote { title, blocks, continues } => {
                let bar = Span::new("│ ", DIM);
                indented(&bar, &bar, width, |width| {
                    let title =
                        title.iter().flat_map(|it| words.lines(&[Span::new(it, BOLD)], width));
                    let parent = Parent { is_new: !continues, is_item: false };
                    title.chain(self.blocks(blocks, width, parent)).collect()
                })
            }
            Block::List { start, items, .. } => {
                let item = |(place, item): (usize, &Item)| {
                    self.item(item, start.map(|start| start.saturating_add(place)), width)
                };
                items.iter().enumerate().flat_map(item).collect()
            }
            Block::Table { align, head, rows, .. } => table::lines(align, head, rows, width),
            Block::Rule => vec![Line::from(Span::new("─".repeat(width), DIM))],
        }
    }

    fn item(&self, item: &Item, number: Option<usize>, width: usize) -> Vec<Line> {
        let marker = match (number, item.checked) {
            (Some(number), _) => format!("{number}. "),
            (None, Some(true)) => "☑ ".to_owned(),
            (None, Some(false)) => "☐ ".to_owned(),
            (None, None) => "• ".to_owned(),
        };
        let margin = Span::new(" ".repeat(marker.chars().count()), PLAIN);
        let first = if item.continues { margin.clone() } else { Span::new(marker, PLAIN) };
        indented(&first, &margin, width, |width| {
            // A numbered task has its box after its number.
            if number.is_some() && item.checked.is_some() {
                return self.item(item, None, width);
            }
            let parent = Parent { is_new: !item.continues, is_item: true };
            let lines = self.blocks(&item.blocks, width, parent);
            if lines.is_empty() { vec![Line::default()] } else { lines }
        })
    }
}
