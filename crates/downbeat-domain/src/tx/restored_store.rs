//! Taking up a store that was restored from an earlier copy.
//!
//! # Invariant: nothing that the copy has yet to do is done without a person
//!
//! Any of it may have been done since the copy was made, and must not happen twice.

use std::collections::BTreeSet;

use super::Tx;
use crate::goal::Stop;
use crate::{
    ExitCause, FailureCode, GoalStatus, Operation, OperationKind, Result, SessionKey, TurnResult,
};

const CAUSE: &str = "the store was restored from an earlier copy";

/// # Restored stores
impl Tx<'_> {
    /// Pauses every queue, goal and schedule, and gives up the work that was under way. Open turns
    /// end as `execution_status_unknown`. Sessions in the trash get their full time there again.
    /// A node does this for its own sessions.
    ///
    /// End the agents first, and lock the whole store. A repeat does no harm.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn pause_restored_work(&mut self) -> Result<()> {
        let node = self.node.clone();
        let operations = self.read().open_operations_of(node.as_ref())?;
        let turns = self.read().open_turns_of(node.as_ref())?;

        // A prompt that would start waits for a turn or an operation, and so does an active goal.
        let mut sessions = BTreeSet::from_iter(turns.iter().map(|turn| turn.key().session));
        for operation in &operations {
            sessions.insert(self.read().process_owner(operation.session())?.key());
        }
        sessions.iter().try_for_each(|session| self.pause_restored_session(session))?;

        // Timers and reviews only apply rules, and find that all is paused.
        let acts = |operation: &&Operation| {
            !matches!(operation.subject.kind, OperationKind::Timer | OperationKind::ReviewRace)
        };
        let failure = FailureCode::RuntimeUnavailable.because(CAUSE);
        for operation in operations.iter().filter(acts) {
            match operation.subject.kind {
                // Its goal has only paused, and must not give up.
                OperationKind::CheckGoal => self.end_as_failed(operation.clone(), &failure)?,
                kind => kind.abandon(self, operation.clone(), &failure)?,
            };
        }
        for turn in turns.iter().map(|turn| turn.key()) {
            self.end_turn(&turn, TurnResult::unknown(CAUSE))?;
            let session = self.read().session(&turn.session)?;
            if session.paused_goal().is_some() {
                self.end_round(&self.read().turn(&turn)?, &session)?;
            }
        }
        for runtime in self.read().runtimes_of(node.as_ref())? {
            self.end_runtime(&runtime.id, &ExitCause::FoundDead)?;
            self.forget_runtime(&runtime.id)?;
        }
        // What has expired since the copy was made may be what it was restored for.
        for mut session in self.read().trash_of(node.as_ref())? {
            session.deleted.iter_mut().for_each(|deletion| deletion.at = self.now);
            self.rows.put_session(&session)?;
        }
        self.pause_schedules()
    }

    fn pause_restored_session(&mut self, key: &SessionKey) -> Result<()> {
        self.pause_queue(key)?;
        let Some(goal) = self.read().session(key)?.active_goal().cloned() else { return Ok(()) };
        self.edit_goal(key, |goal| goal.checking = None)?;
        match goal.canceling {
            Some(stop) => self.stop_goal(key, GoalStatus::Canceled, Some(stop)),
            None => self.pause_goal(key, Stop::new("restored", CAUSE)),
        }
    }
}
