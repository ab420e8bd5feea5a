//! The one way in which a turn ends.
//!
//! # Invariant: no turn settles while a turn below it is open
//!
//! [`Tx::end_turn`] holds such a turn instead, and whatever settles its last child settles it in
//! the same transaction. Nothing else writes [`TurnState::Settled`].

use super::Tx;
use crate::{
    CancelReason, EventBody, FailureCode, Outcome, Result, Turn, TurnKey, TurnResult, TurnState,
};

impl Tx<'_> {
    /// Records that a turn's own work has ended. Returns `false` if it had ended before.
    pub(crate) fn end_turn(&mut self, key: &TurnKey, result: TurnResult) -> Result<bool> {
        if self.read().turn(key)?.state.ended(result.clone(), false).is_none() {
            return Ok(false);
        }
        if result.outcome != Outcome::Completed {
            self.abandon_children(key, &result)?;
        }
        let turn = self.read().turn(key)?;
        if result.has_code(FailureCode::ExecutionStatusUnknown) {
            // Its agent may still be working on it, and so must not get the next prompt.
            let session = match super::agent_turns::is_nested(&turn) {
                true => self.read().process_owner(&key.session)?,
                false => self.read().session(&key.session)?,
            };
            if let Some(runtime) = session.runtime {
                self.retire(&runtime)?;
            }
        }

        let has_open_children = !self.rows.open_children(key)?.is_empty();
        match turn.state.ended(result, has_open_children) {
            Some(TurnState::Settled(result)) => self.settle(turn, result)?,
            Some(held) => {
                self.enter_open_state(turn, held)?;
                self.supersede_pending(key)?;
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Ends or cancels the open children of a turn that did not complete.
    fn abandon_children(&mut self, key: &TurnKey, result: &TurnResult) -> Result<()> {
        // If nobody knows what the agent is doing, the same goes for its sub-agents.
        let is_unknown = result.has_code(FailureCode::ExecutionStatusUnknown);
        let error = result.error.clone().filter(|_| is_unknown);
        let cut_off = TurnResult { error, ..Outcome::Interrupted.into() };
        for child in self.rows.open_children(key)? {
            let key = child.key();
            match self.read().session(&key.session)?.is_native() {
                // The agent's own work did not depend on this turn, so it has not stopped with it.
                true if !is_unknown && super::agent_turns::is_nested(&child) => {
                    self.cancel(&key, CancelReason::ParentEnded, false)?;
                }
                // A held child keeps its own result, but its open children are ended too.
                true if child.is_held() => self.abandon_children(&key, result)?,
                true => drop(self.end_turn(&key, cut_off.clone())?),
                false if result.has_code(FailureCode::PermissionDenied) => {}
                false => drop(self.cancel(&key, CancelReason::ParentEnded, false)?),
            }
        }
        Ok(())
    }

    fn settle(&mut self, turn: Turn, result: TurnResult) -> Result<()> {
        let key = turn.key();
        if result.outcome == Outcome::Completed {
            self.mention_uncounted(&turn)?;
        }
        let state = TurnState::Settled(result.clone());
        let turn = Turn { state, settled_at: Some(self.happened_at), ..turn };
        self.rows.put_turn(&turn)?;
        self.supersede_pending(&key)?;
        self.close_open_messages(&key, result.outcome)?;
        let now = self.now;
        // The outcome of an imported turn is only inferred.
        let went_wrong = matches!(result.outcome, Outcome::Failed | Outcome::Interrupted)
            && turn.origin != crate::TurnOrigin::Import;
        let session = self.edit_session(&key.session, |session| {
            if went_wrong {
                session.failed_turn = Some(key.id.clone());
            }
            session.active_turn = None;
            session.updated_at = now;
        })?;
        let needs_a_person = [
            FailureCode::ExecutionStatusUnknown,
            FailureCode::ContextLost,
            FailureCode::ContextUnavailable,
        ];
        if needs_a_person.into_iter().any(|code| result.has_code(code)) {
            self.pause_queue(&key.session)?;
        }
        self.close_files(&turn)?;
        self.emit_on(&key, EventBody::TurnSettled(result))?;

        self.update_collaboration(&turn)?;
        self.dismiss_timer(&key.session, turn.timeout.clone())?;
        if session.active_goal().is_some() {
            self.end_round(&turn, &session)?;
        }
        self.advance_queue(&key.session)?;
        self.wake_cancels(&turn)?;
        match &turn.parent {
            Some(parent) => self.settle_if_children_ended(&parent.key(&turn.workspace)),
            None => Ok(()),
        }
    }

    /// Settles a held turn whose last child has settled.
    fn settle_if_children_ended(&mut self, key: &TurnKey) -> Result<()> {
        let turn = self.read().turn(key)?;
        let TurnState::Held(recorded) = turn.state.clone() else { return Ok(()) };
        if !self.rows.open_children(key)?.is_empty() {
            return Ok(());
        }
        // An unknown status stays unknown, even if the turn was being canceled.
        let is_unknown = recorded.has_code(FailureCode::ExecutionStatusUnknown);
        let is_canceled = !is_unknown && self.read().open_cancel(&turn)?.is_some();
        let result = match self.failure_of_sole_task(&turn)? {
            _ if is_canceled => Outcome::Canceled.into(),
            Some(failure) => failure.into(),
            None => recorded,
        };
        self.settle(turn, result)
    }
}
