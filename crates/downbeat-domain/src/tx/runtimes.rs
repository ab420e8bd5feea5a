//! The life of an agent process, and what its end means for the turns that it ran.

use std::time::Duration;

use super::Tx;
use crate::error::refuse;
use crate::{
    AgentInfo, ConversationStart, EventBody, ExitCause, FailureCode, OperationKind, Outcome,
    Result, Runtime, RuntimeId, RuntimeState, SessionKey, Subject, Turn, TurnKey, TurnResult,
    TurnState,
};

/// # Agent processes
impl Tx<'_> {
    /// Gives a session a runtime, unless it has one, and returns it. Commit this before starting
    /// the agent, so that a crash cannot start two.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session.
    pub fn register_runtime(
        &mut self,
        key: &SessionKey,
        context: &ConversationStart,
    ) -> Result<Runtime> {
        let session = self.read().session(key)?;
        if let Some(runtime) = self.read().runtime_of(&session)? {
            return Ok(runtime);
        }
        let made_at = session.created_at.to_string();
        let number = session.runtimes_started.saturating_add(1);
        let now = self.now.to_string();
        let count = number.to_string();
        let id =
            RuntimeId::derived([key.workspace.as_str(), key.id.as_str(), &made_at, &now, &count]);
        let runtime = Runtime {
            id: id.clone(),
            session: key.clone(),
            state: RuntimeState::Starting,
            context: context.clone(),
            started_for: session.active_turn,
            prompted: false,
            refused_turn: None,
            has_background_work: false,
            applied: 0,
        };
        self.rows.put_runtime(&runtime)?;
        self.edit_session(key, |session| {
            session.runtime = Some(id.clone());
            session.runtimes_started = number;
        })?;
        self.emit_agent_changed(&runtime)?;
        Ok(runtime)
    }

    /// Records that an agent has started. Returns whether it may be given prompts.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn runtime_ready(&mut self, id: &RuntimeId, info: &AgentInfo) -> Result<bool> {
        let Some(runtime) = self.rows.runtime(id)? else { return Ok(false) };
        if runtime.state != RuntimeState::Starting {
            return Ok(runtime.state == RuntimeState::Ready);
        }
        // The source may have moved on while its conversation was being copied.
        let is_outdated_fork = matches!(runtime.context, ConversationStart::Fork(_))
            && self.read().native_fork(&runtime.session)?.as_ref() != Some(&runtime.context);
        if is_outdated_fork {
            return self.advance_runtime(id, RuntimeState::Retiring).map(|()| false);
        }
        self.edit_session(&runtime.session, |session| session.info = Some(info.clone()))?;
        self.advance_runtime(id, RuntimeState::Ready).map(|()| true)
    }

    /// Marks a runtime as one to be stopped, whatever it is doing.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn retire(&mut self, id: &RuntimeId) -> Result<()> {
        self.advance_runtime(id, RuntimeState::Retiring)
    }

    /// Records that an agent process is dead, and ends the turns that it was running.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn end_runtime(&mut self, id: &RuntimeId, exit: &ExitCause) -> Result<()> {
        let alive = self.rows.runtime(id)?.filter(|found| found.state != RuntimeState::Ended);
        let Some(runtime) = alive else { return Ok(()) };
        self.advance_runtime(id, RuntimeState::Ended)?;
        let session = self.edit_session(&runtime.session, |session| session.runtime = None)?;
        let own_result: TurnResult = match exit {
            ExitCause::FoundDead => return Ok(()),
            ExitCause::Exited(cause) => cause.clone().into(),
            ExitCause::Stopped => Outcome::Interrupted.into(),
            ExitCause::Vanished => TurnResult::unknown("the process that held the agent died"),
        };
        let Some(own) = session.active_turn_key() else { return Ok(()) };
        // An unsent prompt can go to a new agent, unless this one was started for it and exited
        // at once: the next would do the same.
        let died_at_once =
            runtime.state == RuntimeState::Ready && runtime.started_for.as_ref() == Some(&own.id);
        for turn in self.read().open_tree(&own)? {
            let key = turn.key();
            let can_go_on =
                turn.is_unsent() && !(died_at_once && matches!(exit, ExitCause::Exited(_)));
            if can_go_on || self.read().process_owner(&key.session)?.id != session.id {
                continue;
            }
            let result = match self.read().open_cancel(&turn)? {
                Some(_) => Outcome::Canceled.into(),
                None if key == own => own_result.clone(),
                None => Outcome::Interrupted.into(),
            };
            self.end_turn(&key, result)?;
        }
        Ok(())
    }

    /// Deletes the record of a runtime that has ended, once its controller has released it.
    ///
    /// # Errors
    ///
    /// `subject_state` if it has not ended.
    pub fn forget_runtime(&mut self, id: &RuntimeId) -> Result<()> {
        if self.rows.runtime(id)?.is_some_and(|runtime| runtime.state != RuntimeState::Ended) {
            refuse!(SubjectState, "runtime {id} has not ended");
        }
        self.rows.delete_runtime(id)
    }

    /// Interrupts an open turn that no process runs and no other rule will finish.
    ///
    /// Start-up calls this for each open turn, deepest first. Returns whether it was stale.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn.
    pub fn settle_if_stale(&mut self, key: &TurnKey) -> Result<bool> {
        let turn = self.read().turn(key)?;
        let owner = self.read().process_owner(&key.session)?;
        let is_stale = turn.is_open()
            && !turn.is_held()
            && self.read().runtime_of(&owner)?.is_none()
            && self.read().open_cancel(&turn)?.is_none()
            && !self.awaits_delivery(&turn)?;
        if is_stale {
            let text =
                "The agent's process was gone when Downbeat came back, so this turn was cut off.";
            self.notice(key, "stale", text)?;
            let cause =
                FailureCode::AgentLost.because("the agent's process is gone; send a new prompt");
            self.end_turn(key, TurnResult::from(Outcome::Interrupted).with_error(cause))?;
        }
        Ok(is_stale)
    }

    pub(crate) fn advance_runtime(&mut self, id: &RuntimeId, state: RuntimeState) -> Result<()> {
        let Some(runtime) = self.rows.runtime(id)?.filter(|runtime| runtime.state < state) else {
            return Ok(());
        };
        let runtime = Runtime { state, ..runtime };
        self.rows.put_runtime(&runtime)?;
        self.emit_agent_changed(&runtime)
    }

    fn emit_agent_changed(&mut self, runtime: &Runtime) -> Result<()> {
        let turn = self.read().session(&runtime.session)?.active_turn;
        let body = EventBody::AgentChanged { runtime: runtime.id.clone(), state: runtime.state };
        self.emit(&runtime.session, turn.as_ref(), body)
    }

    fn awaits_delivery(&self, turn: &Turn) -> Result<bool> {
        let deliveries =
            self.rows.operations_on(&Subject::of(&turn.key(), OperationKind::DeliverPrompt))?;
        Ok(turn.state == TurnState::Submitted && deliveries.iter().any(crate::Operation::is_open))
    }
}

