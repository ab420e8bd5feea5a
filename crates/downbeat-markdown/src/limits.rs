//! What bounds the work that a text can cause. Past a limit the text is kept, but plain.

use std::time::Duration;

/// The longest text that is read as Markdown in one piece.
pub const TEXT_BYTES: usize = 1 << 20;
/// The most elements that one text may have. A short table can have very many empty cells.
pub const ELEMENTS: usize = 200_000;
/// How deep quotes and lists nest, and how deep styles do.
pub const NESTING: usize = 16;
/// The longest address that is a link.
pub const ADDRESS_BYTES: usize = 2048;

/// The longest line of code that is coloured.
pub const COLOURED_LINE_BYTES: usize = 1000;
/// How much code one call colours.
pub const COLOURED_BYTES: usize = 128 << 10;
/// After this long one call colours no further line. Some syntaxes backtrack on odd input.
pub const COLOURING_TIME: Duration = Duration::from_secs(5);

/// How much of a stream may be unsettled. A longer paragraph or table is settled in pieces.
pub const OPEN_BYTES: usize = 16 << 10;
/// How much of its link definitions a stream remembers.
pub const DEFINITION_BYTES: usize = 4 << 10;
/// How much settled code a stream remembers, to colour the next line in its context.
pub const CODE_CONTEXT_BYTES: usize = 2 << 10;
