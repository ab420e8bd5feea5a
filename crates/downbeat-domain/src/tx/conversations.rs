//! Which of the agent's conversations a session goes on with.

use super::Tx;
use crate::error::refuse;
use crate::{CancelReason, ConversationStart, Result, SessionKey, TurnId, TurnKey, TurnOrigin};

/// # Conversations
impl Tx<'_> {
    /// Makes a session's next prompt go on from the end of the turn `through`, or from the start.
    ///
    /// Its agent is retired. The next one gets the agent's own history up to there if the agent
    /// can cut it, and otherwise the transcript. A repeat changes nothing.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session or turn, and `turn_active` if its agent is at work.
    pub fn rewind_conversation(
        &mut self,
        key: &SessionKey,
        through: Option<&TurnId>,
    ) -> Result<()> {
        let session = self.read().session(key)?;
        let open = session.active_turn_key().map(|turn| self.read().turn(&turn)).transpose()?;
        if open.is_some_and(|turn| !turn.is_unsent()) {
            refuse!(TurnActive, "{} is at work; wait for its turn, or cancel it", session.name);
        }
        self.go_back_to(key, through)
    }

    /// Like [`Tx::rewind_conversation`], for a rewind that is under way. A turn that the agent has
    /// begun by itself meanwhile rests on what is rewound, and is canceled.
    pub(crate) fn finish_rewind(
        &mut self,
        key: &SessionKey,
        through: Option<&TurnId>,
    ) -> Result<()> {
        let open = self.read().session(key)?.active_turn_key();
        let open = open.map(|turn| self.read().turn(&turn)).transpose()?;
        let Some(own) = open.filter(|turn| turn.origin == TurnOrigin::Agent) else {
            return self.rewind_conversation(key, through);
        };
        self.cancel(&own.key(), CancelReason::ParentEnded, false)?;
        self.go_back_to(key, through)
    }

    fn go_back_to(&mut self, key: &SessionKey, through: Option<&TurnId>) -> Result<()> {
        let session = self.read().session(key)?;
        let last_kept = through.map(|id| self.read().turn(&key.turn(id))).transpose()?;
        let point = last_kept.and_then(|turn| turn.fork_point);
        if let Some(runtime) = &session.runtime {
            self.retire(runtime)?;
        }
        self.edit_session(key, |session| {
            session.context = point.map_or(ConversationStart::Fresh, ConversationStart::ForkAt);
            session.owes_seed = false;
            session.has_output &= through.is_some();
        })?;
        Ok(())
    }

    /// Records that the agent of `session` moved to the conversation `context` during `turn`.
    pub(crate) fn record_conversation_change(
        &mut self,
        session: &SessionKey,
        turn: &TurnKey,
        context: &str,
        is_cleared: bool,
    ) -> Result<bool> {
        self.edit_turn(turn, |turn| {
            turn.moved_to = Some(context.to_owned());
            turn.cleared |= is_cleared;
        })?;
        self.edit_session(session, |session| {
            session.context = ConversationStart::Resume(context.to_owned());
            if let Some(info) = &mut session.info {
                context.clone_into(&mut info.context);
            }
        })?;
        if is_cleared {
            let text = "The agent began a new conversation, without the turns before this one.";
            self.notice(turn, "cleared", text)?;
        }
        Ok(true)
    }
}
