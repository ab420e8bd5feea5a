//! Running text as styled spans.

use anstyle::{AnsiColor, Style};

use super::{DIM, Span};
use crate::Inline;

pub(super) fn spans(content: &[Inline], style: Style) -> Vec<Span> {
    let one = |inline: &Inline| match inline {
        Inline::Text { text } => vec![Span::new(text, style)],
        Inline::Code { text } => {
            vec![Span::new(text, style.fg_color(Some(AnsiColor::Cyan.into())))]
        }
        Inline::Emphasis { content } => spans(content, style.italic()),
        Inline::Strong { content } => spans(content, style.bold()),
        Inline::Strikethrough { content } => spans(content, style.strikethrough()),
        Inline::Link { target, content } => with_target(spans(content, style.underline()), target),
        Inline::Mention { target, content } => with_target(spans(content, style), target),
        Inline::Footnote { text } => vec![Span::new(format!("[{text}]"), DIM)],
    };
    content.iter().flat_map(one).collect()
}

/// A link's target is written out, unless its label already is the target.
fn with_target(mut label: Vec<Span>, target: &str) -> Vec<Span> {
    let text: String = label.iter().map(|span| span.text.as_str()).collect();
    let left_out = target.strip_suffix(text.strip_prefix("Image: ").unwrap_or(&text));
    if !matches!(left_out, Some("" | "http://" | "mailto:")) {
        label.push(Span::new(format!(" ({target})"), DIM));
    }
    label
}
