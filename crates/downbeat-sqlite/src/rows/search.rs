//! Turns text into documents and queries for FTS5, split into words as the domain does it.

use downbeat_domain::search_words;

/// What to index for `text`.
pub(super) fn document(text: &str) -> String {
    Vec::from_iter(search_words(text)).join(" ")
}

/// The FTS5 expression for "every word of `text`", if it has any.
pub(super) fn query(text: &str) -> Option<String> {
    let quoted: Vec<_> = search_words(text).iter().map(|word| format!("\"{word}\"")).collect();
    (!quoted.is_empty()).then(|| quoted.join(" "))
}
