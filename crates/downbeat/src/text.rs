//! Text as people write and save it.

use std::path::{Path, PathBuf};

pub use downbeat_domain::spelling::parse_duration;

/// Bytes that are not text in an encoding that can be told for sure.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is not valid {encoding}; save it as UTF-8")]
pub struct Undecodable {
    line: usize,
    encoding: &'static str,
}

/// Reads UTF-8 with or without a byte order mark, or UTF-16 with one. The mark is dropped.
pub fn decode(mut bytes: Vec<u8>) -> Result<String, Undecodable> {
    match bytes.as_slice() {
        [0xFF, 0xFE, 0, 0, ..] => return Err(Undecodable { line: 1, encoding: "UTF-8" }),
        [0xFF, 0xFE, rest @ ..] => return decode_utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => return decode_utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, ..] => drop(bytes.drain(..3)),
        _ => {}
    }
    let fault = |valid: &[u8]| Undecodable { line: line_after(valid), encoding: "UTF-8" };
    let text = String::from_utf8(bytes)
        .map_err(|error| fault(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
    // No text has a NUL, but UTF-16 without its mark is full of them.
    match text.find('\0') {
        Some(position) => Err(fault(&text.as_bytes()[..position])),
        None => Ok(text),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Undecodable> {
    let fault =
        |valid: &str| Undecodable { line: line_after(valid.as_bytes()), encoding: "UTF-16" };
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| fault(&text))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(fault(&text)) }
}

/// The number of the line on which the text `start` ends.
pub fn line_after(start: &[u8]) -> usize {
    1 + start.iter().filter(|&&byte| byte == b'\n').count()
}

/// Replaces a leading `~` with the user's home folder.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if rest.as_os_str().is_empty() => home,
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "naïve 🎺\r\n";
        let marked = "\u{FEFF}naïve 🎺\r\n";
        let saved = [
            text.into(),
            marked.into(),
            utf16(marked, u16::to_le_bytes),
            utf16(marked, u16::to_be_bytes),
        ];
        for bytes in saved {
            assert_eq!(decode(bytes).as_deref(), Ok(text));
        }
    }

    #[test]
    fn what_cannot_be_told_is_refused_with_its_line() {
        let line = |bytes: Vec<u8>| decode(bytes).unwrap_err().line;
        assert_eq!(line(b"one\ncaf\xE9".to_vec()), 2);
        assert_eq!(line(utf16("no mark", u16::to_le_bytes)), 1);
        assert_eq!(line(b"\xFF\xFEa\0\n\0b".to_vec()), 2);
    }

    #[test]
    fn durations_have_units_or_are_seconds() {
        let millis = |text| parse_duration(text).map(|duration| duration.as_millis()).ok();
        assert_eq!(["500ms", "30s", "5m"].map(millis), [500, 30_000, 300_000].map(Some));
        assert_eq!(["2", "0.25", "1m30s"].map(millis), [2000, 250, 90_000].map(Some));
        assert_eq!(["2d", "1 month"].map(millis), [Some(172_800_000), None]);
        assert_eq!(["", "-1", "-5s", "soon", "nan", "1e30"].map(millis), [None; 6]);
    }
}
