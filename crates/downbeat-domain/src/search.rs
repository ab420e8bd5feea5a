//! What a message is found by, and what a query looks for.
//!
//! A query's word matches any term that starts with it. So a word is indexed once, and an
//! identifier once from the start of each part: `parseConfigFile` also as `configfile` and `file`.

use std::collections::{BTreeSet, HashSet};

use crate::limits;

/// A longer word, or one of more parts, is data such as base64 and not an identifier.
const IDENTIFIER_BYTES: usize = 96;
const IDENTIFIER_PARTS: usize = 12;
/// How many characters make a term in an alphabet that puts no space between words.
const GRAM_CHARS: usize = 3;

/// One thing that a message must have to match a query.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct QueryTerm {
    /// Letters, digits and marks, so it is never a database's syntax.
    pub text: String,
    /// Whether a longer term that starts so will do.
    pub is_prefix: bool,
}

impl QueryTerm {
    /// Whether a message that is indexed by `terms` has this.
    pub fn is_in(&self, terms: &BTreeSet<String>) -> bool {
        let first = terms.range(self.text.clone()..).next();
        first.is_some_and(|it| *it == self.text || (self.is_prefix && it.starts_with(&self.text)))
    }
}

/// The terms that a message with this `text` is found by.
pub fn index_terms(text: &str) -> BTreeSet<String> {
    let mut terms = Vec::new();
    let mut characters = BTreeSet::new();
    let mut parts = BTreeSet::new();
    for (script, piece) in pieces(text) {
        match script {
            Script::Spaced => {
                terms.push(term_of(piece));
                parts.extend(part_starts(piece).into_iter().map(|start| term_of(&piece[start..])));
            }
            Script::Cjk => characters.extend(piece.chars()),
            Script::Unspaced => parts.extend(grams(piece).map(str::to_owned)),
        }
    }
    let mut terms =
        BTreeSet::from_iter(terms.into_iter().chain(characters.into_iter().map(String::from)));
    let mut bytes = 0;
    let mut fits = |term: &String| {
        bytes += term.len();
        bytes <= limits::INDEXED_BYTES
    };
    // Whole words come first, should not all fit.
    terms.retain(&mut fits);
    terms.extend(parts.into_iter().take_while(fits));
    terms
}

/// What a message must have to match `query`: all of these, of which there may be none.
pub fn query_terms(query: &str) -> Vec<QueryTerm> {
    let mut terms = BTreeSet::new();
    for (script, piece) in pieces(query) {
        let whole = |text: String| QueryTerm { text, is_prefix: false };
        match script {
            Script::Cjk => terms.extend(piece.chars().map(String::from).map(whole)),
            Script::Unspaced if piece.chars().count() >= GRAM_CHARS => {
                let full = grams(piece).filter(|gram| gram.chars().count() == GRAM_CHARS);
                terms.extend(full.map(String::from).map(whole));
            }
            // Nearly every message has a word that starts with any one letter.
            Script::Spaced | Script::Unspaced => {
                terms.insert(QueryTerm { text: term_of(piece), is_prefix: piece.len() > 1 });
            }
        }
    }
    let mut terms = Vec::from_iter(terms);
    terms.sort_by_key(|term| std::cmp::Reverse(term.text.len()));
    terms.truncate(limits::QUERY_TERMS);
    terms
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Spaced,
    Cjk,
    Unspaced,
}

impl Script {
    fn of(c: char) -> Self {
        match c {
            _ if c.is_ascii() => Self::Spaced,
            _ if is_cjk(c) => Self::Cjk,
            _ if is_unspaced(c) => Self::Unspaced,
            _ => Self::Spaced,
        }
    }
}

/// The runs of letters and digits in `text`, split where the kind of script changes.
fn pieces(text: &str) -> impl Iterator<Item = (Script, &str)> {
    // Most runs of a long text are repeats, and need no more work.
    HashSet::<&str>::from_iter(runs(text)).into_iter().flat_map(pieces_of_run)
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !is_unspaced(c)).filter(|run| !run.is_empty())
}

fn pieces_of_run(mut rest: &str) -> impl Iterator<Item = (Script, &str)> {
    std::iter::from_fn(move || {
        let script = Script::of(rest.chars().next()?);
        let end = rest.find(|c| Script::of(c) != script).unwrap_or(rest.len());
        let (piece, after) = rest.split_at(end);
        rest = after;
        Some((script, piece))
    })
}

