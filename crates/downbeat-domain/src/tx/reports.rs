//! Applying what runtimes report.
//!
//! # Invariant: each numbered report is applied exactly once, in order
//!
//! The number of the last one is written in the same transaction as its changes.

use std::borrow::Cow;

use super::Tx;
use crate::error::refuse;
use crate::{
    ChildKind, EventBody, ExitCause, FailureCode, Message, MessageUpdate, NativeChild, NewSession,
    NumberedReport, Outcome, Phase, Report, Result, Runtime, RuntimeId, SessionKey, Turn, TurnKey,
    TurnResult,
};

const GAP_MARK: &str = "[output lost]";
const GAP_NOTICE: &str = "Some of the agent's output was lost: the file that held it was damaged.";

/// # Reports from agents
impl Tx<'_> {
    /// Applies one report from the agent of `session`. Returns whether it changed anything.
    ///
    /// This cannot tell a repeat. [`Tx::apply_reports`] can, by the reports' numbers.
    ///
    /// # Errors
    ///
    /// A refusal if the report does not fit the record: for example `not_found` for an unknown turn,
    /// `conflict` for an id that was used for something else, or `cancel_started` for a new child of
    /// a turn that is being canceled.
    pub fn apply_report(&mut self, session: &SessionKey, report: &Report) -> Result<bool> {
        let reported = report.turn().map(|turn| turn.key(&session.workspace));
        let key = reported.map(|key| self.recorded_key(key)).transpose()?;
        if let Some(key) = &key {
            self.mark_taken_by_report(key, report)?;
        }
        match (report, key) {
            (&Report::Phase { phase, .. }, Some(key)) => {
                let is_new = self.open_if_unknown(&key)?;
                Ok(self.move_turn(&key, phase)? || is_new)
            }
            (Report::Ended { result, .. }, Some(key)) => {
                self.open_if_unknown(&key)?;
                let result = result_to_record(&self.read().turn(&key)?, result.clone());
                self.end_turn(&key, result)
            }
            (Report::Message { update, .. }, Some(key)) => {
                self.update_message(&key, update).map(|()| true)
            }
            (Report::Asked { request, .. }, Some(key)) => self.open_interaction(&key, request),
            (Report::Withdrawn { request, .. }, Some(key)) => self.withdraw(&key, request),
            (Report::Steered { operation, .. }, Some(key)) => {
                self.record_injection(&key, operation)
            }
            (Report::ChildStarted(child), Some(parent)) => self.record_native_child(&parent, child),
            (Report::Usage { usage, .. }, Some(key)) => self.record_usage(&key, usage),
            (Report::AgentTurnStarted { reason, .. }, Some(key)) => {
                self.open_agent_turn(&key, reason)
            }
            (&Report::BackgroundWork { is_running }, _) => {
                self.record_background_work(session, is_running)
            }
            (Report::ConversationChanged { context, is_cleared, .. }, Some(key)) => {
                self.record_conversation_change(session, &key, context, *is_cleared)
            }
            (Report::ForkPoint { point, .. }, Some(key)) => {
                // A copy of the conversation at this point would lack the transcript.
                if self.read().session(session)?.owes_seed {
                    return Ok(false);
                }
                self.edit_turn(&key, |turn| turn.fork_point = Some(point.clone())).map(|_| true)
            }
            (Report::Diagnostic { text, .. }, key) => {
                self.record_diagnostic(session, key, EventBody::Diagnostic { detail: text.clone() })
            }
            (Report::Other { update, .. }, key) => self.record_diagnostic(
                session,
                key,
                EventBody::AgentUpdate { update: update.clone() },
            ),
            (Report::ModeChanged { mode }, _) => self.record_mode_change(session, mode),
            (Report::ModelChanged { model }, _) => self.record_model_change(session, model),
            (Report::OptionChanged { id, value }, _) => {
                self.record_option_change(session, id, value)
            }
            (Report::Offered(offer), _) => self.record_offer(session, offer),
            (Report::CommandsListed { commands }, _) => self.record_commands(session, commands),
            (Report::Titled { title }, _) => self.record_title(session, title),
            (Report::Exited { cause }, _) => match self.read().session(session)?.runtime {
                Some(id) => self.end_runtime(&id, &ExitCause::Exited(cause.clone())).map(|()| true),
                None => Ok(false),
            },
            (Report::Lost { .. }, _) => self.mark_gap(session),
            (Report::Unreadable { reason }, _) => refuse!(InvalidArgument, "{reason}"),
            (_, None) => refuse!(InvalidArgument, "the report names no turn"),
        }
    }

    /// Applies those of `reports` that come next in their runtime's sequence, all or none.
    ///
    /// Returns the number of the last report that has been applied, now or before, or `None` if
    /// the runtime has been forgotten.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::apply_report`], and `invalid_argument` for a report about a session that this
    /// runtime does not run. Apply them one at a time to find which, and give that one to
    /// [`Tx::reject_report`].
    pub fn apply_reports(
        &mut self,
        id: &RuntimeId,
        reports: &[NumberedReport],
    ) -> Result<Option<u64>> {
        let Some(runtime) = self.rows.runtime(id)? else { return Ok(None) };
        let mut applied = runtime.applied;
        let fresh = reports.iter().filter(|next| {
            let is_next = next.number.checked_sub(1) == Some(applied);
            if is_next {
                applied = next.last_number();
            }
            is_next
        });
        for numbered in joined(fresh) {
            self.check_source(&runtime, &numbered.report)?;
            self.happened_at = numbered.at;
            match &numbered.report {
                Report::Exited { cause } => {
                    self.end_runtime(id, &ExitCause::Exited(cause.clone()))?
                }
                Report::Lost { through } => {
                    let NumberedReport { number, .. } = *numbered;
                    let reason = format!("the reports {number} to {through} cannot be read");
                    let body = EventBody::ReportRejected { runtime: id.clone(), number, reason };
                    self.emit(&runtime.session, None, body)?;
                    self.mark_gap(&runtime.session)?;
                }
                report => drop(self.apply_report(&runtime.session, report)?),
            }
        }
        self.happened_at = self.now;
        self.mark_applied(id, applied).map(Some)
    }

    /// Skips the next report, which the rules refused for `reason`, and logs that it did.
    ///
    /// Returns what [`Tx::apply_reports`] does.
    ///
    /// # Errors
    ///
    /// Only those of the store.
    pub fn reject_report(
        &mut self,
        id: &RuntimeId,
        numbered: &NumberedReport,
        reason: &str,
    ) -> Result<Option<u64>> {
        let Some(runtime) = self.rows.runtime(id)? else { return Ok(None) };
        if numbered.number.checked_sub(1) != Some(runtime.applied) {
            return Ok(Some(runtime.applied));
        }
        let active = self.read().session(&runtime.session)?.active_turn_key();
        let number = numbered.number;
        let failure =
            FailureCode::Rejected.because(format!("the turn's end was rejected: {reason}"));
        let body = EventBody::ReportRejected { runtime: id.clone(), number, reason: reason.into() };
        self.emit(&runtime.session, active.as_ref().map(|turn| &turn.id), body)?;
        if let Report::Ended { turn, .. } = &numbered.report
            && let Some(active) = active.filter(|active| &active.to_ref() == turn)
        {
            self.end_turn(&active, failure.into())?;
        }
        if let Report::AgentTurnStarted { turn, .. } = &numbered.report {
            self.rows.put_runtime(&Runtime { refused_turn: Some(turn.turn.clone()), ..runtime })?;
            // It may not heed the cancel that it is sent, so it must not get the next prompt.
            self.retire(id)?;
        }
        self.mark_applied(id, number).map(Some)
    }

    /// Marks where the open turn of `session` lacks output. Returns whether it has such a turn.
    fn mark_gap(&mut self, session: &SessionKey) -> Result<bool> {
        let Some(key) = self.read().session(session)?.active_turn_key() else { return Ok(false) };
        self.edit_turn(&key, |turn| turn.has_gap = true)?;
        for message in self.rows.open_messages(&key)?.into_iter().filter(Message::is_answer) {
            let mark = MessageUpdate::new(message.id, message.role, message.kind);
            self.update_message(&key, &mark.appending(GAP_MARK))?;
        }
        self.notice(&key, "gap", GAP_NOTICE).map(|()| true)
    }

    fn mark_applied(&mut self, id: &RuntimeId, applied: u64) -> Result<u64> {
        let runtime = self.read().runtime(id)?;
        if runtime.applied != applied {
            self.rows.put_runtime(&Runtime { applied, ..runtime })?;
        }
        Ok(applied)
    }

    fn check_source(&self, runtime: &Runtime, report: &Report) -> Result<()> {
        if report.turn().is_some_and(|turn| Some(&turn.turn) == runtime.refused_turn.as_ref()) {
            refuse!(SubjectState, "the agent began this work by itself when nothing could start");
        }
        if let Some(turn) = report.turn().filter(|turn| turn.session != runtime.session.id) {
            let owner = self.read().process_owner(&turn.key(&runtime.session.workspace).session)?;
            if owner.id != runtime.session.id {
                refuse!(InvalidArgument, "this agent does not run session {}", turn.session);
            }
        }
        Ok(())
    }

    /// A report on a dispatched turn proves that the agent got its prompt.
    fn mark_taken_by_report(&mut self, key: &TurnKey, report: &Report) -> Result<()> {
        if self.rows.turn(key)?.is_none_or(|turn| turn.taken || !turn.dispatched) {
            return Ok(());
        }
        match report {
            Report::Phase { .. } | Report::Ended { .. } => {
                self.edit_turn(key, |turn| turn.taken = true).map(drop)
            }
            _ => self.mark_taken(key),
        }
    }

    fn open_if_unknown(&mut self, key: &TurnKey) -> Result<bool> {
        let is_unknown = self.rows.turn(key)?.is_none();
        if is_unknown {
            self.open_turn(key)?;
        }
        Ok(is_unknown)
    }

    fn record_native_child(&mut self, parent: &TurnKey, native: &NativeChild) -> Result<bool> {
        let key = native.child.key(&parent.session.workspace);
        match self.rows.session(&key.session)? {
            Some(known) if !known.is_native() || known.parent_key().as_ref() != Some(parent) => {
                refuse!(Conflict, "session {} is not a sub-agent of this turn", known.id)
            }
            Some(_) => {}
            None => {
                let above = self.read().session(&parent.session)?;
                let new = NewSession::new(key.session.clone(), above.agent, above.cwd);
                let child = self.build_child(&new, parent, ChildKind::Native, &native.tool_call)?;
                self.insert_session(child)?;
            }
        }
        let is_new = self.open_if_unknown(&key)?;
        if is_new {
            self.move_turn(&key, Phase::Running)?;
        }
        if is_new && !native.task.is_empty() {
            self.record_prompt(&key, &native.task)?;
        }
        Ok(is_new)
    }

    fn record_diagnostic(
        &mut self,
        session: &SessionKey,
        turn: Option<TurnKey>,
        body: EventBody,
    ) -> Result<bool> {
        match turn {
            Some(turn) => self.emit_on(&self.read().turn(&turn)?.key(), body)?,
            None => self.emit(session, None, body)?,
        }
        Ok(true)
    }
}

