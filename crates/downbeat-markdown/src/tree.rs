//! What a text means, with no markup left in it.

use serde::Serialize;

use crate::Token;

/// A part of a text that has lines of its own.
///
/// A [`Stream`](crate::Stream) gives long blocks in pieces. A piece that `continues` is more of the
/// block just before it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = MarkdownBlock, no_recursion))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// Running text.
    Paragraph {
        /// What it says.
        content: Vec<Inline>,
    },
    /// A heading.
    Heading {
        /// From 1 to 6.
        level: u8,
        /// What it says.
        content: Vec<Inline>,
    },
    /// Fenced or indented code.
    Code {
        /// The first word after the fence, or empty.
        language: String,
        /// Each line, without its newline.
        lines: Vec<Vec<Token>>,
        /// Whether it is more of the block before it.
        continues: bool,
    },
    /// A quotation, or one of GitHub's alerts.
    Quote {
        /// An alert's title, such as `Warning`.
        title: Option<String>,
        /// What it holds.
        blocks: Vec<Block>,
        /// Whether it is more of the block before it.
        continues: bool,
    },
    /// A list.
    List {
        /// The number of the first of `items`, if they are numbered.
        start: Option<usize>,
        /// Its items.
        items: Vec<Item>,
        /// Whether it is more of the block before it.
        continues: bool,
    },
    /// A table.
    Table {
        /// One for each column.
        align: Vec<Align>,
        /// The cells of the header. A piece that continues has none.
        head: Vec<Vec<Inline>>,
        /// The cells of each other row.
        rows: Vec<Vec<Vec<Inline>>>,
        /// Whether it is more of the block before it.
        continues: bool,
    },
    /// A horizontal line.
    Rule,
}

impl Block {
    /// Whether it is more of the block before it.
    pub fn continues(&self) -> bool {
        match self {
            Self::Code { continues, .. }
            | Self::Quote { continues, .. }
            | Self::List { continues, .. }
            | Self::Table { continues, .. } => *continues,
            Self::Paragraph { .. } | Self::Heading { .. } | Self::Rule => false,
        }
    }

    pub(crate) fn plain(text: &str) -> Self {
        Self::Paragraph { content: vec![Inline::text(text.trim_end())] }
    }
}

/// One item of a list.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = MarkdownItem, no_recursion))]
#[non_exhaustive]
pub struct Item {
    /// Whether it is done, if it is a task.
    pub checked: Option<bool>,
    /// What it holds.
    pub blocks: Vec<Block>,
    /// Whether it is more of the item before it.
    pub continues: bool,
}

/// How the cells of a column line up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = MarkdownAlign))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Align {
    /// At the left.
    Left,
    /// In the middle.
    Center,
    /// At the right.
    Right,
}

/// A part of running text.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = MarkdownInline, no_recursion))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Inline {
    /// Plain text. A newline in it breaks the line, as in a comment on GitHub.
    Text {
        /// The text.
        text: String,
    },
    /// Code.
    Code {
        /// The code.
        text: String,
    },
    /// Emphasis.
    Emphasis {
        /// What has it.
        content: Vec<Inline>,
    },
    /// Strong emphasis.
    Strong {
        /// What has it.
        content: Vec<Inline>,
    },
    /// Text that is struck out.
    Strikethrough {
        /// What is struck out.
        content: Vec<Inline>,
    },
    /// A link that is safe to follow.
    Link {
        /// An `http`, `https` or `mailto` address.
        target: String,
        /// Its label.
        content: Vec<Inline>,
    },
    /// A link to anything else, such as a file. Its target may be shown, but never followed.
    Mention {
        /// What it names.
        target: String,
        /// Its label.
        content: Vec<Inline>,
    },
    /// The mark of a footnote, in the text and at the start of the note.
    Footnote {
        /// Its name.
        text: String,
    },
}

impl Inline {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}
