//! Finding where the settled part of a text ends.

use comrak::Node;
use comrak::nodes::NodeValue;

use crate::limits;
use crate::parse::first_line;

pub(super) struct Cut<'a> {
    /// The first line that is not settled, counted from 1.
    pub line: usize,
    /// The settled blocks that hold no others, in order.
    pub leaves: Vec<Node<'a>>,
    /// Whether the next line may be more of the last of them.
    pub is_within_leaf: bool,
}

impl<'a> Cut<'a> {
    /// Cuts `root`, whose `line_count` lines are complete, after all that no later line can change.
    /// With `all`, it cuts at the end.
    pub fn find(root: Node<'a>, line_count: usize, all: bool) -> Self {
        let mut leaves = Vec::new();
        collect_leaves(root, 0, &mut leaves);
        let Some(&last) = leaves.last() else {
            return Self { line: line_count + 1, leaves, is_within_leaf: false };
        };
        let reaches_end = last_line(last) >= line_count;
        let (is_closed, grows_by_lines) = match &last.data().value {
            NodeValue::CodeBlock(code) if code.fenced => {
                (code.closed || !reaches_end, !code.literal.is_empty())
            }
            NodeValue::Heading(_) | NodeValue::ThematicBreak(_) => (true, false),
            NodeValue::Paragraph | NodeValue::Table(_) => (!reaches_end, false),
            _ => (false, false),
        };
        if all || (grows_by_lines && !is_closed) {
            return Self { line: line_count + 1, leaves, is_within_leaf: !is_closed };
        }
        let mut next = leaves.pop_if(|_| !is_closed);
        while let Some(leaf) = leaves.pop_if(|leaf| affects_next_line(leaf, next)) {
            next = Some(leaf);
        }
        let line = leaves.last().map_or(0, |leaf| last_line(leaf) + 1);
        Self { line, leaves, is_within_leaf: false }
    }
}

/// Whether the lines after `leaf` would read differently after a preamble. A blank line ends an
/// empty item, and a table's header is read as a line of the paragraph above it.
fn affects_next_line(leaf: Node<'_>, next: Option<Node<'_>>) -> bool {
    let is_table_below = |next: Node<'_>| {
        matches!(next.data().value, NodeValue::Table(_)) && first_line(next) == last_line(leaf) + 1
    };
    match leaf.data().value {
        NodeValue::Item(_) => true,
        NodeValue::Paragraph => next.is_some_and(is_table_below),
        _ => false,
    }
}

/// What is nested past the limit counts as one leaf, since it is shown as one paragraph.
fn collect_leaves<'a>(parent: Node<'a>, depth: usize, leaves: &mut Vec<Node<'a>>) {
    for node in parent.children() {
        let inner_depth = match node.data().value {
            _ if node.first_child().is_none() => None,
            NodeValue::Item(_) => Some(depth),
            NodeValue::BlockQuote | NodeValue::Alert(_) | NodeValue::List(_) => {
                (depth < limits::NESTING).then_some(depth + 1)
            }
            _ => None,
        };
        match inner_depth {
            Some(depth) => collect_leaves(node, depth, leaves),
            None => leaves.push(node),
        }
    }
}

/// The parser's own end of a block may take in the blank lines after it.
fn last_line(leaf: Node<'_>) -> usize {
    let first = first_line(leaf);
    let after_first = |text: &str| text.lines().count().saturating_sub(1);
    match &leaf.data().value {
        NodeValue::CodeBlock(code) if code.fenced => {
            first + code.literal.lines().count() + usize::from(code.closed)
        }
        NodeValue::CodeBlock(code) => first + after_first(&code.literal),
        NodeValue::HtmlBlock(html) => first + after_first(&html.literal),
        NodeValue::Item(_) | NodeValue::ThematicBreak(_) => first,
        _ => leaf.data().sourcepos.end.line.max(first),
    }
}