/// An agent's "canceled" is recorded as `interrupted`, unless somebody asked for a cancel. A turn
/// that lacks some of its output says so in its error.
fn result_to_record(turn: &Turn, mut result: TurnResult) -> TurnResult {
    if turn.has_gap {
        let gap = FailureCode::OutputLost.because("some of this turn's output is not on record");
        result.error.get_or_insert(gap);
    }
    if result.outcome != Outcome::Canceled || !turn.cancels.is_empty() {
        return result;
    }
    let denial = FailureCode::PermissionDenied.because("the agent gave up after a denial");
    let error = turn.denied.then_some(denial).or(result.error);
    TurnResult { outcome: Outcome::Interrupted, error, ..result }
}

/// `reports`, with each run of appends to one message made into a single append.
fn joined<'a>(reports: impl Iterator<Item = &'a NumberedReport>) -> Vec<Cow<'a, NumberedReport>> {
    let mut result: Vec<Cow<'a, NumberedReport>> = Vec::new();
    for next in reports {
        if let Some(last) = result.last_mut()
            && let Report::Message { turn, update: more } = &next.report
            && matches!(&last.report, Report::Message { turn: same, update } if same == turn && update.joins(more))
            && let Report::Message { update, .. } = &mut last.to_mut().report
        {
            update.text.push_str(&more.text);
        } else {
            result.push(Cow::Borrowed(next));
        }
    }
    result
}
