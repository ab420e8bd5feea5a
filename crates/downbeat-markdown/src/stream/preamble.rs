//! Writing the Markdown that stands for the settled part of a text.
//!
//! After the second line of `1. Run:`, `   > a quote` it is `1. #`, `   > #`. An empty heading
//! fills each item and quote, since no later line can be more of a heading.

use comrak::Node;
use comrak::nodes::{ListDelimType, ListType, NodeList, NodeValue, TableAlignment};

use super::cut::Cut;
use crate::convert::language_of;
use crate::limits;
use crate::parse::first_line;

/// The most digits that an item's number may have.
const DIGITS: usize = 9;

#[derive(Default)]
pub(super) struct Preamble {
    pub text: String,
    /// The number of the item that it is in, for each list from the outermost.
    pub numbers: Vec<usize>,
    /// What starts a line within all its items and quotes.
    margin: String,
}

impl Preamble {
    /// `numbers` are those of the preamble before, which ended above the line `first_open`.
    /// `code_behind` is how many lines of an open fence to leave out.
    pub fn new(cut: &Cut<'_>, numbers: &[usize], first_open: usize, code_behind: usize) -> Self {
        let mut this = Self::default();
        this.define_links(&cut.leaves);
        let Some(&leaf) = cut.leaves.last() else { return this };

        let mut numbers = numbers.iter().copied();
        for node in Vec::from_iter(leaf.ancestors()).into_iter().rev() {
            match &node.data().value {
                NodeValue::BlockQuote | NodeValue::Alert(_) => {
                    this.margin.push_str("> ");
                    this.line("#");
                }
                NodeValue::Item(item) => {
                    let is_old = node.parent().is_some_and(|list| first_line(list) < first_open);
                    let remembered = if is_old { numbers.next() } else { None };
                    this.open_item(node, item, remembered);
                }
                _ => {}
            }
        }
        if cut.is_within_leaf {
            this.open_leaf(leaf, code_behind);
        }
        this
    }

    fn define_links(&mut self, leaves: &[Node<'_>]) {
        for leaf in leaves {
            if let NodeValue::LinkReferenceDefinition(link) = &leaf.data().value {
                let address = comrak::escape_commonmark_link_destination(&link.url);
                let definition = format!("[{}]: {address}", link.label);
                if self.text.len() + definition.len() < limits::DEFINITION_BYTES {
                    self.line(&definition);
                }
            }
        }
        if !self.text.is_empty() {
            self.line("#");
        }
    }

    fn open_item(&mut self, node: Node<'_>, item: &NodeList, list_start: Option<usize>) {
        let own_start = node.parent().and_then(|list| match &list.data().value {
            NodeValue::List(list) => Some(list.start),
            _ => None,
        });
        let place = node.preceding_siblings().count() - 1;
        self.numbers.push(list_start.or(own_start).unwrap_or(1).saturating_add(place));

        let marker = match item.list_type {
            ListType::Bullet => char::from(item.bullet_char).to_string(),
            ListType::Ordered => {
                let digits = item.padding.saturating_sub(2).clamp(1, DIGITS);
                let end = if item.delimiter == ListDelimType::Paren { ')' } else { '.' };
                format!("{:0digits$}{end}", 1)
            }
        };
        let (offset, padding) = (item.marker_offset, item.padding);
        self.line(&format!("{:offset$}{marker:padding$}#", ""));
        self.margin.push_str(&" ".repeat(offset + padding));
    }

    fn open_leaf(&mut self, leaf: Node<'_>, code_behind: usize) {
        match &leaf.data().value {
            NodeValue::CodeBlock(code) if code.fenced => {
                let offset = " ".repeat(code.fence_offset);
                let fence = char::from(code.fence_char).to_string().repeat(code.fence_length);
                self.line(&format!("{offset}{fence}{}", language_of(code)));
                for line in code.literal.lines().skip(code_behind) {
                    // After a margin a tab may be so narrow that its line would close the fence.
                    self.line(&format!("{offset}{}", line.replace('\t', "    ")));
                }
            }
            NodeValue::Table(table) => {
                let divider = |alignment: &TableAlignment| match alignment {
                    TableAlignment::None | TableAlignment::Left => "|-",
                    TableAlignment::Center => "|:-:",
                    TableAlignment::Right => "|-:",
                };
                self.line(&"|x".repeat(table.alignments.len()));
                self.line(&table.alignments.iter().map(divider).collect::<String>());
            }
            _ => {}
        }
    }

    fn line(&mut self, text: &str) {
        self.text.extend([self.margin.as_str(), text, "\n"]);
    }
}
