//! Delivering a turn's prompt to its agent.
//!
//! # Invariant: a prompt that may have been sent is never taken for unsent
//!
//! [`Tx::dispatch`] commits before the first byte leaves. A delivery that fails after that leaves
//! its turn `execution_status_unknown`, unless the runtime said that it refused the prompt.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Lease, Operation, OperationKind, OperationResult, Task};
use crate::error::refuse;
use crate::{
    CollaborationKind, ConversationStart, EventBody, Failure, FailureCode, OperationId, Outcome,
    Result, RuntimeId, RuntimeState, SessionId, SessionKey, TurnKey, TurnResult, Tx,
};

/// The task of giving an agent a turn's prompt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PromptDelivery {
    /// Set by [`Tx::dispatch`], before the prompt is sent. Without it, it is certainly unsent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatched: Option<Dispatched>,
}

/// Where a prompt was sent, and what went with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dispatched {
    /// The runtime.
    pub runtime: RuntimeId,
    /// Its agent's id for the conversation.
    pub context: String,
    /// Whether the transcript so far went with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seeded: bool,
    /// The children whose results went with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<SessionId>,
    /// Whether the transcript is left for a later prompt, because this one is a slash command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub defers_seed: bool,
    /// What else the agent was told before it, such as which of its changes were undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Dispatched {
    /// The same delivery with nothing before its prompt.
    fn without_preamble(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            context: self.context.clone(),
            seeded: false,
            results: Vec::new(),
            defers_seed: false,
            notes: Vec::new(),
        }
    }
}

/// The [`Completion`] of a [`PromptDelivery`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeliveryOutcome {
    /// The runtime has the prompt.
    Delivered,
    /// The prompt is certainly unsent, and its turn has ended or is being canceled.
    Unwanted,
}

// There is no `may_become`: only `Tx::dispatch` moves a delivery, since the turn changes with it.
impl Rules for PromptDelivery {
    fn intent(&self) -> Task {
        Self::default().into()
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        let key = &operation.subject.turn;
        let turn = tx.read().turn(key)?;
        let may_be_sent = turn.dispatched && error.code != FailureCode::PromptRefused;
        let dispatched = Self::from_task(&operation.task).and_then(|task| task.dispatched.as_ref());
        if may_be_sent && let Some(dispatched) = dispatched {
            tx.adopt_conversation(key, dispatched)?;
        }
        let result = if may_be_sent {
            TurnResult::unknown(format_args!("the agent may have got the prompt ({error})"))
        } else if tx.read().open_cancel(&turn)?.is_some() {
            Outcome::Canceled.into()
        } else {
            error.clone().into()
        };
        tx.end_turn(key, result)?;
        tx.end_as_failed(operation, error)
    }

    fn completed_event(operation: OperationId, _: OperationKind, ending: Ending) -> EventBody {
        EventBody::DeliveryCompleted { operation, result: ending.result }
    }
}

impl Completion for DeliveryOutcome {}

impl Complete for DeliveryOutcome {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let task = operation.task_as::<PromptDelivery>()?;
        let turn = &operation.subject.turn;
        match self {
            Self::Delivered => tx.complete_delivery(turn, task).map(Ending::from),
            Self::Unwanted => tx.supersede_delivery(turn).map(Ending::from),
        }
    }
}

