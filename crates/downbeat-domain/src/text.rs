//! Cutting text to a size.

/// Shortens `text` to at most `bytes`, between characters. Returns whether anything was cut.
pub(crate) fn cut(text: &mut String, bytes: usize) -> bool {
    let is_longer = text.len() > bytes;
    text.truncate(text.floor_char_boundary(bytes));
    is_longer
}
