//! Styled lines: making text harmless, measuring it and wrapping it.

use std::fmt;

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const TAB_STOP: usize = 4;
/// A margin is left out if it would leave fewer columns than this.
const NARROWEST: usize = 4;

/// One row of a terminal. It displays with its colours.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// Its parts, which hold no control character and no tab.
    pub spans: Vec<Span>,
}

/// A part of a line with one style.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// What it says.
    pub text: String,
    /// How it looks.
    pub style: Style,
}

impl Span {
    pub(super) fn new(text: impl Into<String>, style: Style) -> Self {
        Self { text: text.into(), style }
    }
}

impl Line {
    /// What it says, with no colours.
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    /// How many columns it takes.
    pub fn width(&self) -> usize {
        self.spans.iter().map(|span| columns(&span.text)).sum()
    }

    pub(super) fn push(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            Some(last) if last.style == style => last.text.push_str(text),
            _ if text.is_empty() => {}
            _ => self.spans.push(Span::new(text, style)),
        }
    }

    pub(super) fn append(&mut self, other: &Self) {
        other.spans.iter().for_each(|span| self.push(&span.text, span.style));
    }
}

impl From<Span> for Line {
    fn from(span: Span) -> Self {
        Self { spans: vec![span] }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans.iter().try_for_each(|Span { text, style }| write!(f, "{style}{text}{style:#}"))
    }
}

fn columns(text: &str) -> usize {
    text.graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// The lines that `draw` gives for what is left of `width`, each after a margin.
pub(super) fn indented(
    first: &Span,
    rest: &Span,
    width: usize,
    draw: impl FnOnce(usize) -> Vec<Line>,
) -> Vec<Line> {
    let left = width.checked_sub(columns(&first.text)).filter(|&left| left >= NARROWEST);
    let Some(left) = left else { return draw(width) };
    let with_margin = |(place, line): (usize, Line)| {
        let Span { text, style } = if place == 0 { first } else { rest };
        let mut whole = Line::default();
        whole.push(if line.spans.is_empty() { text.trim_end() } else { text }, *style);
        whole.append(&line);
        whole
    };
    draw(left).into_iter().enumerate().map(with_margin).collect()
}

/// Where a line that is too long may break.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wrap {
    Never,
    /// Also next to a wide character, since Chinese and Japanese have no spaces.
    AtSpaces,
    AtSpacesIfPossible,
    Anywhere,
}

/// One character as a reader sees it.
struct Cell<'a> {
    text: &'a str,
    style: Style,
    width: usize,
}

impl Wrap {
    /// Untrusted `spans` as harmless lines of at most `width` columns.
    pub fn lines(self, spans: &[Span], width: usize) -> Vec<Line> {
        let lines = harmless(spans);
        match self {
            Self::Never => lines,
            _ => lines.iter().flat_map(|line| self.rows(line, width)).collect(),
        }
    }

    fn rows(self, line: &Line, width: usize) -> Vec<Line> {
        let mut cells = Vec::new();
        for Span { text, style } in &line.spans {
            let cell = |text| Cell { text, style: *style, width: UnicodeWidthStr::width(text) };
            cells.extend(text.graphemes(true).map(cell));
        }
        let is_gap = |cell: &&Cell<'_>| self != Self::Anywhere && cell.text == " ";
        let mut rows = Vec::new();
        let mut rest = cells.as_slice();
        while rows.is_empty() || !rest.is_empty() {
            let (taken, later) = rest.split_at(self.row_length(rest, width));
            let kept = taken.len() - taken.iter().rev().take_while(is_gap).count();
            let mut row = Line::default();
            taken[..kept].iter().for_each(|cell| row.push(cell.text, cell.style));
            rows.push(row);
            rest = &later[later.iter().take_while(is_gap).count()..];
        }
        rows
    }

    /// How many of `cells` the next row takes, which is at least one.
    fn row_length(self, cells: &[Cell<'_>], width: usize) -> usize {
        let mut used = 0;
        let fit = |cell: &&Cell<'_>| {
            used += cell.width;
            used <= width
        };
        let fitting = cells.iter().take_while(fit).count().max(1);
        if fitting >= cells.len() || self == Self::Anywhere {
            return fitting.min(cells.len());
        }
        let may_break =
            |&at: &usize| cells[at - 1..=at].iter().any(|c| c.text == " " || c.width > 1);
        (1..=fitting).rfind(may_break).unwrap_or_else(|| match self {
            Self::AtSpaces => (fitting..cells.len()).find(may_break).unwrap_or(cells.len()),
            _ => fitting,
        })
    }
}

/// Splits `spans` at newlines, turns tabs into spaces, and spells out control characters.
fn harmless(spans: &[Span]) -> Vec<Line> {
    let mut lines = Vec::new();
    let (mut line, mut column) = (Line::default(), 0);
    for Span { text, style } in spans {
        for part in text.split_inclusive(is_control) {
            let control = part.chars().next_back().filter(|&last| is_control(last));
            let ordinary = &part[..part.len() - control.map_or(0, char::len_utf8)];
            line.push(ordinary, *style);
            column += columns(ordinary);
            let shown = match control {
                None => continue,
                Some('\n') => {
                    lines.push(std::mem::take(&mut line));
                    column = 0;
                    continue;
                }
                Some('\t') => " ".repeat(TAB_STOP - column % TAB_STOP),
                Some(control) => control.escape_default().to_string(),
            };
            line.push(&shown, *style);
            column += shown.len();
        }
    }
    lines.push(line);
    lines
}

/// Whether `c` must not reach a terminal as it is.
///
/// Unicode's line separators and overrides of writing direction count, because they move what is shown.
#[doc(hidden)]
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
