//! Steering: a message for the turn that is running.
//!
//! # Invariant: a message reaches an agent at most once, in its own turn or as a prompt
//!
//! [`Tx::dispatch_steering`] commits before the message leaves. From then on it becomes a prompt
//! only if the runtime is certain that the agent did not take it. If nobody can tell, a notice
//! keeps its text, and nothing is sent again.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Lease, Operation, OperationResult, Task};
use crate::error::refuse;
use crate::{
    ClientRequestId, Failure, FailureCode, MessageId, MessageKind, MessageStatus, MessageUpdate,
    OperationId, Prompt, PromptContent, PromptState, Reader, RequestId, Result, Role, RuntimeId,
    RuntimeState, SessionKey, Submission, TurnId, TurnKey, TurnState, Tx,
};

const LABEL: &str = "steer";

/// The task of giving a running turn a message. Its [`Completion`] is a [`SteerOutcome`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Steering {
    /// The client's id for it.
    pub request: ClientRequestId,
    /// What it says.
    pub text: String,
    /// The runtime that may have it. Without this, it is certainly unsent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatched: Option<RuntimeId>,
}

impl Steering {
    /// Whether `message` is one that steered its turn, and not the prompt that began it.
    pub fn is_message(message: &MessageId) -> bool {
        message.as_str().split_once(':').is_some_and(|(label, _)| label == LABEL)
    }

    /// The id does not depend on the turn, so that a retry finds it once another turn is running.
    fn operation_id(session: &SessionKey, request: &ClientRequestId) -> OperationId {
        OperationId::derived([LABEL, session.id.as_str(), request.as_str()])
    }

    fn message_id(operation: &OperationId) -> MessageId {
        MessageId::labeled(LABEL, operation)
    }

    /// The id under which the message `request` is submitted as a prompt.
    fn prompt_request(request: &ClientRequestId) -> ClientRequestId {
        ClientRequestId::labeled(LABEL, request)
    }
}

/// The [`Completion`] of a [`Steering`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SteerOutcome {
    /// The agent took the message into the turn.
    Injected,
    /// The agent has not got it and never will, so it becomes the next prompt.
    NotTaken,
    /// The agent may have it.
    Unknown,
}

/// How a message that was to steer a turn reaches the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SteerDelivery {
    /// The agent took it into the running turn.
    Injected,
    /// It is the next prompt.
    Queued,
    /// Nobody can tell whether the agent got it. It is not sent again.
    Unknown,
}

/// What became of a message that was to steer a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Steered {
    /// How it reaches the agent.
    pub delivery: SteerDelivery,
    /// The turn that it was for or, if it is queued, the turn that it makes.
    pub turn: TurnId,
}

// There is no `may_become`: only `Tx::dispatch_steering` sets the mark.
impl Rules for Steering {
    fn intent(&self) -> Task {
        Self { dispatched: None, ..self.clone() }.into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::labeled(LABEL, &self.request))
    }

    /// The queue waits, since the message may yet have to go to its front.
    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        tx.reserve_queue(&turn.session, id)?;
        Ok(self.intent())
    }

    /// An agent may hold a message back until its open question is answered.
    fn holds_up_other_kinds() -> bool {
        false
    }

    fn fail(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        tx.keep_abandoned_steering(&operation)?;
        tx.end_as_failed(operation, error)
    }

    fn abandon(tx: &mut Tx<'_>, operation: Operation, error: &Failure) -> Result<Operation> {
        Self::fail(tx, operation, error)
    }
}

impl Completion for SteerOutcome {}

impl Complete for SteerOutcome {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let task = operation.task_as::<Steering>()?;
        if *self != Self::NotTaken && task.dispatched.is_none() {
            refuse!(SubjectState, "operation {} was never dispatched", operation.id);
        }
        let result = if *self == Self::Injected || tx.read().is_injected(operation)? {
            tx.record_injection(&operation.subject.turn, &operation.id)?;
            OperationResult::Delivered
        } else if *self == Self::NotTaken {
            let state = tx.state_for_fallback(&operation.subject.turn)?;
            tx.queue_steering(operation, task, state)?;
            OperationResult::Superseded
        } else {
            tx.note_unknown_steering(operation, task)?;
            OperationResult::Unconfirmed
        };
        Ok(result.into())
    }
}

