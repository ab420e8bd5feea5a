//! What a word is, for a search.

use std::collections::{BTreeSet, HashSet};

use crate::limits;

/// The words of `text`: its runs of letters and digits, in lower case.
///
/// A store splits messages and queries with this alike, so no query is ever a database's syntax.
pub fn search_words(text: &str) -> BTreeSet<String> {
    // Most runs of a long text are repeats, and need no more work.
    let runs: HashSet<_> = text.split(|c: char| !c.is_alphanumeric()).collect();
    runs.into_iter().flat_map(words_of_run).map(folded).collect()
}

/// Where in `text` the first word starts that is also one of `query`.
pub(crate) fn first_match(text: &str, query: &str) -> Option<usize> {
    let wanted = search_words(query);
    let mut words = text.split(|c: char| !c.is_alphanumeric()).flat_map(words_of_run);
    let word = words.find(|word| wanted.contains(&folded(word)))?;
    Some(word.as_ptr().addr() - text.as_ptr().addr())
}

fn words_of_run(run: &str) -> impl Iterator<Item = &str> {
    let parts = run.split_inclusive(is_cjk).flat_map(|part| {
        let (word, character) = part.split_at(part.trim_end_matches(is_cjk).len());
        [word, character]
    });
    parts.filter(|word| !word.is_empty())
}

fn folded(word: &str) -> String {
    word[..word.floor_char_boundary(limits::SEARCHED_WORD_BYTES)].to_lowercase()
}

/// Chinese and Japanese put no space between words, so each of their characters counts as one.
fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_and_lowercased() {
        let words = Vec::from_iter(search_words("Größe\0of_the \"API\"设计v2 of"));
        assert_eq!(words, ["api", "größe", "of", "the", "v2", "计", "设"]);
    }

    #[test]
    fn a_long_word_is_cut_between_characters() {
        let words = Vec::from_iter(search_words(&format!("x{}", "é".repeat(1000))));
        assert_eq!(words, [format!("x{}", "é".repeat(127))]);
    }
}
