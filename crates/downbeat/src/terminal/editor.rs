//! A field for text of several lines, with the keys of a shell.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, Input, TextArea, WrapMode};

use super::surface::{END_REVERSE, REVERSE};
use super::{Key, clean};
use crate::display::units;

/// A longer paste is shown as a label, since the whole text is laid out again at every key.
const SHOWN_BYTES: usize = 4096;
const SHOWN_LINES: usize = 20;

pub struct Editor {
    area: TextArea<'static>,
    folds: Vec<Fold>,
}

/// A long text, and the label that stands for it.
struct Fold {
    label: String,
    text: String,
    is_pasted: bool,
}

impl Default for Editor {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        area.set_selection_style(Style::new().add_modifier(Modifier::REVERSED));
        Self { area, folds: Vec::new() }
    }
}

impl Editor {
    /// One that shows a dot for each character.
    pub fn secret() -> Self {
        let mut editor = Self::default();
        editor.area.set_mask_char('•');
        editor
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// The text as it is shown, with a label for each long paste.
    pub fn shown(&self) -> String {
        self.area.lines().join("\n")
    }

    /// The whole text.
    pub fn text(&self) -> String {
        self.unfolded(|_| true)
    }

    /// The text without its long pastes.
    pub fn written(&self) -> String {
        self.unfolded(|fold| !fold.is_pasted)
    }

    fn unfolded(&self, is_wanted: impl Fn(&Fold) -> bool) -> String {
        let folds = self.folds.iter().rev().filter(|fold| is_wanted(fold));
        folds.fold(self.shown(), |text, fold| text.replacen(&fold.label, &fold.text, 1))
    }

    /// Replaces the text. Undo brings back what was there.
    pub fn set(&mut self, text: &str) {
        self.area.clear();
        match text.len() > SHOWN_BYTES || clean::text(text) != text {
            true => self.insert_as_label(text, false),
            false => drop(self.area.insert_str(text)),
        }
    }

    /// A label is deleted whole, and takes no text inside it.
    pub fn press(&mut self, key: &Key) {
        let before = self.shown();
        self.edit(key);
        let after = self.shown();
        let is_broken = |label: &&String| {
            before.contains(*label)
                && !after.contains(*label)
                && before.len() < after.len() + label.len()
        };
        if let Some(label) = self.folds.iter().map(|fold| &fold.label).find(is_broken).cloned() {
            self.area.undo();
            if after.len() < before.len() {
                self.delete(&label);
            }
        }
    }

    fn delete(&mut self, label: &str) {
        let found = self.area.lines().iter().enumerate().find_map(|(row, line)| {
            let column = line.split_once(label)?.0.chars().count();
            Some(CursorMove::Jump(row.try_into().ok()?, column.try_into().ok()?))
        });
        if let Some(start) = found {
            self.area.move_cursor(start);
            self.area.delete_str(label.chars().count());
        }
    }

    fn edit(&mut self, key: &Key) {
        match key {
            Key::Char(letter) if !letter.is_control() => self.area.insert_char(*letter),
            Key::NewLine => self.area.insert_newline(),
            Key::Paste(text) if text.len() > SHOWN_BYTES || text.lines().count() > SHOWN_LINES => {
                self.insert_as_label(text, true);
            }
            Key::Paste(text) => drop(self.area.insert_str(text)),
            Key::Ctrl('u') => drop(self.area.delete_line_by_head()),
            // Terminals send Ctrl-_ as either.
            Key::Ctrl('_' | '7') => drop(self.area.undo()),
            Key::Ctrl(letter @ ('a' | 'b' | 'd' | 'e' | 'f' | 'h' | 'k' | 'w' | 'y')) => {
                let key = ratatui_textarea::Key::Char(*letter);
                self.area.input(Input { key, ctrl: true, ..Input::default() });
            }
            Key::Edit(event) => drop(self.area.input(*event)),
            Key::Up | Key::Down => drop(self.move_row(key)),
            _ => {}
        }
    }

    /// Moves the cursor up or down. Returns `false` if there is no row to move to.
    pub fn move_row(&mut self, key: &Key) -> bool {
        let before = self.area.screen_cursor().row;
        self.area.move_cursor(if *key == Key::Up { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != before
    }

    /// The part of a word that is before the cursor.
    pub fn word(&self) -> String {
        let cursor = self.area.cursor();
        let line = self.area.lines().get(cursor.0).map_or("", String::as_str);
        let before: String = line.chars().take(cursor.1).collect();
        before.rsplit(char::is_whitespace).next().unwrap_or_default().to_owned()
    }

    /// Replaces [`Self::word`].
    pub fn replace_word(&mut self, text: &str) {
        for _ in self.word().chars() {
            self.area.delete_char();
        }
        self.area.insert_str(text);
    }

    /// At most `height` rows around the cursor, which is drawn if it `has_focus`.
    pub fn rows(&self, width: usize, height: usize, has_focus: bool) -> Vec<String> {
        let [columns, rows] = [width, height].map(|it| it.clamp(2, 1000) as u16);
        let area = Rect::new(0, 0, columns, rows);
        let mut buffer = Buffer::empty(area);
        self.area.render(area, &mut buffer);
        let (cursor, top) = (self.area.screen_cursor(), self.area.scroll_offset().0);
        let cursor_row = cursor.row.saturating_sub(top.into());
        let paint = |row| {
            let (mut painted, mut column) = (String::new(), 0);
            while let Some(cell) = buffer.cell((column, row)) {
                painted += &match has_focus && cell.modifier.contains(Modifier::REVERSED) {
                    true => format!("{REVERSE}{}{END_REVERSE}", cell.symbol()),
                    false => cell.symbol().to_owned(),
                };
                column += console::measure_text_width(cell.symbol()).max(1) as u16;
            }
            painted.trim_end().to_owned()
        };
        let mut painted: Vec<_> = (0..rows).map(paint).collect();
        let used = painted.iter().rposition(|row| !row.is_empty()).unwrap_or(0).max(cursor_row);
        painted.truncate((used + 1).max(self.area.lines().len()));
        painted
    }

    fn insert_as_label(&mut self, text: &str, is_pasted: bool) {
        let lines = units::count(text.lines().count(), "line");
        let label = format!("[paste {}: {lines}]", self.folds.len() + 1);
        self.area.insert_str(&label);
        self.folds.push(Fold { label, text: text.to_owned(), is_pasted });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_paste_shows_as_a_label_and_is_kept_whole() {
        let (mut editor, long) = (Editor::default(), "line\n".repeat(500));
        for key in [Key::Char('a'), Key::Paste(long.clone()), Key::Char('z')] {
            editor.press(&key);
        }
        assert_eq!(editor.rows(40, 5, false), ["a[paste 1: 500 lines]z"]);
        assert_eq!(editor.text(), format!("a{long}z"));
    }

    #[test]
    fn a_label_is_never_left_in_pieces() {
        let (mut editor, long) = (Editor::default(), "@line\n".repeat(500));
        for key in [Key::Char('a'), Key::Paste(long.clone()), Key::Ctrl('b'), Key::Char('x')] {
            editor.press(&key);
        }
        assert_eq!(editor.text(), format!("a{long}"));
        assert_eq!(editor.written(), "a[paste 1: 500 lines]");
        editor.press(&Key::Ctrl('h'));
        assert_eq!(editor.text(), "a");
    }

    #[test]
    fn a_long_prompt_that_is_put_back_still_mentions_its_files() {
        let (mut editor, long) = (Editor::default(), "@a.rs ".repeat(1000));
        editor.set(&long);
        assert_eq!(editor.written(), long);
    }

    #[test]
    fn wide_characters_wrap_and_the_cursor_follows_them() {
        let mut editor = Editor::default();
        editor.set("日本語日本語");
        let last = format!("日本語{REVERSE} {END_REVERSE}");
        assert_eq!(editor.rows(7, 5, true), ["日本語", &last]);
    }
}
