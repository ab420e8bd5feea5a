//! Making untrusted text safe to put on a terminal.

use anstyle_parse::state::{Action, State, state_change};
use downbeat_markdown::terminal::is_control;

/// The most of a label that is looked at. No terminal is wider.
const LINE_CHARS: usize = 500;

/// Strips control sequences from text that comes in pieces, wherever the pieces end.
#[derive(Default)]
pub struct Cleaner {
    state: State,
    after_return: bool,
}

impl Cleaner {
    pub fn push(&mut self, piece: &str) -> String {
        let mut cleaned = String::with_capacity(piece.len());
        for c in piece.chars() {
            if c == '\n' {
                // A sequence that never ends hides no more than the rest of its line.
                *self = Self::default();
                cleaned.push(c);
            } else if self.is_outside_a_sequence(c) {
                // A lone carriage return would overwrite what was shown.
                if std::mem::replace(&mut self.after_return, c == '\r') && c != '\r' {
                    cleaned.push('\n');
                }
                // A line separator still parts the words beside it.
                let c = if matches!(c, '\u{2028}' | '\u{2029}') { '\n' } else { c };
                cleaned.extend(Some(c).filter(|&c| matches!(c, '\n' | '\t') || !is_control(c)));
            }
        }
        cleaned
    }

    fn is_outside_a_sequence(&mut self, c: char) -> bool {
        if !c.is_ascii() {
            return self.state == State::Ground;
        }
        let (next, action) = state_change(self.state, c as u8);
        if next != State::Anywhere {
            self.state = next;
        }
        matches!(action, Action::Print | Action::Execute)
    }
}

/// `text` without control sequences.
pub fn text(text: &str) -> String {
    Cleaner::default().push(text)
}

/// The start of `text` on one line, without control sequences.
pub fn line(untrusted: &str) -> String {
    let end = untrusted.char_indices().nth(LINE_CHARS).map(|(offset, _)| offset);
    let start = text(&untrusted[..end.unwrap_or(untrusted.len())]);
    let words = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if end.is_some() { words + "…" } else { words }
}

/// `text` with its control and invisible characters spelled out, for what must be seen exactly to
/// be approved.
pub fn exact(text: &str) -> String {
    escaping(text, |c| is_control(c) || is_invisible(c), |c| c.escape_default().to_string())
}

/// The same JSON, with the control characters that JSON leaves alone escaped.
pub fn json(json: &str) -> String {
    escaping(json, is_control, |c| format!("\\u{:04x}", u32::from(c)))
}

fn escaping(text: &str, is_escaped: fn(char) -> bool, escape: impl Fn(char) -> String) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut escaped, c| {
        match is_escaped(c) && !matches!(c, '\n' | '\t') {
            true => escaped.push_str(&escape(c)),
            false => escaped.push(c),
        }
        escaped
    })
}

/// What passes for a space, and Unicode's default ignorable code points.
fn is_invisible(c: char) -> bool {
    (c.is_whitespace() && c != ' ')
        || matches!(u32::from(c), 0xad | 0x34f | 0x61c | 0x115f..=0x1160 | 0x17b4..=0x17b5)
        || matches!(u32::from(c), 0x180b..=0x180f | 0x200b..=0x200f | 0x2060..=0x206f | 0x2800)
        || matches!(u32::from(c), 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb)
        || matches!(u32::from(c), 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_is_stripped_wherever_it_is_split() {
        let dirty = "a\x1b[31mé\x1b]0;title\x07b\u{9b}\x08\r\nc\rd";
        for (split, _) in dirty.char_indices() {
            let mut cleaner = Cleaner::default();
            let cleaned = cleaner.push(&dirty[..split]) + &cleaner.push(&dirty[split..]);
            assert_eq!(cleaned, "aéb\nc\nd", "split at {split}");
        }
    }

    #[test]
    fn a_sequence_that_never_ends_hides_one_line() {
        assert_eq!(text("a\x1b]hidden\nshown"), "a\nshown");
    }

    #[test]
    fn a_line_separator_is_a_newline_and_json_escapes_it() {
        assert_eq!(text("a\u{2028}b\u{202e}c"), "a\nbc");
        assert_eq!(json("\"a\u{2029}\""), r#""a\u2029""#);
    }

    #[test]
    fn a_command_cannot_hide_part_of_itself() {
        assert_eq!(exact("rm x\r\x1b[2Kls \u{202e}é"), r"rm x\r\u{1b}[2Kls \u{202e}é");
        assert_eq!(exact("rm a\u{200b}b"), r"rm a\u{200b}b");
        assert_eq!(exact("rm a\u{a0}b\u{3164}\t"), "rm a\\u{a0}b\\u{3164}\t");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let cleaned = json("\"a\u{9b}2J\"");
        assert!(cleaned.is_ascii());
        assert_eq!(serde_json::from_str::<String>(&cleaned).unwrap(), "a\u{9b}2J");
    }
}
