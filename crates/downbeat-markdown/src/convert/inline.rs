//! Running text. HTML stays text, and an image becomes a link to it.

use comrak::Node;
use comrak::nodes::NodeValue;

use crate::{Inline, limits};

const SAFE_SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

pub(super) fn inlines(parent: Node<'_>) -> Vec<Inline> {
    children(parent, 0, false)
}

fn children(parent: Node<'_>, depth: usize, is_in_link: bool) -> Vec<Inline> {
    let mut all = Vec::new();
    for next in parent.children().flat_map(|node| convert(node, depth, is_in_link)) {
        match (all.last_mut(), next) {
            (Some(Inline::Text { text }), Inline::Text { text: more }) => text.push_str(&more),
            (_, next) => all.push(next),
        }
    }
    all
}

fn convert(node: Node<'_>, depth: usize, is_in_link: bool) -> Vec<Inline> {
    let content = || children(node, depth + 1, is_in_link);
    let one = match &node.data().value {
        NodeValue::Code(code) => Inline::Code { text: code.literal.clone() },
        NodeValue::FootnoteReference(note) => Inline::Footnote { text: note.name.clone() },
        _ if depth >= limits::NESTING => Inline::text(text_of(node)),
        NodeValue::Emph(_) => Inline::Emphasis { content: content() },
        NodeValue::Strong(_) => Inline::Strong { content: content() },
        NodeValue::Strikethrough(_) => Inline::Strikethrough { content: content() },
        NodeValue::Link(to) if !is_in_link => {
            let label = children(node, depth + 1, true);
            return link(
                &to.url,
                if label.is_empty() { vec![Inline::text(&to.url)] } else { label },
            );
        }
        NodeValue::Image(image) => {
            let description = text_of(node);
            let name = if description.is_empty() { &image.url } else { &description };
            let label = vec![Inline::text(format!("Image: {name}"))];
            return if is_in_link { label } else { link(&image.url, label) };
        }
        _ => Inline::text(text_of(node)),
    };
    vec![one]
}

pub(super) fn link(target: &str, content: Vec<Inline>) -> Vec<Inline> {
    if target.is_empty() || target.len() > limits::ADDRESS_BYTES {
        return content;
    }
    let has =
        |scheme: &str| target.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    let is_safe = SAFE_SCHEMES.into_iter().any(has);
    let target = target.to_owned();
    vec![if is_safe {
        Inline::Link { target, content }
    } else {
        Inline::Mention { target, content }
    }]
}

/// All the text under `node`, however deep that goes.
pub(super) fn text_of(node: Node<'_>) -> String {
    let mut all = String::new();
    for node in node.descendants() {
        let value = &node.data().value;
        if value.block() && !all.is_empty() && !all.ends_with('\n') {
            all.push('\n');
        }
        all.push_str(match value {
            NodeValue::Text(text) => text,
            NodeValue::HtmlInline(text) => text,
            NodeValue::HtmlBlock(html) => &html.literal,
            NodeValue::Code(code) => &code.literal,
            NodeValue::CodeBlock(code) => &code.literal,
            NodeValue::SoftBreak | NodeValue::LineBreak => "\n",
            _ => "",
        });
    }
    all
}
