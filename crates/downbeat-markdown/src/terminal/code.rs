//! Code and diffs in colour.

use anstyle::AnsiColor;

use super::line::{Wrap, indented};
use super::{DIM, Line, PLAIN, Span};
use crate::{Token, TokenClass, highlight};

/// What a diff does to a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// Leaves it.
    Same,
    /// Adds it.
    Added,
    /// Removes it.
    Removed,
}

/// One hunk of a diff of the file at `path`, in `width` columns. Its lines have no newlines.
pub fn diff(path: &str, hunk: &[(Change, &str)], width: usize) -> Vec<Line> {
    // Each side is coloured by itself, since only that is valid code.
    let side = |without: Change| {
        let lines = hunk.iter().filter(|(change, _)| *change != without);
        let code: String = lines.map(|(_, text)| text.replace('\n', "\\n") + "\n").collect();
        highlight(&code, path).into_iter()
    };
    let (mut old, mut new) = (side(Change::Added), side(Change::Removed));
    let line = |(change, _): &(Change, &str)| {
        let (sign, style, tokens) = match change {
            Change::Same => (' ', PLAIN, old.next().and(new.next())),
            Change::Added => ('+', AnsiColor::Green.on_default(), new.next()),
            Change::Removed => ('-', AnsiColor::Red.on_default(), old.next()),
        };
        let mut spans = spans(&tokens.unwrap_or_default());
        // What has no colour of its own takes that of the change, so that changed lines stand out.
        for span in spans.iter_mut().filter(|span| span.style == PLAIN) {
            span.style = style;
        }
        let (first, rest) = (Span::new(format!("{sign} "), style.bold()), Span::new("  ", PLAIN));
        indented(&first, &rest, width, |width| Wrap::Anywhere.lines(&spans, width))
    };
    hunk.iter().flat_map(line).collect()
}

pub(super) fn spans(tokens: &[Token]) -> Vec<Span> {
    let style = |class| match class {
        TokenClass::Comment => DIM,
        TokenClass::String | TokenClass::Constant => AnsiColor::Yellow.on_default(),
        TokenClass::Keyword => AnsiColor::Magenta.on_default(),
        TokenClass::Function => AnsiColor::Blue.on_default(),
        TokenClass::Type => AnsiColor::Cyan.on_default(),
        TokenClass::Added => AnsiColor::Green.on_default(),
        TokenClass::Removed => AnsiColor::Red.on_default(),
    };
    tokens.iter().map(|token| Span::new(&token.text, token.class.map_or(PLAIN, style))).collect()
}
