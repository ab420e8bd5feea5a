//! From the parser's tree to ours, for a range of the text's lines.

mod inline;

use std::ops::Range;

use comrak::Node;
use comrak::nodes::{ListType, NodeCodeBlock, NodeList, NodeTable, NodeValue, TableAlignment};

use self::inline::{inlines, link, text_of};
use crate::highlight::{self, Budget};
use crate::parse::first_line;
use crate::{Align, Block, Inline, Item, limits};

/// The longest name of a language.
const LANGUAGE_BYTES: usize = 100;

pub(crate) struct Converter<'a> {
    /// Counted from 1. A block that starts before them gives only the part that is within them.
    lines: Range<usize>,
    /// For each list that starts before `lines`, from the outermost, its first item's number.
    numbers: std::slice::Iter<'a, usize>,
    budget: &'a mut Budget,
    /// How many lines of the latest code block are not needed to colour those that follow.
    pub(crate) code_behind: usize,
}

impl<'a> Converter<'a> {
    pub(crate) fn new(lines: Range<usize>, numbers: &'a [usize], budget: &'a mut Budget) -> Self {
        Self { lines, numbers: numbers.iter(), budget, code_behind: 0 }
    }

    pub(crate) fn document(&mut self, root: Node<'_>) -> Vec<Block> {
        self.children(root, 0)
    }

    fn children(&mut self, parent: Node<'_>, depth: usize) -> Vec<Block> {
        let mut blocks = Vec::new();
        for node in parent.children() {
            if first_line(node) >= self.lines.end {
                break;
            }
            match &node.data().value {
                NodeValue::FootnoteDefinition(note) if depth < limits::NESTING => {
                    blocks.extend(footnote(&note.name, self.children(node, depth + 1)));
                }
                _ => blocks.extend(self.block(node, depth)),
            }
        }
        blocks
    }

    fn block(&mut self, node: Node<'_>, depth: usize) -> Option<Block> {
        let continues = first_line(node) < self.lines.start;
        let may_nest = depth < limits::NESTING;
        match &node.data().value {
            NodeValue::BlockQuote if may_nest => self.quote(node, None, depth),
            NodeValue::Alert(alert) if may_nest => {
                let title = alert.title.as_deref().unwrap_or(alert.alert_type.default_title());
                self.quote(node, Some(title.to_owned()), depth)
            }
            NodeValue::List(list) if may_nest => self.list(node, list, depth),
            NodeValue::CodeBlock(code) => self.code(node, code),
            NodeValue::Table(table) => self.table(node, table),
            _ if continues => None,
            NodeValue::Paragraph => Some(Block::Paragraph { content: inlines(node) }),
            NodeValue::Heading(heading) => {
                Some(Block::Heading { level: heading.level, content: inlines(node) })
            }
            NodeValue::ThematicBreak(_) => Some(Block::Rule),
            NodeValue::LinkReferenceDefinition(definition) => {
                let label = Inline::text(format!("[{}]: ", definition.label));
                let address = link(&definition.url, vec![Inline::text(&definition.url)]);
                Some(Block::Paragraph { content: [vec![label], address].concat() })
            }
            _ => Some(Block::plain(&text_of(node))),
        }
    }

    fn quote(&mut self, node: Node<'_>, title: Option<String>, depth: usize) -> Option<Block> {
        let (blocks, continues) = self.contents(node, depth)?;
        Some(Block::Quote { title: title.filter(|_| !continues), blocks, continues })
    }

    /// What a quote or an item holds and whether it continues, unless it has nothing to add.
    fn contents(&mut self, node: Node<'_>, depth: usize) -> Option<(Vec<Block>, bool)> {
        let continues = first_line(node) < self.lines.start;
        let blocks = self.children(node, depth + 1);
        (!continues || !blocks.is_empty()).then_some((blocks, continues))
    }

    fn list(&mut self, node: Node<'_>, list: &NodeList, depth: usize) -> Option<Block> {
        let continues = first_line(node) < self.lines.start;
        let remembered = if continues { self.numbers.next().copied() } else { None };
        let mut start = remembered.unwrap_or(list.start);
        let mut items = Vec::new();
        let end = self.lines.end;
        for item in node.children().take_while(|item| first_line(item) < end) {
            let Some((blocks, continues)) = self.contents(item, depth) else {
                start = start.saturating_add(1);
                continue;
            };
            let checked = match &item.data().value {
                NodeValue::TaskItem(task) => Some(task.symbol.is_some()),
                _ => None,
            };
            items.push(Item { checked, blocks, continues });
        }
        let start = (list.list_type == ListType::Ordered).then_some(start);
        (!items.is_empty()).then_some(Block::List { start, items, continues })
    }

    fn code(&mut self, node: Node<'_>, code: &NodeCodeBlock) -> Option<Block> {
        let continues = first_line(node) < self.lines.start;
        let before = self.lines.start.saturating_sub(first_line(node) + usize::from(code.fenced));
        let language = language_of(code).to_owned();
        let coloured = highlight::colour(&code.literal, &language, self.budget);
        self.code_behind = coloured.behind;
        let lines: Vec<_> = coloured.lines.into_iter().skip(before).collect();
        (!continues || !lines.is_empty()).then_some(Block::Code { language, lines, continues })
    }

    fn table(&self, node: Node<'_>, table: &NodeTable) -> Option<Block> {
        let continues = first_line(node) < self.lines.start;
        let cells = |row: Node<'_>| row.children().map(inlines).collect::<Vec<_>>();
        let head = node.first_child().filter(|_| !continues).map(cells).unwrap_or_default();
        let rows: Vec<_> = node.children().skip(1).map(cells).collect();
        let align = table.alignments.iter().map(|alignment| match alignment {
            TableAlignment::None | TableAlignment::Left => Align::Left,
            TableAlignment::Center => Align::Center,
            TableAlignment::Right => Align::Right,
        });
        let is_new = !continues || !rows.is_empty();
        is_new.then(|| Block::Table { align: align.collect(), head, rows, continues })
    }
}

/// The `rust` of a fence that says `rust,no_run` or `rust title="a"`.
pub(crate) fn language_of(code: &NodeCodeBlock) -> &str {
    let word = code.info.split(|c: char| c.is_whitespace() || ",`~&\\".contains(c)).next();
    word.filter(|word| word.len() <= LANGUAGE_BYTES).unwrap_or_default()
}

fn footnote(name: &str, mut blocks: Vec<Block>) -> Vec<Block> {
    let mark = vec![Inline::Footnote { text: name.to_owned() }, Inline::text(" ")];
    match blocks.first_mut() {
        Some(Block::Paragraph { content }) => drop(content.splice(..0, mark)),
        _ => blocks.insert(0, Block::Paragraph { content: mark }),
    }
    blocks
}
