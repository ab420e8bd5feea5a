//! Asking the person at the terminal, one question at a time.
//!
//! A key only ever answers the question that was on the screen before it was pressed.

use anyhow::Result;
use downbeat_api::Client;
use downbeat_domain::{Event, EventBody, Interaction, InteractionId, InteractionStatus};

use super::form::Filling;
use super::tree::TurnTree;
use crate::ask::choices::{Choice, choices};
use crate::display::{self, question};
use crate::terminal::{Keyboard, Screen, clean, paint};

pub struct Questions {
    /// Whether the events come from the past, when a question may since have been closed.
    is_replay: bool,
    unshown: Vec<Interaction>,
    asking: Option<Asking>,
}

struct Asking {
    id: InteractionId,
    choices: Vec<Choice>,
    /// The denial whose reason is being typed.
    denial: Option<Choice>,
    /// Whether it has closed meanwhile. The line is still read to its end, or the rest of it
    /// would be taken as keys for the next question.
    is_closed: bool,
    /// The form, if it is one with fields. It takes lines, and not keys.
    filling: Option<Filling>,
    /// Released once the answer is sent.
    keyboard: Option<Keyboard>,
}

impl Questions {
    pub fn new(is_replay: bool) -> Self {
        Self { is_replay, unshown: Vec::new(), asking: None }
    }

    pub fn handle(&mut self, event: &Event, screen: &mut Screen, shows_decisions: bool) {
        match &event.body {
            EventBody::InteractionOpened { interaction, .. }
                if interaction.status == InteractionStatus::Pending =>
            {
                self.unshown.push((**interaction).clone());
            }
            EventBody::InteractionClosed { interaction, .. } => {
                self.unshown.retain(|unshown| unshown.id != interaction.id);
                let decision = question::decision(interaction);
                if let Some(asking) = self.asking.take_if(|asking| asking.id == interaction.id) {
                    screen.note(&format!("  {decision}"));
                    if asking.denial.is_some() && asking.keyboard.is_some() {
                        screen.note(&display::notice("it has closed meanwhile; Enter goes on"));
                        self.asking = Some(Asking { is_closed: true, ..asking });
                    }
                } else if shows_decisions && !question::was_allowed_by_policy(interaction) {
                    let title = clean::line(&interaction.asked.title);
                    screen.note(&format!("{} {title}: {decision}", paint::dim("?")));
                }
            }
            _ => {}
        }
    }

    /// Shows the next question, or all of them if nobody is there to press a key.
    pub async fn present(
        &mut self,
        client: &Client,
        tree: &TurnTree,
        screen: &mut Screen,
    ) -> Result<()> {
        while self.asking.is_none() && !self.unshown.is_empty() {
            let next = self.unshown.remove(0);
            if self.is_replay && client.interaction(&next.id).await?.status != next.status {
                continue;
            }
            let choices = choices(&next.asked);
            let asker = tree.name_of(&next.session);
            let Some(mut keyboard) = (!choices.is_empty()).then(Keyboard::grab).flatten() else {
                screen.note(&question::asked(asker, &next.asked));
                screen.note(&question::how_to_answer(&next));
                continue;
            };
            let filling = match next.asked.form() {
                Some(form) => {
                    screen.note(&question::heading(asker, &next.asked));
                    Filling::start(form, &mut keyboard, screen)
                }
                None => {
                    screen.note(&question::asked(asker, &next.asked));
                    None
                }
            };
            if filling.is_none() {
                let legend = choices
                    .iter()
                    .filter_map(|it| Some(format!("[{}] {}", paint::bold(it.key?), it.label)));
                screen.note(&format!("  {}", legend.collect::<Vec<_>>().join("   ")));
            }
            self.asking = Some(Asking {
                id: next.id,
                choices,
                denial: None,
                is_closed: false,
                filling,
                keyboard: Some(keyboard),
            });
        }
        Ok(())
    }

    /// Whether the person is typing the values of a form, or the reason for a denial.
    pub fn is_typing_a_line(&self) -> bool {
        let asking = self.asking.as_ref().filter(|asking| asking.keyboard.is_some());
        asking.is_some_and(|asking| asking.filling.is_some() || asking.denial.is_some())
    }

    /// The last line of the status, while a key is awaited.
    pub fn prompt(&self) -> Option<String> {
        let asking = self.asking.as_ref().filter(|asking| asking.keyboard.is_some())?;
        let keys: Vec<_> =
            asking.choices.iter().filter_map(|it| it.key).map(String::from).collect();
        let more =
            (!self.unshown.is_empty()).then(|| format!("{} more to come", self.unshown.len()));
        let prompt = display::join_with_dots([
            format!("press {}", keys.join("/")),
            more.unwrap_or_default(),
        ]);
        Some(paint::yellow(format!("? {prompt}")))
    }

    /// The key or the line that the person types next.
    pub async fn typed(&self) -> String {
        match self.asking.as_ref().and_then(|asking| asking.keyboard.as_ref()) {
            Some(keyboard) if self.is_typing_a_line() => keyboard.line().await,
            Some(keyboard) => keyboard.key().await.into(),
            None => std::future::pending().await,
        }
    }

    /// Takes what was typed, and sends the answer once it is whole. The question stays until the
    /// log says that it is closed, by whomever.
    pub async fn answer(&mut self, typed: String, client: &Client, screen: &mut Screen) {
        if self.asking.take_if(|asking| asking.is_closed).is_some() {
            return screen.note(&display::notice("that was not sent"));
        }
        let Some(Asking { id, choices, denial, filling, keyboard: held, .. }) = &mut self.asking
        else {
            return;
        };
        let Some(keyboard) = held else { return };
        let picked = choices.iter().find(|choice| choice.key == typed.chars().next());
        let request = match (&mut *filling, &*denial, picked) {
            (Some(filling), ..) => filling.take(&typed, keyboard, screen),
            (None, Some(denial), _) => Some(denial.answer(&typed)),
            (None, None, Some(picked)) if picked.asks_why => {
                keyboard.edit_lines(true);
                screen
                    .note(&format!("  What should it do instead? {}", paint::dim("(then Enter)")));
                *denial = Some(picked.clone());
                None
            }
            (None, None, picked) => picked.map(|picked| picked.answer("")),
        };
        let Some(request) = request else { return };
        match client.answer(id, &request).await {
            Ok(_) => *held = None,
            Err(error) => {
                screen.note(&display::notice(&format!("{:#}", anyhow::Error::from(error))));
                if let Some(filling) = filling {
                    filling.restart(keyboard, screen);
                }
            }
        }
    }
}
