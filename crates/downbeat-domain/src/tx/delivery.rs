//! Sending a turn's prompt.
//!
//! # Invariant: a prompt that may have been sent is never taken for unsent
//!
//! [`Tx::dispatch`] commits before the first byte leaves. A delivery that fails after that leaves
//! its turn `execution_status_unknown`, unless the runtime said that it refused the prompt.

use super::Tx;
use crate::error::refuse;
use crate::{
    Context, Delivery, Dispatched, Failure, FailureCode, Lease, Operation, OperationResult,
    Outcome, Result, RuntimeId, RuntimeState, Task, TurnKey, TurnResult,
};

#[doc(hidden)]
impl Tx<'_> {
    /// Records that the prompt is about to go to `runtime`, and what goes with it.
    ///
    /// Returns `None`, and changes nothing, if the prompt is no longer wanted or `runtime` no
    /// longer takes prompts.
    pub fn dispatch(&mut self, lease: &Lease, runtime: &RuntimeId) -> Result<Option<Dispatched>> {
        let operation = self.held(lease)?;
        if operation.task != Task::Deliver(Delivery::default()) {
            refuse!(SubjectState, "operation {} is no undispatched delivery", operation.id);
        }
        let turn = operation.subject.turn.clone();
        let ready = self.rows.runtime(runtime)?.filter(|found| found.state == RuntimeState::Ready);
        let (Some(record), true) = (ready, self.read().wants_prompt(&turn)?) else {
            return Ok(None);
        };

        // The agent has accepted these settings by now, so they cannot spoil later prompts.
        let settings = self.read().settings_for(&turn)?;
        let session = self.edit_session(&turn.session, |session| {
            (session.mode, session.model) = (settings.mode, settings.model);
        })?;
        self.edit_turn(&turn, |turn| {
            turn.dispatched = true;
            turn.planned |= session.is_in_plan_mode();
        })?;

        let starts_blank = record.context == Context::Fresh && !record.prompted;
        let is_restart = starts_blank && matches!(session.context, Context::Resume(_));
        if is_restart {
            let text = "The agent could not restore this conversation. \
                        A fresh agent was started, and given the transcript so far.";
            self.notice(&turn, "restart", text)?;
        }
        let inherits =
            self.rows.collaboration(&turn.session)?.is_some_and(|made| made.seed.is_some());
        let owed = self.rows.owed_collaborations(&turn.session)?;
        let dispatched = Dispatched {
            runtime: runtime.clone(),
            context: session.info.map(|info| info.context).unwrap_or_default(),
            seeded: is_restart || (starts_blank && inherits),
            results: owed.into_iter().map(|collaboration| collaboration.target).collect(),
        };
        let task = Task::Deliver(Delivery { dispatched: Some(dispatched.clone()) });
        self.save(&Operation { task, ..operation })?;
        Ok(Some(dispatched))
    }

    pub(super) fn complete_delivery(
        &mut self,
        turn: &TurnKey,
        task: &Delivery,
    ) -> Result<OperationResult> {
        let Some(dispatched) = &task.dispatched else {
            refuse!(SubjectState, "the prompt of turn {} was never dispatched", turn.id);
        };
        self.adopt_context(turn, dispatched)?;
        for child in &dispatched.results {
            self.collect(&crate::SessionKey::new(&turn.session.workspace, child))?;
        }
        self.mark_taken(turn)?;
        Ok(OperationResult::Delivered)
    }

    pub(super) fn supersede_delivery(&mut self, turn: &TurnKey) -> Result<OperationResult> {
        let stored = self.read().turn(turn)?;
        if !stored.has_ended() && stored.cancels.is_empty() {
            refuse!(SubjectState, "turn {} still needs its prompt", turn.id);
        }
        // Nothing will send it now, so it must not stay open if its cancel should fail.
        self.end_turn(turn, Outcome::Canceled.into())?;
        Ok(OperationResult::Superseded)
    }

    pub(super) fn fail_delivery(
        &mut self,
        key: &TurnKey,
        task: &Task,
        error: &Failure,
    ) -> Result<()> {
        let turn = self.read().turn(key)?;
        let may_be_sent = turn.dispatched && error.code != FailureCode::PromptRefused;
        if may_be_sent && let Task::Deliver(Delivery { dispatched: Some(dispatched) }) = task {
            self.adopt_context(key, dispatched)?;
        }
        let result = if may_be_sent {
            TurnResult::unknown(format_args!("the agent may have got the prompt ({error})"))
        } else if self.read().open_cancel(&turn)?.is_some() {
            Outcome::Canceled.into()
        } else {
            error.clone().into()
        };
        self.end_turn(key, result).map(drop)
    }

    /// From now on the session's history lives in the conversation that the prompt went to.
    fn adopt_context(&mut self, turn: &TurnKey, dispatched: &Dispatched) -> Result<()> {
        if let Some(mut runtime) = self.rows.runtime(&dispatched.runtime)?.filter(|r| !r.prompted) {
            runtime.prompted = true;
            self.rows.put_runtime(&runtime)?;
        }
        let context = Context::Resume(dispatched.context.clone());
        self.edit_session(&turn.session, |session| session.context = context).map(drop)
    }
}
