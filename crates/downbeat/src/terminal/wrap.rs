//! Fitting painted text into rows.

use console::AnsiCodeIterator;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

const RESET: &str = "\x1b[0m";
const TAB: &str = "    ";

/// The rows that `painted` takes at `width`. Nothing is cut, and each row has its own colours.
pub fn wrap(painted: &str, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    let mut in_force = String::new();
    for line in painted.replace('\t', TAB).split('\n') {
        let margin = console::strip_ansi_codes(line).chars().take_while(|&c| c == ' ').count();
        let indent = " ".repeat((margin + 2).min(width / 2));
        let options = Options::new(width.max(1))
            .subsequent_indent(&indent)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .wrap_algorithm(WrapAlgorithm::FirstFit);
        for row in textwrap::wrap(line, options) {
            let start = in_force.clone();
            for (code, _) in AnsiCodeIterator::new(&row).filter(|(_, is_code)| *is_code) {
                if code == RESET { in_force.clear() } else { in_force.push_str(code) }
            }
            rows.push(format!("{start}{row}{}", if in_force.is_empty() { "" } else { RESET }));
        }
    }
    rows
}

/// `painted` on one row of at most `width` columns.
pub fn cut(painted: &str, width: usize) -> String {
    match console::measure_text_width(painted) > width {
        true => console::truncate_str(painted, width, "…").into_owned(),
        false => painted.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::paint;

    #[test]
    fn wide_characters_fit_and_a_colour_goes_on_in_the_next_row() {
        let rows = wrap(&paint::red("日本語日本語"), 7);
        assert_eq!(rows, ["\x1b[31m日本\x1b[0m", "\x1b[31m  語日\x1b[0m", "\x1b[31m  本語\x1b[0m"]);
    }
}