// For the host alone.
#[doc(hidden)]
impl Tx<'_> {
    /// Marks a runtime as one to be stopped, if it is of no more use or has been idle for `idle`.
    ///
    /// Returns whether it is to be stopped.
    pub fn retire_if_unused(&mut self, id: &RuntimeId, idle: Duration) -> Result<bool> {
        let Some(runtime) = self.rows.runtime(id)? else { return Ok(false) };
        let session = self.read().session(&runtime.session)?;
        let is_busy = session.active_turn.is_some() || !session.reservations.is_empty();
        let can_restart = session.can_resume() || !session.has_output;
        let loses_nothing = (can_restart && !runtime.has_background_work)
            || !self.read().may_open_turn(&session)?;
        let is_idle = loses_nothing && self.now.since(session.updated_at) >= idle;
        let is_unused = runtime.state >= RuntimeState::Retiring || session.closed || is_idle;
        let retires = is_unused && !is_busy;
        if retires {
            self.advance_runtime(id, RuntimeState::Retiring)?;
        }
        Ok(retires)
    }

    /// Marks the runtimes of a session and those below it as ones to be stopped, where the session
    /// is still closed. Returns those sessions, and those runtimes.
    pub fn retire_closed(&mut self, key: &SessionKey) -> Result<(Vec<SessionKey>, Vec<Runtime>)> {
        let mut closed = Vec::new();
        let mut runtimes = Vec::new();
        for session in self.read().subtree(key)?.into_iter().filter(|session| session.closed) {
            if let Some(runtime) = self.read().runtime_of(&session)? {
                self.retire(&runtime.id)?;
                runtimes.push(runtime);
            }
            closed.push(session.key());
        }
        Ok((closed, runtimes))
    }

    /// Marks a runtime as one to be stopped, unless its agent is known to have started.
    pub fn retire_if_starting(&mut self, id: &RuntimeId) -> Result<()> {
        match self.rows.runtime(id)?.map(|runtime| runtime.state) {
            Some(RuntimeState::Starting) => self.retire(id),
            _ => Ok(()),
        }
    }
}
