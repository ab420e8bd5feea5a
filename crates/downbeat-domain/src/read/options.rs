//! What can be chosen for a session, and which of its prompts are slash commands.

use super::Reader;
use crate::prompt::slash_command;
use crate::{Failure, FailureCode, Message, OptionsView, Result, SessionKey, TurnKey, limits};

/// # Options and commands
impl Reader<'_> {
    /// What a session's agent last offered, with the values that its next prompt would get.
    pub fn options_view(&self, key: &SessionKey) -> Result<OptionsView> {
        let session = self.session(key)?;
        let kept = session.by_own_ids(&session.options);
        let mut view =
            OptionsView::new(session.info.unwrap_or_default(), session.commands.to_vec());
        view.mode = session.mode.or(view.mode);
        view.model = session.model.or(view.model);
        view.choose(&kept);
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

    /// The name of the slash command that is the prompt of a turn, if it is one.
    pub(crate) fn command_of(&self, turn: &TurnKey) -> Result<Option<String>> {
        let prompt = Message::prompt_id(&turn.id);
        let start = self.rows.message_text(&turn.session, &prompt, 2 * limits::ID_BYTES)?;
        Ok(slash_command(&start).map(|command| command.name.to_owned()))
    }
}
