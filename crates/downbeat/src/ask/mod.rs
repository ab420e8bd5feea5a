//! Answering a question in place, in `chat` and in `top`.
//!
//! # Invariant: an answer counts only if the user aimed it at that question, while it was in sight
//! and had been still for a moment
//!
//! A question never takes the keyboard. Tab aims at it, once it is [still](stillness), and Enter
//! then answers. The aim is part of that question's [`Card`], so it cannot pass to another.
//!
//! Text meant for a field is never a shortcut: no letter answers, and any text drops the aim. A
//! field whose question has closed keeps the keyboard until it is left.

mod card;
pub mod choices;
mod filling;
mod stillness;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashSet;
use std::time::Instant;

use downbeat_api::AnswerRequest;
use downbeat_domain::{Interaction, InteractionId};

use self::card::{Card, Stage};
pub use self::stillness::Stillness;
use crate::terminal::{Key, Press, Size};

/// What a key came to.
#[derive(Debug)]
pub enum Reaction {
    /// It is not for the question.
    Passed,
    Taken,
    /// To be sent, and then reported to [`Panel::sent`].
    Answer(InteractionId, AnswerRequest),
    /// What was written for a question that has closed meanwhile.
    Unsent(String),
}

/// The one question that is shown.
#[derive(Default)]
pub struct Panel {
    /// Whether a prompt is being written beside it.
    pub is_beside_text: bool,
    card: Option<Card>,
    /// How many wait behind it.
    more: usize,
    /// Those answered here, which a list from the daemon may still have.
    answered: HashSet<InteractionId>,
    size: Size,
    /// When a question last let go of the keyboard.
    released_at: Option<Instant>,
}

impl Panel {
    /// Shows one of the `open` questions, each with who asks it: the same as before, or the first.
    ///
    /// Returns what was written for a question that it has stopped showing.
    #[must_use]
    pub fn offer<'a>(
        &mut self,
        open: impl IntoIterator<Item = (&'a Interaction, &'a str)>,
        now: Instant,
    ) -> Option<String> {
        let open = open.into_iter().filter(|(question, _)| !self.answered.contains(&question.id));
        let open: Vec<_> = open.collect();
        self.more = open.len().saturating_sub(1);
        if let Some(card) = &mut self.card {
            card.is_closed = open.iter().all(|(question, _)| question.id != card.question.id);
            if !card.is_closed || card.is_sending || card.is_in_field() {
                return None;
            }
        }
        let unsent = self.draft();
        self.release(now);
        self.card = open.first().map(|(question, asker)| Card::new(question, asker));
        unsent
    }

    pub fn question(&self) -> Option<&Interaction> {
        self.card.as_ref().map(|card| &card.question)
    }

    /// Whether its question has closed, and it stays only for the reply to its answer.
    pub fn is_about_to_go(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.is_closed && card.is_sending)
    }

    pub fn has_focus(&self) -> bool {
        self.card.as_ref().is_some_and(Card::has_focus)
    }

    /// What is written for it so far, unless that is secret.
    pub fn draft(&self) -> Option<String> {
        self.card.as_ref()?.draft()
    }

    /// When it will be still, if that is yet to come.
    pub fn wakes_at(&self, now: Instant) -> Option<Instant> {
        self.card.as_ref()?.stillness.still_at().filter(|&at| at > now)
    }

    /// To be called once its rows are on the screen.
    pub fn drawn(&mut self, now: Instant) {
        if let Some(card) = self.card.as_mut().filter(|card| card.fits) {
            card.stillness.shown(now);
        }
    }

    pub fn press(&mut self, press: &Press) -> Reaction {
        // It was on its way to the question that has just gone, and must do nothing else.
        let is_late = self.released_at.is_some_and(|at| press.at < at + stillness::STILL);
        if press.key.is_text() {
            self.released_at = None;
        } else if is_late && !self.has_focus() && matches!(press.key, Key::Enter | Key::Esc) {
            return Reaction::Taken;
        }
        let Some(card) = &mut self.card else { return Reaction::Passed };
        if card.is_closed && card.is_in_field() && matches!(press.key, Key::Enter | Key::Esc) {
            let draft = card.draft().filter(|_| press.key == Key::Enter);
            self.release(press.at);
            return draft.map_or(Reaction::Taken, Reaction::Unsent);
        }
        let had_focus = card.has_focus();
        let reaction = card.press(press, self.is_beside_text);
        if had_focus && !card.has_focus() && !press.key.is_text() {
            self.released_at = Some(press.at);
        }
        reaction
    }

    /// Takes the reply to an answer. Returns why it failed, if there is no card left to say so.
    pub fn sent(&mut self, reply: Result<(), String>) -> Option<String> {
        let mut card = self.card.take()?;
        let Err(problem) = reply else {
            self.answered.insert(card.question.id);
            return None;
        };
        let problem = format!("Not answered: {problem}");
        card.is_sending = false;
        card.problem = Some(problem.clone());
        if let Stage::Choosing(_) = card.stage {
            card.stage = Stage::Shown;
        }
        let is_in_field = card.is_in_field();
        self.card = Some(card);
        (!is_in_field).then_some(problem)
    }

    fn release(&mut self, now: Instant) {
        if self.card.take().is_some_and(|card| card.has_focus()) {
            self.released_at = Some(now);
        }
    }
}
