//! What each key does. The menu has the first say, then the question, then the editor.

use super::outbox::Message;
use super::state::{Action, Chat, Job};
use crate::ask::Reaction;
use crate::terminal::{Key, Press};

impl Chat {
    pub fn press(&mut self, press: &Press) -> Option<Action> {
        self.hint = None;
        let was_leaving = std::mem::take(&mut self.is_leaving);
        self.panel.is_beside_text = !self.composer.editor.is_empty();
        let action = match &press.key {
            Key::Tab | Key::Up | Key::Down | Key::Enter | Key::Esc if self.has_menu() => {
                self.press_in_menu(&press.key)
            }
            // It was meant to complete, and must not aim at a question.
            Key::Tab if !self.panel.has_focus() && self.is_completing() => None,
            _ => match self.panel.press(press) {
                Reaction::Passed => self.press_in_editor(&press.key, was_leaving),
                Reaction::Taken => None,
                Reaction::Answer(id, answer) => Some(Action::Start(Job::Answer(id, answer))),
                Reaction::Unsent(text) => {
                    self.outbox.returned.push_back(text);
                    None
                }
            },
        };
        self.suggest();
        action.or_else(|| self.fetch_completions(&press.key).map(Action::Start))
    }

    pub fn has_menu(&self) -> bool {
        !self.composer.menu.is_empty() && !self.panel.has_focus()
    }

    fn is_completing(&self) -> bool {
        !self.composer.is_menu_shut && self.composer.editor.word().starts_with(['@', '/'])
    }

    fn fetch_completions(&mut self, key: &Key) -> Option<Job> {
        match (key, self.composer.editor.word().as_str()) {
            (Key::Char('@'), "@") => Some(Job::ListFiles),
            (Key::Char('/'), "/") | (Key::BackTab, _)
                if self.transcript.is_none() && !self.has_asked_agent =>
            {
                self.has_asked_agent = true;
                Some(Job::AskAgent)
            }
            _ => None,
        }
    }

    fn press_in_menu(&mut self, key: &Key) -> Option<Action> {
        let composer = &mut self.composer;
        let (count, selected) = (composer.menu.len(), composer.menu.get(composer.selected)?);
        match key {
            Key::Up => composer.selected = (composer.selected + count - 1) % count,
            Key::Down => composer.selected = (composer.selected + 1) % count,
            Key::Esc => composer.is_menu_shut = true,
            Key::Enter if selected.word == composer.editor.word() => return self.submit(),
            Key::Enter if selected.is_last => {
                composer.complete();
                return self.submit();
            }
            _ => composer.complete(),
        }
        None
    }

    fn press_in_editor(&mut self, key: &Key, was_leaving: bool) -> Option<Action> {
        let is_empty = self.composer.editor.is_empty();
        match key {
            Key::Enter if self.composer.editor.word().ends_with('\\') => {
                self.composer.press(&Key::Ctrl('h'));
                self.composer.press(&Key::NewLine);
            }
            Key::Enter => return self.submit(),
            Key::Ctrl('s') => return self.steer(),
            Key::Ctrl('c') if !is_empty => self.composer.clear(),
            Key::Ctrl('c') | Key::Esc if self.is_working() => {
                let is_stopping = self.transcript.as_ref().is_some_and(|it| it.is_stopping);
                return Some(Action::Start(Job::Stop { force: is_stopping && *key != Key::Esc }));
            }
            Key::Ctrl('c') if !was_leaving => {
                self.is_leaving = true;
                self.hint = Some("Ctrl-C again leaves".to_owned());
            }
            Key::Ctrl('c' | 'd') if is_empty => return Some(Action::Leave),
            Key::Ctrl('z') => return Some(Action::Suspend),
            Key::Ctrl('l') => return Some(Action::Clear),
            Key::Ctrl('g') => return Some(Action::EditOutside),
            Key::BackTab => self.next_mode(),
            Key::AltUp if is_empty => self.hint = self.begin_edit("").err(),
            key => self.composer.press(key),
        }
        None
    }

    fn submit(&mut self) -> Option<Action> {
        let (text, shown) = (self.composer.editor.text(), self.composer.editor.written());
        if text.trim().is_empty() {
            return None;
        }
        let is_like_an_answer = ["y", "n", "a", "yes", "no"].contains(&text.trim());
        if is_like_an_answer && self.panel.question().is_some() {
            self.hint = Some("that would be a prompt; Tab and then Enter answer".to_owned());
            self.composer.clear();
            return None;
        }
        self.composer.clear();
        self.run(&text, &shown).unwrap_or_else(|problem| {
            self.hint = Some(problem);
            self.outbox.returned.push_front(text);
            None
        })
    }

    fn steer(&mut self) -> Option<Action> {
        let text = self.composer.editor.text();
        let is_plain = !text.trim().is_empty() && !text.starts_with('/');
        // One in doubt must go the way that it went before, to be known as a repeat.
        if !is_plain || !self.is_working() || self.outbox.is_in_doubt(&text) {
            return self.submit();
        }
        self.composer.clear();
        self.outbox.push(format!("/steer {text}"), Message::Steer(text));
        None
    }

    fn next_mode(&mut self) {
        let (modes, next) = (&self.options.modes, &mut self.outbox.next);
        let now = next.mode.as_ref().or(self.options.mode.as_ref());
        match modes.iter().skip_while(|mode| Some(*mode) != now).nth(1).or(modes.first()) {
            Some(mode) => next.mode = Some(mode.clone()),
            None => self.hint = Some("the agent has listed no modes yet".to_owned()),
        }
    }
}
