//! Opening turns, and moving them between their open phases.

use super::Tx;
use crate::changes::TurnFiles;
use crate::error::refuse;
use crate::{EventBody, Outcome, Phase, Result, Turn, TurnKey, TurnOrigin, TurnState, Usage};

impl Tx<'_> {
    /// Opens a turn in the phase `submitted`.
    pub(crate) fn open_turn(&mut self, key: &TurnKey) -> Result<Turn> {
        self.open_turn_from(key, TurnOrigin::User)
    }

    /// Like [`Tx::open_turn`], for a turn that `origin` starts.
    pub(crate) fn open_turn_from(&mut self, key: &TurnKey, origin: TurnOrigin) -> Result<Turn> {
        let session = self.read().session(&key.session)?;
        if let Some(active) = &session.active_turn {
            refuse!(TurnActive, "session {} already has the open turn {active}", session.name);
        }
        self.check_node(&session)?;
        let open_goal = session.goal.as_deref().filter(|goal| goal.status.is_open());
        let is_round = open_goal.is_some_and(|goal| goal.has_rounds());
        let mut goal = open_goal.map(|goal| goal.id.clone());
        if let Some(parent) = session.parent_key() {
            self.read().admit_child(&parent)?;
            let parent = self.read().turn(&parent)?;
            goal = parent.goal;
            // That turn's sub-agents were interrupted when it ended. Nothing would end a new one.
            if let TurnState::Held(result) = parent.state
                && result.outcome != Outcome::Completed
                && session.is_native()
            {
                refuse!(SubjectState, "the parent turn has ended as {}", result.outcome);
            }
        }
        let task = self.read().task_to_keep(&session)?;
        let turn = Turn {
            number: Some(self.read().turn_count(&session)?.saturating_add(1)),
            origin: if session.is_native() { TurnOrigin::Agent } else { origin },
            goal,
            is_round,
            timeout: None,
            earlier_prompt: self.read().earlier_prompt(&session, key)?,
            workspace: session.workspace,
            session: session.id,
            id: key.id.clone(),
            parent: session.lineage.map(|lineage| lineage.parent),
            state: TurnState::Submitted,
            dispatched: false,
            taken: false,
            planned: false,
            denied: false,
            has_gap: false,
            cancels: Vec::new(),
            answer: None,
            moved_to: None,
            cleared: false,
            fork_point: None,
            usage: Usage::default(),
            files: TurnFiles::default(),
            created_at: self.happened_at,
            settled_at: None,
        };
        self.rows.put_turn(&turn)?;
        let now = self.now;
        self.edit_session(&key.session, |session| {
            session.active_turn = Some(key.id.clone());
            session.last_turn = Some(key.id.clone());
            session.task = task;
            session.updated_at = now;
        })?;
        self.emit_on(key, EventBody::TurnStarted)?;
        if turn.goal.is_some() && turn.parent.is_none() {
            self.begin_round(&turn)?;
        }
        Ok(turn)
    }

    /// Moves a turn to an open phase. Returns whether that was a legal change.
    pub(crate) fn move_turn(&mut self, key: &TurnKey, to: Phase) -> Result<bool> {
        let turn = self.read().turn(key)?;
        let has_open_children = to == Phase::Settling && !self.rows.open_children(key)?.is_empty();
        match turn.state.moved(to, has_open_children) {
            Some(state) => self.enter_open_state(turn, state).map(|()| true),
            None => Ok(false),
        }
    }

    /// Records that an agent has the turn, which is then no longer merely `submitted`.
    pub(crate) fn mark_taken(&mut self, key: &TurnKey) -> Result<()> {
        let turn = self.edit_turn(key, |turn| turn.taken = true)?;
        if turn.state == TurnState::Submitted {
            self.enter_open_state(turn, TurnState::Running)?;
        }
        Ok(())
    }

    pub(crate) fn enter_open_state(&mut self, turn: Turn, state: TurnState) -> Result<()> {
        let turn = Turn { state, ..turn };
        self.rows.put_turn(&turn)?;
        let body = EventBody::TurnPhase { phase: turn.phase(), held: turn.is_held() };
        self.emit_on(&turn.key(), body)?;
        self.update_collaboration(&turn)
    }

    /// Records a turn's totals so far, and adds the difference to its session's.
    pub(crate) fn record_usage(&mut self, key: &TurnKey, reported: &Usage) -> Result<bool> {
        let before = self.read().turn(key)?.usage;
        let after = before.updated(reported);
        if after == before {
            return Ok(false);
        }
        let turn = self.edit_turn(key, |turn| turn.usage = after.clone())?;
        self.edit_session(&key.session, |session| {
            session.usage = session.usage.with_turn(&before, &after);
        })?;
        self.emit_on(key, EventBody::Usage(after))?;
        self.charge_goal(&turn, &before).map(|()| true)
    }

    /// Changes a turn's fields other than its state.
    pub(crate) fn edit_turn(
        &mut self,
        key: &TurnKey,
        edit: impl FnOnce(&mut Turn),
    ) -> Result<Turn> {
        let before = self.read().turn(key)?;
        let mut turn = before.clone();
        edit(&mut turn);
        if turn != before {
            self.rows.put_turn(&turn)?;
        }
        Ok(turn)
    }
}
