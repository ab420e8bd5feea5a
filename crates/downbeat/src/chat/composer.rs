//! The editor of the prompt, with its history and its menu of completions.

use super::complete::Suggestion;
use crate::terminal::{Editor, Key};

const REMEMBERED: usize = 200;

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    pub menu: Vec<Suggestion>,
    pub selected: usize,
    /// Whether the menu stays shut until the next text is typed.
    pub is_menu_shut: bool,
    history: Vec<String>,
    /// Which entry of the history shows, and the text that it has replaced.
    recalled: Option<(usize, String)>,
}

impl Composer {
    pub fn remember(&mut self, text: &str) {
        if self.history.last().is_some_and(|last| last == text) {
            return;
        }
        self.history.push(text.to_owned());
        if self.history.len() > REMEMBERED && self.recalled.is_none() {
            self.history.drain(..self.history.len() - REMEMBERED);
        }
    }

    /// Empties the editor into the history. What a recalled entry had replaced comes back.
    pub fn clear(&mut self) {
        self.remember(&self.editor.text());
        self.editor = Editor::default();
        if let Some((_, draft)) = self.recalled.take() {
            self.editor.set(&draft);
        }
    }

    pub fn press(&mut self, key: &Key) {
        match key {
            Key::Up | Key::Down if !self.editor.move_row(key) => self.recall(key),
            Key::Up | Key::Down => {}
            Key::Ctrl('p') => self.recall(&Key::Up),
            Key::Ctrl('n') => self.recall(&Key::Down),
            key => {
                self.editor.press(key);
                self.is_menu_shut = false;
                self.selected = 0;
            }
        }
    }

    /// Puts the selected completion into the editor.
    pub fn complete(&mut self) {
        if let Some(Suggestion { word, .. }) = self.menu.get(self.selected) {
            let space = if word.ends_with('/') { "" } else { " " };
            self.editor.replace_word(&format!("{word}{space}"));
            self.selected = 0;
        }
    }

    fn recall(&mut self, key: &Key) {
        let shown = self.recalled.as_ref().map_or(self.history.len(), |(at, _)| *at);
        let next = if *key == Key::Up { shown.checked_sub(1) } else { Some(shown + 1) };
        let Some(next) = next.filter(|&next| next <= self.history.len()) else { return };
        let draft = self.recalled.take().map_or_else(|| self.editor.text(), |(_, draft)| draft);
        self.editor.set(self.history.get(next).unwrap_or(&draft));
        self.recalled = (next < self.history.len()).then_some((next, draft));
        // Or it would take the next arrow.
        self.is_menu_shut = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_gives_the_draft_back() {
        let mut composer = Composer::default();
        ["one", "two\nlines"].iter().for_each(|text| composer.remember(text));
        composer.press(&Key::Char('x'));
        let texts =
            [Key::Up, Key::Ctrl('p'), Key::Up, Key::Down, Key::Down, Key::Down].map(|key| {
                composer.press(&key);
                composer.editor.text()
            });
        assert_eq!(texts, ["two\nlines", "one", "one", "two\nlines", "x", "x"]);
    }
}
