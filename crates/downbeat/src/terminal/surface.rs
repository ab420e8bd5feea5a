//! Rows that stay in the scrollback, and a live area below them that is redrawn.
//!
//! # Invariant: between frames the cursor rests, hidden, at the start of the live area
//!
//! Some terminals wrap their rows anew when they are resized, and others cut them. Both keep the
//! cursor on its row, so the live area can always be erased from there.

use console::AnsiCodeIterator;

use super::wrap::cut;

/// Holds the picture until the frame is whole, and keeps a row that is too wide from wrapping.
const BEGIN_FRAME: &str = "\x1b[?2026h\x1b[?7l";
const END_FRAME: &str = "\x1b[?7h\x1b[?2026l";
const ERASE_ROW: &str = "\x1b[2K";
const ERASE_BELOW: &str = "\x1b[J";
pub const REVERSE: &str = "\x1b[7m";
pub const END_REVERSE: &str = "\x1b[27m";

/// The room to draw in. The last column is left out, since terminals differ in how they wrap there.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

pub(super) struct Surface {
    has_colour: bool,
    size: Size,
    live: Vec<String>,
}

impl Surface {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, size: Size::default(), live: Vec::new() }
    }

    /// Makes the next frame draw every row.
    pub fn forget(&mut self) {
        self.live.clear();
    }

    /// What to write to add `kept` to the scrollback, and to show `live` below. If that is too
    /// tall, its last rows show. It is empty if nothing has changed.
    pub fn frame(&mut self, kept: &[String], live: &[String], size: Size) -> String {
        if std::mem::replace(&mut self.size, size) != size || !kept.is_empty() {
            self.forget();
        }
        let live = &live[live.len().saturating_sub(size.height)..];
        let mut live: Vec<_> = live.iter().map(|row| cut(&self.safe(row), size.width)).collect();
        live.resize(live.len().max(1), String::new());
        if live == self.live {
            return String::new();
        }
        let mut frame = format!("{BEGIN_FRAME}\r");
        for row in kept {
            frame += &format!("{ERASE_ROW}{}\r\n", self.safe(row));
        }
        let last = live.len() - 1;
        for (index, row) in live[..last].iter().enumerate() {
            if self.live.get(index) != Some(row) {
                frame += &format!("{ERASE_ROW}{row}");
            }
            frame += "\r\n";
        }
        frame += &format!("{ERASE_ROW}{}{ERASE_BELOW}\r", live[last]);
        if last > 0 {
            frame += &format!("\x1b[{last}A");
        }
        self.live = live;
        frame + END_FRAME
    }

    /// `row` with no control code but its styles. Its text was cleaned before; this is the net.
    fn safe(&self, row: &str) -> String {
        let mut safe = String::with_capacity(row.len());
        for (part, is_code) in AnsiCodeIterator::new(row) {
            let is_style = self.has_colour && part.starts_with("\x1b[") && part.ends_with('m');
            match is_code {
                true if is_style || part == REVERSE || part == END_REVERSE => safe += part,
                true => {}
                false => safe.extend(part.chars().filter(|c| !c.is_control())),
            }
        }
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: Size = Size { width: 9, height: 4 };

    fn rows(text: &str) -> Vec<String> {
        text.lines().map(str::to_owned).collect()
    }

    #[test]
    fn the_live_area_leaves_no_trace_and_an_unchanged_one_costs_nothing() {
        let (mut surface, mut terminal) = (Surface::new(true), vt100::Parser::new(4, 10, 10));
        for (kept, live) in [("", "1\n2\n3\n4\n5"), ("one", "a long row of text\nb"), ("", "c")] {
            terminal.process(surface.frame(&rows(kept), &rows(live), SIZE).as_bytes());
        }
        assert_eq!(terminal.screen().contents(), "one\nc");
        assert_eq!(terminal.screen().cursor_position(), (1, 0));
        assert_eq!(surface.frame(&[], &rows("c"), SIZE), "");
    }

    #[test]
    fn only_styles_get_through() {
        let dirty = "\x1b[31ma\x1b[2J\x07\u{9b}\x1b[7mb";
        assert_eq!(Surface::new(true).safe(dirty), "\x1b[31ma\x1b[7mb");
        assert_eq!(Surface::new(false).safe(dirty), "a\x1b[7mb");
    }
}
