//! What an agent must be started with, set to and told.

use super::Reader;
use crate::error::refuse;
use crate::{
    AgentSettings, ClientRequestId, ConversationStart, Dispatched, Failure, FailureCode, Result,
    SessionKey, Submission, TurnKey,
};

/// # Delivering prompts
impl Reader<'_> {
    /// Whether a turn's prompt should still be sent: it has not ended, and no cancel targets it.
    pub fn should_send_prompt(&self, key: &TurnKey) -> Result<bool> {
        let turn = self.turn(key)?;
        Ok(!turn.has_ended() && self.open_cancel(&turn)?.is_none())
    }

    /// How the agent must be set for a turn.
    pub fn settings_for(&self, key: &TurnKey) -> Result<AgentSettings> {
        let session = self.session(&key.session)?;
        let asked = self.rows.prompt(key)?.map(|it| (it.mode, it.model, it.options));
        let (mode, model, options) = asked.unwrap_or_default();
        let options = session.by_own_ids(&options);
        let mut kept_options = session.by_own_ids(&session.options);
        kept_options.retain(|id, _| !options.contains_key(id));
        Ok(AgentSettings {
            mode: mode.or(session.mode),
            is_model_optional: model.is_none() && session.agent_set_model,
            model: model.or(session.model),
            options,
            kept_options,
            supervision: self.permissions(key)?.supervision(),
        })
    }

    /// The prompt of a turn, to be sent again as `request`: with its attachments, its settings, its
    /// permission rules and its goal.
    ///
    /// # Errors
    ///
    /// `subject_state` if the turn has not ended, or was not begun by a prompt.
    pub fn resubmission(&self, key: &TurnKey, request: ClientRequestId) -> Result<Submission> {
        if self.turn(key)?.is_open() {
            refuse!(SubjectState, "that turn is still open; wait for it, or cancel it");
        }
        let Some(prompt) = self.rows.prompt(key)? else {
            refuse!(SubjectState, "that turn was not begun by a prompt, so there is none to send");
        };
        Ok(Submission {
            rules: prompt.permissions.rules,
            questions: prompt.permissions.questions,
            mode: prompt.mode,
            model: prompt.model,
            options: prompt.options,
            goal: prompt.goal.map(|goal| *goal),
            ..Submission::new(request, self.prompt_content(key)?)
        })
    }

    /// How the agent must be set to act on the plan that a turn made.
    pub fn settings_to_implement(&self, key: &TurnKey) -> Result<AgentSettings> {
        let session = self.session(&key.session)?;
        Ok(AgentSettings {
            mode: session.acting_mode(),
            model: session.model,
            is_model_optional: session.agent_set_model,
            kept_options: session.options,
            supervision: self.permissions(key)?.supervision(),
            ..AgentSettings::default()
        })
    }

    /// The conversation that a new agent must start with for a turn, or why the turn must fail.
    ///
    /// `refusal` is the error of the last agent that was asked to restore the conversation.
    pub fn conversation_for(
        &self,
        key: &TurnKey,
        refusal: Option<&Failure>,
    ) -> Result<Result<ConversationStart, Failure>> {
        let session = self.session(&key.session)?;
        if let Some(failure) = self.worktree_failure(&session)? {
            return Ok(Err(failure));
        }
        let may_restart = !session.has_output
            || self.rows.prompt(key)?.is_some_and(|prompt| prompt.allow_restart)
            || (refusal.is_some() && self.has_only_local_commands_before(key)?);
        Ok(match (&session.context, refusal) {
            (ConversationStart::Fork(_), None) => {
                Ok(self.native_fork(&key.session)?.unwrap_or_default())
            }
            (ConversationStart::ForkAt(_), None) => Ok(session.context),
            (
                ConversationStart::Fresh
                | ConversationStart::Fork(_)
                | ConversationStart::ForkAt(_),
                _,
            ) => Ok(ConversationStart::Fresh),
            (ConversationStart::Resume(_), None) if session.can_resume() => Ok(session.context),
            (ConversationStart::Resume(_), _) if may_restart => Ok(ConversationStart::Fresh),
            (ConversationStart::Resume(_), _) => {
                let cause = refusal.map_or("it has no way to restore one", |said| &said.message);
                Err(FailureCode::ContextLost.because(format!(
                    "the agent has lost this conversation ({cause}); send the prompt again and \
                     allow a restart (--allow-restart) to give a fresh agent the transcript"
                )))
            }
        })
    }

    /// What the agent is to read before the prompt of a turn.
    pub fn preamble(&self, key: &TurnKey, dispatched: &Dispatched) -> Result<Option<String>> {
        let mut parts = Vec::new();
        if dispatched.seeded {
            parts.extend(self.history(&key.session, Some(&key.id), false)?.map(|history| {
                format!(
                    "You are taking over a conversation. This is its transcript so far; the user's \
                     new message follows it.\n\n<transcript>\n{history}</transcript>"
                )
            }));
        }
        for child in &dispatched.results {
            let child = SessionKey::new(&key.session.workspace, child);
            if let Some(collaboration) = self.rows.collaboration(&child)? {
                let summary = collaboration.summary(&self.session(&child)?.name);
                parts.push(format!("<child-result>\n{summary}\n</child-result>"));
            }
        }
        parts.extend(dispatched.notes.iter().cloned());
        Ok((!parts.is_empty()).then(|| parts.join("\n\n")))
    }

    /// The fork that the agent itself can make for a session. Once the source has moved on, a
    /// whole copy would hold more than was asked for, so it must be cut at the turn's end.
    pub(crate) fn native_fork(&self, key: &SessionKey) -> Result<Option<ConversationStart>> {
        let session = self.session(key)?;
        let made = self.rows.collaboration(key)?;
        let (ConversationStart::Fork(copied), Some(made)) = (&session.context, made) else {
            return Ok(None);
        };
        let is_unchanged = self.find_session(&made.source_key())?.is_some_and(|source| {
            source.last_turn == made.source_turn
                && source.context == ConversationStart::Resume(copied.clone())
        });
        if is_unchanged {
            return Ok(Some(session.context));
        }
        let Some(last_kept) = &made.source_turn else { return Ok(None) };
        let last_kept = self.rows.turn(&made.source_key().turn(last_kept))?;
        Ok(last_kept.and_then(|turn| turn.fork_point).map(ConversationStart::ForkAt))
    }
}