/// # Steering
impl Tx<'_> {
    /// Stores the text of `message` against the session's running turn, and returns the operation
    /// that will deliver it. [`Reader::steered`] says what became of it.
    ///
    /// If no turn is running, or it is being canceled, `message` is submitted ahead of the queue
    /// and there is no operation. So is a slash command, which only runs as a prompt. A repeat returns the same, and changes nothing.
    ///
    /// # Errors
    ///
    /// Those of [`Tx::submit`], and `invalid_argument` if `message` has attachments.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let message = Submission::new("hint".parse()?, PromptContent::new("Use the new API"));
    /// let operation = tx.steer(&session, &message)?.expect("a turn is open");
    /// assert_eq!(operation.turn(), Some(&turn));
    /// assert_eq!(tx.read().steered(&session, &message.request)?, None, "it is on its way");
    /// # Ok(()) }) }
    /// ```
    pub fn steer(&mut self, key: &SessionKey, message: &Submission) -> Result<Option<Operation>> {
        message.content.check()?;
        if !message.content.attachments.is_empty() {
            refuse!(InvalidArgument, "only text can steer a turn; send files with a prompt");
        }
        let request = message.request.clone();
        let id = Steering::operation_id(key, &request);
        let task = Steering { request, text: message.content.text.clone(), dispatched: None };
        if let Some(earlier) = self.rows.operation(&key.workspace, &id)? {
            if Steering::from_task(&earlier.task).is_some_and(|stored| stored.text != task.text) {
                let request = &task.request;
                refuse!(Conflict, "the request id {request} was used for other text; use a new id");
            }
            return Ok(Some(earlier));
        }

        let as_prompt =
            Submission { request: Steering::prompt_request(&task.request), ..message.clone() };
        let is_queued = self.rows.prompt(&Prompt::turn_for(key, &as_prompt.request))?.is_some();
        let session = self.read().session(key)?;
        if !is_queued {
            self.check_queue_room(&session, self.rows.queue(key)?.len())?;
        }
        let open = session.active_turn_key().map(|turn| self.read().turn(&turn)).transpose()?;
        let running = open.filter(|turn| !turn.has_ended() && turn.cancels.is_empty());
        let is_command = message.content.command().is_some();
        match running {
            Some(turn) if !is_queued && !is_command && !session.is_native() => {
                Ok(Some(self.prepare(&turn.key(), Some(&id), task)?.operation))
            }
            _ => self.submit_next(key, &as_prompt).map(|_| None),
        }
    }

    /// Records that the message is about to go to its turn's runtime, and returns that.
    ///
    /// Commit this before sending. Returns `None`, and changes nothing, if the turn is no longer
    /// running or its agent cannot be steered. A repeat returns the same runtime.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `subject_state` if the operation is of
    /// another kind.
    pub fn dispatch_steering(&mut self, lease: &Lease) -> Result<Option<RuntimeId>> {
        let operation = self.leased(lease)?;
        let task = operation.task_as::<Steering>()?.clone();
        if task.dispatched.is_some() {
            return Ok(task.dispatched);
        }
        let turn = self.read().turn(&operation.subject.turn)?;
        let session = self.read().session(operation.session())?;
        let can_take_it = matches!(turn.state, TurnState::Running | TurnState::Waiting)
            && turn.cancels.is_empty()
            && session.info.as_ref().is_some_and(|info| info.can_steer);
        let runtime = self.read().runtime_of(&session)?;
        let Some(runtime) = runtime.filter(|it| can_take_it && it.state == RuntimeState::Ready)
        else {
            return Ok(None);
        };
        let task = Steering { dispatched: Some(runtime.id.clone()), ..task }.into();
        self.save_operation(&Operation { task, ..operation })?;
        Ok(Some(runtime.id))
    }

    /// Adds the message of the operation `id` to its turn. Returns `false` if it is there already.
    pub(crate) fn record_injection(&mut self, turn: &TurnKey, id: &OperationId) -> Result<bool> {
        let operation = self.read().operation(&turn.session.workspace, id)?;
        let task = operation.task_as::<Steering>()?;
        if &operation.subject.turn != turn || task.dispatched.is_none() {
            refuse!(SubjectState, "operation {id} was not sent to turn {}", turn.id);
        }
        if self.read().is_injected(&operation)? {
            return Ok(false);
        }
        let message = MessageUpdate::new(Steering::message_id(id), Role::User, MessageKind::Text);
        let message = message.appending(&task.text).with_status(MessageStatus::Completed);
        self.update_message(turn, &message).map(|()| true)
    }

    /// Keeps the text of a steering that is being given up.
    fn keep_abandoned_steering(&mut self, operation: &Operation) -> Result<()> {
        let Some(task) = Steering::from_task(&operation.task) else { return Ok(()) };
        match task.dispatched {
            Some(_) if self.read().is_injected(operation)? => Ok(()),
            Some(_) => self.note_unknown_steering(operation, task),
            None => {
                let is_closed = self.read().session(operation.session())?.closed;
                let state = if is_closed { PromptState::Removed } else { PromptState::Paused };
                self.queue_steering(operation, task, state)
            }
        }
    }

    /// What has happened to the rest of the queue since the message was stored happens to it too.
    fn state_for_fallback(&self, key: &TurnKey) -> Result<PromptState> {
        let turn = self.read().turn(key)?;
        let needs_a_person = turn.result().is_some_and(|result| {
            result.has_code(FailureCode::ExecutionStatusUnknown)
                || result.has_code(FailureCode::ContextLost)
        });
        Ok(if self.read().session(&key.session)?.closed {
            PromptState::Removed
        } else if needs_a_person || !turn.cancels.is_empty() {
            PromptState::Paused
        } else {
            PromptState::Queued
        })
    }

    fn queue_steering(
        &mut self,
        operation: &Operation,
        task: &Steering,
        state: PromptState,
    ) -> Result<()> {
        let request = Steering::prompt_request(&task.request);
        let submission = Submission::new(request, PromptContent::new(&task.text));
        self.queue_next(&operation.subject.turn, &submission, operation.created_at, state)
    }

    fn note_unknown_steering(&mut self, operation: &Operation, task: &Steering) -> Result<()> {
        let text = format!(
            "This message may or may not have reached the agent, and was not sent again:\n{}",
            task.text
        );
        self.notice(&operation.subject.turn, operation.id.as_str(), &text)
    }
}

/// # Steering
impl Reader<'_> {
    /// What became of the message that [`Tx::steer`] stored for `request`, or `None` while it is
    /// still on its way.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such message.
    pub fn steered(&self, key: &SessionKey, request: &ClientRequestId) -> Result<Option<Steered>> {
        let as_prompt = Prompt::turn_for(key, &Steering::prompt_request(request));
        if self.rows.prompt(&as_prompt)?.is_some() {
            return Ok(Some(Steered { delivery: SteerDelivery::Queued, turn: as_prompt.id }));
        }
        let operation = self.operation(&key.workspace, &Steering::operation_id(key, request))?;
        let delivery = if self.is_injected(&operation)? {
            SteerDelivery::Injected
        } else if operation.is_open() {
            return Ok(None);
        } else {
            SteerDelivery::Unknown
        };
        Ok(Some(Steered { delivery, turn: operation.subject.turn.id }))
    }

    fn is_injected(&self, operation: &Operation) -> Result<bool> {
        Ok(self.rows.message(operation.session(), &Steering::message_id(&operation.id))?.is_some())
    }
}
