//! Finds the directives in a text.

use std::str::FromStr;

use crate::peer::Error;

/// Each `[[verb argument]]`, as its two parts. An argument may hold brackets that are balanced.
pub fn directives(mut text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    while let Some(start) = text.find("[[") {
        text = &text[start..];
        let mut depth = 0;
        let closes = |byte| {
            depth += i64::from(byte == b'[') - i64::from(byte == b']');
            depth == 0
        };
        let Some(end) = text.bytes().position(closes) else { break };
        found.extend(text[2..=end].strip_suffix("]]").map(first_word));
        text = &text[end + 1..];
    }
    found
}

/// The first word, and all that follows the one space after it.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

pub fn number<T: FromStr>(word: &str) -> Result<T, Error> {
    word.trim().parse().map_err(|_| Error::script(format!("{word:?} is not a number")))
}

/// A number that may be left out.
pub fn number_or_zero(word: &str) -> Result<u64, Error> {
    if word.is_empty() { Ok(0) } else { number(word) }
}

/// Bytes, perhaps with `K` or `M`.
pub fn size(word: &str) -> Result<usize, Error> {
    match (word.strip_suffix('K'), word.strip_suffix('M')) {
        (Some(count), _) => Ok(number::<usize>(count)? << 10),
        (_, Some(count)) => Ok(number::<usize>(count)? << 20),
        _ => number(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_nest_and_keep_their_spaces() {
        let text = r#"do [[say  a ]] [[1] 2] [[hang]][[mcp t {"p":["[[say b]]"]}]] [[open"#;
        let expected = [("say", " a "), ("hang", ""), ("mcp", r#"t {"p":["[[say b]]"]}"#)];
        assert_eq!(directives(text), expected);
    }
}
