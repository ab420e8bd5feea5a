//! Running the parser within the limits.

use comrak::{Arena, Node, Options};

use crate::convert::Converter;
use crate::highlight::Budget;
use crate::{Block, limits};

/// Reads a whole text. One that is past a [limit](limits) comes back as one plain paragraph.
pub fn parse(text: &str) -> Vec<Block> {
    let mut options = github();
    options.extension.footnotes = true;
    options.parse.leave_footnote_definitions = true;
    match document(&Arena::new(), text, &options) {
        Some(root) => Converter::new(1..usize::MAX, &[], &mut Budget::default()).document(root),
        None => vec![Block::plain(text)],
    }
}

/// GitHub's dialect, but for footnotes, which need the whole text.
pub(crate) fn github() -> Options<'static> {
    let mut options = Options::default();
    options.extension.alerts = true;
    options.extension.autolink = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.extension.tasklist = true;
    options
}

/// The parser's own tree, or `None` past a limit.
pub(crate) fn document<'a>(
    arena: &'a Arena<'a>,
    text: &str,
    options: &Options,
) -> Option<Node<'a>> {
    if text.len() > limits::TEXT_BYTES {
        return None;
    }
    comrak::try_parse_document(arena, text, options, &|| arena.len() > limits::ELEMENTS).ok()
}

/// The line that `node` starts on, counted from 1.
pub(crate) fn first_line(node: Node<'_>) -> usize {
    node.data().sourcepos.start.line
}
