//! Work that an agent begins by itself, between prompts.
//!
//! A session has one open turn at most, and the agent cannot know that a prompt has just been
//! stored, or that its last turn still waits for a child. Work that begins then is *nested*: it is
//! a native child of the open turn, which waits for it and whose cancel stops it.

use super::Tx;
use crate::{
    CancelReason, ChildKind, NewSession, Result, Runtime, RuntimeId, RuntimeState, SessionId,
    SessionKey, Turn, TurnId, TurnKey, TurnOrigin,
};

impl Tx<'_> {
    /// Opens the turn that the agent has begun. Returns `false` for a repeat.
    pub(crate) fn open_agent_turn(&mut self, reported: &TurnKey, reason: &str) -> Result<bool> {
        if self.rows.turn(reported)?.is_some() {
            return Ok(false);
        }
        let session = self.read().session(&reported.session)?;
        // A cancel holds until the next prompt. Killing a command can itself wake the agent.
        let last = session.last_turn.as_ref().map(|id| self.read().turn(&session.key().turn(id)));
        let follows_a_cancel = last.transpose()?.is_some_and(|turn| !turn.cancels.is_empty());
        let key = match session.active_turn_key() {
            None => self.reopen_budget(&session).map(|()| reported.clone())?,
            Some(open) => {
                let key = nested_key(reported);
                let new = NewSession::new(key.session.clone(), session.agent.clone(), &session.cwd);
                let child = self.build_child(&new, &open, ChildKind::Native, key.id.as_str())?;
                self.insert_session(child)?;
                key
            }
        };
        self.open_turn_from(&key, TurnOrigin::Agent)?;
        self.mark_taken(&key)?;
        let text = format!("The agent began this turn by itself. {reason}");
        self.notice(&key, "origin", text.trim_end())?;

        // It is recorded all the same, since it may have done something already.
        let runtime = self.read().runtime_of(&session)?;
        let is_retiring = runtime.is_some_and(|it| it.state == RuntimeState::Retiring);
        // A goal goes on with another agent, so only this turn is to stop.
        if session.closed || (is_retiring && session.active_goal().is_none()) {
            self.cancel(&key, CancelReason::SessionClosed, false)?;
        } else if is_retiring || follows_a_cancel {
            self.cancel(&key, CancelReason::ParentEnded, false)?;
        }
        self.admit_agent_turn(&key).map(|()| true)
    }

    /// Marks a runtime as one to be stopped, because `turn` needs an agent in another sandbox. What
    /// its agent has begun by itself is canceled, as it would be from now on.
    #[doc(hidden)]
    pub fn retire_for(&mut self, runtime: &RuntimeId, turn: &TurnKey) -> Result<()> {
        self.retire(runtime)?;
        let open = self.read().open_tree(turn)?;
        for own in open.iter().filter(|it| is_nested(it)).map(Turn::key) {
            if self.read().process_owner(&own.session)?.id == turn.session.id {
                self.cancel(&own, CancelReason::ParentEnded, false)?;
            }
        }
        Ok(())
    }

    /// The key under which a turn that a runtime names is recorded.
    pub(crate) fn recorded_key(&self, reported: TurnKey) -> Result<TurnKey> {
        if self.rows.turn(&reported)?.is_some() {
            return Ok(reported);
        }
        let nested = nested_key(&reported);
        Ok(if self.rows.turn(&nested)?.is_some() { nested } else { reported })
    }

    pub(crate) fn record_background_work(
        &mut self,
        session: &SessionKey,
        is_running: bool,
    ) -> Result<bool> {
        let runtime = self.read().runtime_of(&self.read().session(session)?)?;
        let Some(runtime) = runtime.filter(|it| it.has_background_work != is_running) else {
            return Ok(false);
        };
        self.rows.put_runtime(&Runtime { has_background_work: is_running, ..runtime })?;
        Ok(true)
    }
}

/// Whether `turn` is the agent's own work, recorded below a turn that was open when it began.
pub(super) fn is_nested(turn: &Turn) -> bool {
    turn.session == nested_session(&turn.id)
}

fn nested_key(reported: &TurnKey) -> TurnKey {
    SessionKey::new(&reported.session.workspace, &nested_session(&reported.id)).turn(&reported.id)
}

fn nested_session(turn: &TurnId) -> SessionId {
    SessionId::derived(["agent turn", turn.as_str()])
}
