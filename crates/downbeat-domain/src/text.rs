//! Cutting text to a size.

/// Shortens `text` to at most `bytes`, between characters. Returns whether anything was cut.
pub(crate) fn cut(text: &mut String, bytes: usize) -> bool {
    let is_longer = text.len() > bytes;
    if is_longer {
        text.truncate(text.floor_char_boundary(bytes));
        text.shrink_to_fit();
    }
    is_longer
}

/// The first line of `text` that is not blank, with an ellipsis if it is over `bytes`.
pub(crate) fn first_line(text: &str, bytes: usize) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default().trim_end();
    let end = line.floor_char_boundary(bytes);
    format!("{}{}", &line[..end], if end < line.len() { "…" } else { "" })
}
