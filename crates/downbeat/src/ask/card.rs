//! One question, and how far its answer has got.

use downbeat_api::AnswerRequest;
use downbeat_domain::Interaction;

use super::choices::{Choice, choices};
use super::filling::Filling;
use super::{Reaction, Stillness};
use crate::terminal::{Editor, Key, Press};

pub struct Card {
    pub question: Interaction,
    pub asker: String,
    pub choices: Vec<Choice>,
    pub stage: Stage,
    /// A denial's reason, or the answer to a question that offers no choices.
    pub text: Editor,
    pub stillness: Stillness,
    /// What it asks, in rows of the present width.
    pub body: Vec<String>,
    /// The first of those rows that shows, and how many do.
    pub scroll: usize,
    pub page: usize,
    /// Whether the terminal has room for it.
    pub fits: bool,
    pub problem: Option<String>,
    pub is_sending: bool,
    pub is_closed: bool,
}

pub enum Stage {
    /// It is not aimed at.
    Shown,
    /// It is aimed at, with that choice under the cursor.
    Choosing(Option<usize>),
    /// Writing the reason for that choice, or with none the answer itself.
    Writing(Option<usize>),
    Filling(Box<Filling>),
}

impl Card {
    pub fn new(question: &Interaction, asker: &str) -> Self {
        let mut choices = choices(&question.asked);
        if question.asked.schema.is_some() {
            let labels = ["Answer", "Decline", "Decline, and say why"];
            choices.iter_mut().zip(labels).for_each(|(choice, label)| choice.label = label.into());
        }
        Self {
            question: question.clone(),
            asker: asker.to_owned(),
            choices,
            stage: Stage::Shown,
            text: Editor::default(),
            stillness: Stillness::default(),
            body: Vec::new(),
            scroll: 0,
            page: 1,
            fits: false,
            problem: None,
            is_sending: false,
            is_closed: false,
        }
    }

    pub fn has_focus(&self) -> bool {
        !self.is_sending && !matches!(self.stage, Stage::Shown)
    }

    /// Whether what is typed goes into a field of it.
    pub fn is_in_field(&self) -> bool {
        match &self.stage {
            Stage::Writing(_) => true,
            Stage::Filling(filling) => filling.takes_text(),
            Stage::Shown | Stage::Choosing(_) => false,
        }
    }

    pub fn draft(&self) -> Option<String> {
        let text = match &self.stage {
            Stage::Filling(filling) => filling.draft(),
            _ => self.text.text(),
        };
        Some(text).filter(|text| !text.trim().is_empty())
    }

    /// `is_beside_text` says that a prompt is being written, for which the key may be meant.
    pub fn press(&mut self, press: &Press, is_beside_text: bool) -> Reaction {
        let Press { key, at, is_alone } = press;
        if key.is_text() || !is_alone {
            self.stillness.typed(*at);
        }
        // These take it off the screen for a while.
        if matches!(key, Key::Ctrl('z' | 'l' | 'g')) {
            self.stillness.moved();
        }
        let count = self.choices.len().max(1);
        match (&mut self.stage, key) {
            (_, Key::Enter | Key::Tab) if self.is_sending => {}
            _ if self.is_sending => return Reaction::Passed,
            (_, Key::PageDown) => self.scroll += self.page,
            (_, Key::PageUp) => self.scroll = self.scroll.saturating_sub(self.page),
            (Stage::Shown, Key::Tab) if self.stillness.is_still(*at) => self.aim(is_beside_text),
            (Stage::Shown, Key::Tab) => {}
            (Stage::Shown, _) | (Stage::Writing(_) | Stage::Filling(_), Key::Ctrl('z' | 'l')) => {
                return Reaction::Passed;
            }
            (Stage::Filling(_), Key::Esc) => self.stage = Stage::Choosing(Some(0)),
            (_, Key::Esc | Key::Ctrl('c')) => self.stage = Stage::Shown,
            (Stage::Choosing(at @ None), Key::Down) => *at = Some(0),
            (Stage::Choosing(at @ None), Key::Up) => *at = Some(count - 1),
            (Stage::Choosing(Some(at)), Key::Down | Key::Tab) => *at = (*at + 1) % count,
            (Stage::Choosing(Some(at)), Key::Up | Key::BackTab) => *at = (*at + count - 1) % count,
            (&mut Stage::Choosing(Some(at)), Key::Enter) if *is_alone => return self.choose(at),
            (Stage::Choosing(_), Key::Enter | Key::Tab) => {}
            (Stage::Choosing(_), _) => {
                self.stage = Stage::Shown;
                return Reaction::Passed;
            }
            (&mut Stage::Writing(choice), Key::Enter) => {
                let text = self.text.text();
                return match choice.and_then(|at| self.choices.get(at)) {
                    Some(choice) => self.send(choice.answer(&text)),
                    None if text.trim().is_empty() => Reaction::Taken,
                    None => self.send(AnswerRequest::choosing(text)),
                };
            }
            (Stage::Writing(_), key) => self.text.press(key),
            (Stage::Filling(filling), _) => match filling.press(press) {
                Ok(Some(values)) => return self.send(AnswerRequest::filling(values)),
                Ok(None) => self.problem = None,
                Err(problem) => self.problem = Some(problem),
            },
        }
        Reaction::Taken
    }

    /// Beside a prompt, Tab and Enter may mean "complete it and send it", so an arrow must choose.
    fn aim(&mut self, is_beside_text: bool) {
        self.problem = None;
        self.stage = match self.filling() {
            _ if is_beside_text && !self.choices.is_empty() => Stage::Choosing(None),
            Some(filling) => filling,
            None if self.choices.is_empty() => Stage::Writing(None),
            None => Stage::Choosing(Some(0)),
        };
    }

    fn filling(&self) -> Option<Stage> {
        Some(Stage::Filling(Box::new(Filling::new(self.question.asked.form()?)?)))
    }

    fn choose(&mut self, at: usize) -> Reaction {
        let Some(choice) = self.choices.get(at) else { return Reaction::Taken };
        self.stage = match self.filling().filter(|_| at == 0) {
            Some(filling) => filling,
            None if choice.asks_why => Stage::Writing(Some(at)),
            None => return self.send(choice.answer("")),
        };
        Reaction::Taken
    }

    fn send(&mut self, answer: AnswerRequest) -> Reaction {
        self.is_sending = true;
        self.problem = None;
        Reaction::Answer(self.question.id.clone(), answer)
    }
}