/// Where the second and later parts of an identifier such as `parseHTTPBody2` start.
fn part_starts(word: &str) -> Vec<usize> {
    let is_plain = word.chars().all(char::is_lowercase);
    let is_hash = || word.len() > 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_plain || word.len() > IDENTIFIER_BYTES || is_hash() {
        return Vec::new();
    }
    let chars = Vec::from_iter(word.char_indices());
    let starts_part = |index: &usize| {
        let (before, c) = (chars[index - 1].1, chars[*index].1);
        let next_is_lower = chars.get(index + 1).is_some_and(|(_, next)| next.is_lowercase());
        before.is_numeric() != c.is_numeric()
            || (c.is_uppercase() && (!before.is_uppercase() || next_is_lower))
    };
    let starts = Vec::from_iter((1..chars.len()).filter(starts_part).map(|index| chars[index].0));
    if starts.len() < IDENTIFIER_PARTS { starts } else { Vec::new() }
}

/// The next few characters from each place in `piece`.
fn grams(piece: &str) -> impl Iterator<Item = &str> {
    piece.char_indices().map(|(start, _)| {
        let rest = &piece[start..];
        rest.char_indices().nth(GRAM_CHARS).map_or(rest, |(end, _)| &rest[..end])
    })
}

/// The start of `word` in lower case. A final sigma is as any other, since it may end a prefix.
fn term_of(word: &str) -> String {
    let lower = word[..word.floor_char_boundary(limits::SEARCHED_WORD_BYTES)].to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('ς', "σ").replace('\u{307}', "") }
}

/// The letters and marks of Thai, Lao, Myanmar and Khmer, which put no space between words.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e01}'..='\u{e3a}' | '\u{e40}'..='\u{e4e}' | '\u{e81}'..='\u{ece}')
        || matches!(c, '\u{1000}'..='\u{103f}' | '\u{1050}'..='\u{108f}' | '\u{1780}'..='\u{17d3}')
}

/// The words of `text`: its runs of letters and digits, in lower case.
///
/// A store that splits messages and queries with this finds whole words only. To find more, use
/// [`index_terms`] and [`query_terms`].
pub fn search_words(text: &str) -> BTreeSet<String> {
    // Most runs of a long text are repeats, and need no more work.
    let runs: HashSet<_> = text.split(|c: char| !c.is_alphanumeric()).collect();
    runs.into_iter().flat_map(words_of_run).map(folded).collect()
}

/// Where in `text` the first word is that matches one of `query`. A whole word comes before a part.
pub(crate) fn first_match(text: &str, query: &str) -> Option<usize> {
    let wanted = query_terms(query);
    let matches = |start: &&str, is_whole: bool| {
        let term = term_of(start);
        let is_part = |it: &QueryTerm| it.is_prefix || !it.text.is_ascii();
        wanted
            .iter()
            .any(|it| it.text == term || (!is_whole && is_part(it) && term.starts_with(&it.text)))
    };
    let starts = || {
        runs(text).flat_map(pieces_of_run).flat_map(|(script, piece)| {
            let later = match script {
                Script::Spaced => part_starts(piece),
                Script::Cjk | Script::Unspaced => piece.char_indices().map(|it| it.0).collect(),
            };
            std::iter::once(0).chain(later).map(move |start| &piece[start..])
        })
    };
    let start =
        [true, false].into_iter().find_map(|is_whole| starts().find(|it| matches(it, is_whole)))?;
    Some(start.as_ptr().addr() - text.as_ptr().addr())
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
    fn an_identifier_has_a_term_for_each_part_and_data_has_one() {
        let terms = |text| Vec::from_iter(index_terms(text));
        assert_eq!(terms("parseHTTPBody2"), ["2", "body2", "httpbody2", "parsehttpbody2"]);
        assert_eq!(terms("4e2fb62"), ["4e2fb62"]);
        assert_eq!(terms(&"aB".repeat(20)).len(), 1);
    }

    #[test]
    fn the_first_match_is_a_whole_word_or_else_the_start_of_a_part() {
        for (text, query, rest) in [
            ("catalog of a cat", "cat", "cat"),
            ("reconfigure parseConfigFile", "config", "ConfigFile"),
            ("ฉันชอบกินข้าวผัด", "ข้าว", "ข้าวผัด"),
            ("x 新设计了", "设计", "设计了"),
        ] {
            assert_eq!(&text[first_match(text, query).unwrap()..], rest);
        }
    }

    #[test]
    fn a_long_word_is_cut_between_characters() {
        let words = Vec::from_iter(search_words(&format!("x{}", "é".repeat(1000))));
        assert_eq!(words, [format!("x{}", "é".repeat(127))]);
    }
}
