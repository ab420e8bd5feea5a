//! What a word is. Messages and queries are split here alike, so no query is ever FTS5 syntax.

use std::collections::BTreeSet;

/// What to index for `text`.
pub(super) fn document(text: &str) -> String {
    words(&text.to_lowercase()).collect::<Vec<_>>().join(" ")
}

/// The FTS5 expression for "every word of `text`", if it has any.
pub(super) fn query(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let quoted: BTreeSet<_> = words(&text).map(|word| format!("\"{word}\"")).collect();
    (!quoted.is_empty()).then(|| Vec::from_iter(quoted).join(" "))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| run.split_inclusive(stands_alone))
        .flat_map(|part| {
            let (word, character) = part.split_at(part.trim_end_matches(stands_alone).len());
            [word, character]
        })
        .filter(|word| !word.is_empty())
}

/// Chinese and Japanese put no space between words, so each of their characters counts as one.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_and_lowercased() {
        assert_eq!(document("Größe\0of_the \"API\"设计v2"), "größe of the api 设 计 v2");
    }

    #[test]
    fn a_query_has_no_operators() {
        assert_eq!(query("b* NOT (\"a b").as_deref(), Some(r#""a" "b" "not""#));
        assert_eq!(query(" *\"- "), None);
    }
}
