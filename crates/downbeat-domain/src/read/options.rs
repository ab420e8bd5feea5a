//! What can be chosen for a session, and which of its prompts are slash commands.

use super::{BATCH, Reader};
use crate::prompt::slash_command;
use crate::{
    Failure, FailureCode, Message, OptionsView, Page, Result, Session, SessionKey, TurnKey, limits,
};

/// # Options and commands
impl Reader<'_> {
    /// What a session's agent last offered, with the values that its next prompt would get.
    ///
    /// Until its own has started, that is what the same agent offered in the session that it came from.
    pub fn options_view(&self, key: &SessionKey) -> Result<OptionsView> {
        let session = self.session(key)?;
        let source = match session.info {
            Some(_) => None,
            None => self.source_with_same_agent(&session)?,
        };
        let lister = source.as_ref().unwrap_or(&session);
        let info = lister.info.clone().unwrap_or_default();
        let mut view = OptionsView::new(info, lister.commands.to_vec());
        view.choose(&lister.by_own_ids(&session.options));
        view.mode = session.mode.or(view.mode);
        let holds = |model: &String| !session.agent_set_model || view.models.contains(model);
        view.model = session.model.filter(holds).or(view.model);
        Ok(view)
    }

    /// Why a turn must fail before its agent is set: it asks for options, and the runtime knows
    /// of none. Such a runtime would ignore them without a word.
    pub fn unsupported_options(&self, key: &TurnKey) -> Result<Option<Failure>> {
        let takes_options = self.session(&key.session)?.info.is_some_and(|it| it.options.is_some());
        if takes_options || self.rows.prompt(key)?.is_none_or(|it| it.options.is_empty()) {
            return Ok(None);
        }
        Ok(Some(FailureCode::Unsupported.because(
            "this agent's runtime cannot set options; if an older Downbeat started it, close the \
             session and run the prompt again",
        )))
    }

    fn source_with_same_agent(&self, session: &Session) -> Result<Option<Session>> {
        let Some(made) = self.rows.collaboration(&session.key())? else { return Ok(None) };
        Ok(self.find_session(&made.source_key())?.filter(|source| source.agent == session.agent))
    }

    /// Whether each turn before `turn` was a command that used no model, such as `/status`. Some
    /// agents save no conversation until their model has been called, and then none is lost.
    pub(super) fn has_only_local_commands_before(&self, turn: &TurnKey) -> Result<bool> {
        let page = Page::newest(BATCH).beyond(Some(turn.id.clone()));
        let earlier = self.rows.turns(&turn.session, &page)?;
        for turn in &earlier {
            let used_a_model = turn.usage.input_tokens.is_some_and(|tokens| tokens > 0);
            if used_a_model || self.command_of(&turn.key())?.is_none() {
                return Ok(false);
            }
        }
        Ok(earlier.len() < BATCH)
    }

    /// The name of the slash command that is the prompt of a turn, if it is one.
    pub(crate) fn command_of(&self, turn: &TurnKey) -> Result<Option<String>> {
        let prompt = Message::prompt_id(&turn.id);
        let start = self.rows.message_text(&turn.session, &prompt, 2 * limits::ID_BYTES)?;
        Ok(slash_command(&start).map(|command| command.name.to_owned()))
    }
}
