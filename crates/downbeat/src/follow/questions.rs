//! Asking the person at the terminal, one question at a time.
//!
//! A key only ever answers the question that was on the screen before it was pressed.

use anyhow::Result;
use downbeat_api::{AnswerRequest, Client};
use downbeat_domain::{
    Action, Decider, Event, EventBody, Interaction, InteractionId, InteractionKind,
    InteractionRequest, InteractionStatus, OptionKind,
};

use super::form::Filling;
use super::tree::TurnTree;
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
    keys: Vec<Key>,
    /// The form, if it is one with fields. It takes lines, and not keys.
    filling: Option<Filling>,
    /// Released once the answer is sent.
    keyboard: Option<Keyboard>,
}

#[derive(Debug, PartialEq)]
struct Key {
    key: char,
    label: String,
    choice: String,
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
                if self.asking.take_if(|asking| asking.id == interaction.id).is_some() {
                    screen.note(&format!("  {decision}"));
                } else if shows_decisions && !was_allowed_by_policy(interaction) {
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
            let keys = keys(&next.asked);
            let asker = tree.name_of(&next.session);
            let Some(mut keyboard) = (!keys.is_empty()).then(Keyboard::grab).flatten() else {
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
                let legend =
                    keys.iter().map(|key| format!("[{}] {}", paint::bold(key.key), key.label));
                screen.note(&format!("  {}", legend.collect::<Vec<_>>().join("   ")));
            }
            self.asking = Some(Asking { id: next.id, keys, filling, keyboard: Some(keyboard) });
        }
        Ok(())
    }

    /// Whether the person is typing the values of a form.
    pub fn is_filling_a_form(&self) -> bool {
        self.asking.as_ref().is_some_and(|it| it.filling.is_some() && it.keyboard.is_some())
    }

    /// The last line of the status, while a key is awaited.
    pub fn prompt(&self) -> Option<String> {
        let asking = self.asking.as_ref().filter(|asking| asking.keyboard.is_some())?;
        let keys: Vec<_> = asking.keys.iter().map(|key| key.key.to_string()).collect();
        let more =
            (!self.unshown.is_empty()).then(|| format!("{} more to come", self.unshown.len()));
        let prompt = display::join_with_dots([
            format!("press {}", keys.join("/")),
            more.unwrap_or_default(),
        ]);
        Some(paint::yellow(format!("? {prompt}")))
    }

    /// The choice that the person makes next, or the next line of a form.
    pub async fn typed(&self) -> String {
        let Some(Asking { keys, filling, keyboard: Some(keyboard), .. }) = &self.asking else {
            return std::future::pending().await;
        };
        if filling.is_some() {
            return keyboard.line().await;
        }
        loop {
            let pressed = keyboard.key().await;
            if let Some(key) = keys.iter().find(|key| key.key == pressed) {
                return key.choice.clone();
            }
        }
    }

    /// Takes what was typed, and sends the answer once it is whole. The question stays until the
    /// log says that it is closed, by whomever.
    pub async fn answer(&mut self, typed: String, client: &Client, screen: &mut Screen) {
        let Some(Asking { id, filling, keyboard: held, .. }) = &mut self.asking else { return };
        let Some(keyboard) = held else { return };
        let request = match filling {
            Some(filling) => filling.take(&typed, keyboard, screen),
            None => Some(AnswerRequest::choosing(typed)),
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

/// Whether the policy allowed it. The person chose not to be asked, so it is not shown.
fn was_allowed_by_policy(closed: &Interaction) -> bool {
    let action = closed.answer.as_ref().and_then(|answer| answer.action);
    action == Some(Action::Approve) && matches!(closed.decided, Some(Decider::Policy { .. }))
}

/// `y` and `n` go by an option's kind, never by its place. The other options get digits.
fn keys(asked: &InteractionRequest) -> Vec<Key> {
    let mut keys = Vec::new();
    if asked.kind != InteractionKind::Question || asked.schema.is_some() {
        for (key, action, word) in [('y', Action::Approve, "allow"), ('n', Action::Deny, "deny")] {
            let Some(answer) = asked.answer_for(action) else { continue };
            let option =
                asked.options.iter().find(|option| answer.option.as_ref() == Some(&option.id));
            let label = clean::line(option.map_or(word, |option| &option.name));
            keys.push(Key { key, label, choice: answer.option.unwrap_or_else(|| word.into()) });
        }
    }
    let mut digits = '1'..='9';
    for option in &asked.options {
        if keys.iter().any(|key| key.choice == option.id) {
            continue;
        }
        let is_always =
            option.kind == OptionKind::AllowAlways && keys.iter().all(|key| key.key != 'a');
        let Some(key) = is_always.then_some('a').or_else(|| digits.next()) else { break };
        keys.push(Key { key, label: clean::line(&option.name), choice: option.id.clone() });
    }
    keys
}

#[cfg(test)]
mod tests {
    use downbeat_domain::{InteractionOption, RequestId};

    use super::*;

    fn keys_for(options: &[(&str, OptionKind)]) -> Vec<String> {
        let mut asked =
            InteractionRequest::new(RequestId::labeled("r", 1), InteractionKind::Approval, "run");
        asked.options =
            options.iter().map(|(id, kind)| InteractionOption::new(*id, *id, *kind)).collect();
        keys(&asked).iter().map(|key| format!("{}={}", key.key, key.choice)).collect()
    }

    #[test]
    fn keys_go_by_kind() {
        let options = [
            ("always", OptionKind::AllowAlways),
            ("never", OptionKind::RejectAlways),
            ("no", OptionKind::RejectOnce),
            ("once", OptionKind::AllowOnce),
        ];
        assert_eq!(keys_for(&options), ["y=once", "n=no", "a=always", "1=never"]);
    }

    #[test]
    fn yes_never_means_always() {
        assert_eq!(keys_for(&[("always", OptionKind::AllowAlways)]), ["n=deny", "a=always"]);
    }
}