/// # Delivering prompts
impl Tx<'_> {
    /// Records that the prompt is about to go to `runtime`, and what goes with it.
    ///
    /// Commit this before sending. Returns `None`, and changes nothing, if the prompt is no longer
    /// wanted or `runtime` is not [ready](Tx::runtime_ready).
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest. `subject_state` if the operation is no delivery,
    /// or was dispatched before: a retry must ask the runtime whether it has the prompt.
    pub fn dispatch(&mut self, lease: &Lease, runtime: &RuntimeId) -> Result<Option<Dispatched>> {
        let operation = self.leased(lease)?;
        if operation.task_as::<PromptDelivery>()?.dispatched.is_some() {
            refuse!(SubjectState, "operation {} has been dispatched before", operation.id);
        }
        let turn = operation.subject.turn.clone();
        let ready = self.rows.runtime(runtime)?.filter(|found| found.state == RuntimeState::Ready);
        let Some(record) = ready else { return Ok(None) };
        if !self.read().should_send_prompt(&turn)? {
            return Ok(None);
        }

        // The agent has accepted these settings by now, so it is safe to keep them for later prompts.
        let settings = self.read().settings_for(&turn)?;
        let follows_an_answer = self.rows.prompt(&turn)?.is_some_and(|prompt| prompt.cuts_in);
        let session = self.edit_session(&turn.session, |session| {
            session.choose_mode(settings.mode);
            session.reported_mode = None;
            session.answered_plan.take_if(|_| !follows_an_answer);
            session.model = settings.model;
            session.agent_set_model = settings.is_model_optional;
            session.options = settings.kept_options;
            session.options.extend(settings.options);
        })?;
        self.edit_turn(&turn, |turn| {
            turn.dispatched = true;
            turn.planned |= session.is_in_plan_mode();
        })?;

        let starts_blank = record.context == ConversationStart::Fresh && !record.prompted;
        let is_restart = starts_blank && matches!(session.context, ConversationStart::Resume(_));
        if is_restart {
            let text = "The agent could not restore this conversation. \
                        A fresh agent was started, and given the transcript so far.";
            self.notice(&turn, "restart", text)?;
        }
        let seeded_by = self.rows.collaboration(&turn.session)?.filter(|made| made.seed.is_some());
        // A session has output but no conversation to resume once it has been rewound.
        let inherits_history = seeded_by.is_some() || session.has_output;
        let is_copy = seeded_by.is_none_or(|made| made.kind == CollaborationKind::Fork);
        if starts_blank && inherits_history && is_copy && !is_restart {
            let text = "The agent has no copy of its own history up to this point. \
                        It was given the transcript instead.";
            self.notice(&turn, "seeded", text)?;
        }
        let has_forgotten = session.info.as_ref().is_some_and(|info| info.forgets_at_a_limit)
            && self.read().follows_a_usage_limit(&turn)?;
        let owed = self.rows.owed_collaborations(&turn.session)?;
        let dispatched = Dispatched {
            runtime: runtime.clone(),
            context: session.info.map(|info| info.context).unwrap_or_default(),
            seeded: is_restart
                || (starts_blank && inherits_history)
                || session.owes_seed
                || has_forgotten,
            results: owed.into_iter().map(|collaboration| collaboration.target).collect(),
            defers_seed: false,
            notes: session.notes,
        };
        let dispatched = self.spare_command(&turn, dispatched)?;
        let task = PromptDelivery { dispatched: Some(dispatched.clone()) }.into();
        self.save_operation(&Operation { task, ..operation })?;
        Ok(Some(dispatched))
    }

    /// Takes the preamble away from a slash command, which an agent would otherwise read as prose.
    /// All that the preamble would have told stays owed, and goes with the next prompt.
    fn spare_command(&mut self, turn: &TurnKey, dispatched: Dispatched) -> Result<Dispatched> {
        let bare = dispatched.without_preamble();
        if bare == dispatched {
            return Ok(dispatched);
        }
        let Some(command) = self.read().command_of(turn)? else { return Ok(dispatched) };
        // Whoever clears the conversation does not want it back.
        let defers_seed = dispatched.seeded && command != "clear";
        if defers_seed {
            let text = "A command goes to the agent alone, so the transcript so far goes with \
                        the next prompt.";
            self.notice(turn, "command", text)?;
            self.edit_session(&turn.session, |session| session.owes_seed = true)?;
        }
        Ok(Dispatched { defers_seed, ..bare })
    }

    fn complete_delivery(
        &mut self,
        turn: &TurnKey,
        task: &PromptDelivery,
    ) -> Result<OperationResult> {
        let Some(dispatched) = &task.dispatched else {
            refuse!(SubjectState, "the prompt of turn {} was never dispatched", turn.id);
        };
        self.adopt_conversation(turn, dispatched)?;
        for child in &dispatched.results {
            self.collect(&SessionKey::new(&turn.session.workspace, child))?;
        }
        self.edit_session(&turn.session, |session| {
            session.notes.retain(|note| !dispatched.notes.contains(note));
        })?;
        self.mark_taken(turn)?;
        Ok(OperationResult::Delivered)
    }

    fn supersede_delivery(&mut self, turn: &TurnKey) -> Result<OperationResult> {
        let stored = self.read().turn(turn)?;
        if !stored.has_ended() && stored.cancels.is_empty() {
            refuse!(SubjectState, "turn {} still needs its prompt", turn.id);
        }
        // Nothing will send it now, so it must not stay open if its cancel should fail.
        self.end_turn(turn, Outcome::Canceled.into())?;
        Ok(OperationResult::Superseded)
    }

    /// Makes the conversation that the prompt went to the one that later agents must resume.
    fn adopt_conversation(&mut self, turn: &TurnKey, dispatched: &Dispatched) -> Result<()> {
        if let Some(mut runtime) = self.rows.runtime(&dispatched.runtime)?.filter(|r| !r.prompted) {
            runtime.prompted = true;
            self.rows.put_runtime(&runtime)?;
        }
        // The agent may have moved to another one before this delivery was recorded.
        if self.read().turn(turn)?.moved_to.is_some() {
            return Ok(());
        }
        let context = ConversationStart::Resume(dispatched.context.clone());
        self.edit_session(&turn.session, |session| session.owes_seed = dispatched.defers_seed)?;
        self.edit_session(&turn.session, |session| session.context = context).map(drop)
    }
}
