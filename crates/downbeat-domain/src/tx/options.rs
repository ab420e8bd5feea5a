//! Keeping what an agent offers, and the settings that it changes by itself.

use super::Tx;
use crate::text::cut;
use crate::{AgentCommand, AgentOffer, EventBody, Result, Session, SessionKey, limits};

impl Tx<'_> {
    pub(super) fn record_offer(&mut self, key: &SessionKey, offer: &AgentOffer) -> Result<bool> {
        self.edit_offer(key, |session| {
            if let Some(info) = &mut session.info {
                info.adopt(offer.clone());
            }
        })
    }

    pub(super) fn record_commands(
        &mut self,
        key: &SessionKey,
        commands: &[AgentCommand],
    ) -> Result<bool> {
        let shortened = |mut command: AgentCommand| {
            for text in [&mut command.description].into_iter().chain(&mut command.hint) {
                shorten(text);
            }
            command
        };
        let named = commands.iter().filter(|it| (1..=limits::ID_BYTES).contains(&it.name.len()));
        let commands = named.take(limits::COMMANDS).cloned().map(shortened).collect();
        self.edit_offer(key, |session| session.commands = commands)
    }

    pub(super) fn record_title(&mut self, key: &SessionKey, title: &str) -> Result<bool> {
        let mut title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        shorten(&mut title);
        let title = Some(title).filter(|title| !title.is_empty());
        let is_new = self.read().session(key)?.title != title;
        if is_new {
            self.edit_session(key, |session| session.title.clone_from(&title))?;
            self.emit(key, None, EventBody::SessionTitled { title })?;
        }
        Ok(is_new)
    }

    /// The change is kept if the user chose a mode, or made it with a slash command. Otherwise the
    /// host picks a mode for each prompt.
    pub(super) fn record_mode_change(&mut self, key: &SessionKey, mode: &str) -> Result<bool> {
        let before = self.read().session(key)?;
        let is_commanded = match before.active_turn_key() {
            Some(turn) => self.read().command_of(&turn)?.is_some(),
            None => false,
        };
        // Agents leave plan mode for their usual one. That is a choice only if the answer names it.
        let approval = self.read().plan_approval(&before)?;
        let picked = approval.as_ref().and_then(|asked| asked.answer.as_ref()?.option.as_deref());
        let is_unchosen = approval.is_some()
            && before.default_mode() == Some(mode)
            && !picked.is_some_and(|option| option.ends_with(mode));
        let after = self.edit_session(key, |session| {
            session.reported_mode = Some(mode.to_owned());
            if is_commanded || session.mode.is_some() {
                session.choose_mode(Some(mode.to_owned()));
            }
            // A command that only leaves plan mode chooses no other.
            let has_left = before.is_in_plan_mode() && !session.is_in_plan_mode();
            if has_left && (is_commanded || (is_unchosen && before.mode_before_plan.is_some())) {
                session.choose_mode(before.acting_mode());
            }
        })?;
        if after.mode == before.mode && after.mode_in_force() != before.mode_in_force() {
            self.emit(key, None, EventBody::OptionsChanged)?;
        }
        Ok(after.mode != before.mode)
    }

    pub(super) fn record_model_change(&mut self, key: &SessionKey, model: &str) -> Result<bool> {
        let before = self.read().session(key)?.model;
        let after = self.edit_session(key, |session| {
            session.model = Some(model.to_owned());
            session.agent_set_model = true;
        })?;
        Ok(after.model != before)
    }

    pub(super) fn record_option_change(
        &mut self,
        key: &SessionKey,
        id: &str,
        value: &str,
    ) -> Result<bool> {
        let before = self.read().session(key)?.options;
        let after = self.edit_session(key, |session| {
            session.options = session.by_own_ids(&session.options);
            session.options.insert(id.to_owned(), value.to_owned());
        })?;
        Ok(after.options != before)
    }

    /// Changes what a session's agent offers, with an event if that differs.
    fn edit_offer(&mut self, key: &SessionKey, edit: impl FnOnce(&mut Session)) -> Result<bool> {
        let before = self.read().session(key)?;
        let has_changed = self.edit_session(key, edit)? != before;
        if has_changed {
            self.emit(key, None, EventBody::OptionsChanged)?;
        }
        Ok(has_changed)
    }
}

/// These texts are kept in the session's row, which every transaction reads.
fn shorten(text: &mut String) {
    if cut(text, limits::LABEL_BYTES) {
        text.push('…');
    }
}
