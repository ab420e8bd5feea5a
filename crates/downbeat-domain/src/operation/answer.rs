//! Answering interactions.
//!
//! # Invariant: of competing answers one wins, and only that one reaches the agent
//!
//! [`Tx::answer`] closes the interaction and prepares its operation in one transaction, and a
//! subject has only one operation that has not failed.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Lease, Operation, OperationKind, OperationResult, Subject, Task};
use crate::error::refuse;
use crate::{
    Answer, ClientRequestId, Disposition, EventBody, Interaction, InteractionId, InteractionStatus,
    OperationId, Prompt, RequestId, Result, TurnKey, Tx,
};

/// The task of giving an agent the answer to its request. Its [`Completion`] is a [`Disposition`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnswerDelivery {
    /// The request.
    pub request: RequestId,
    /// The answer.
    pub answer: Answer,
    /// Set by a checkpoint, once the agent has a denial that is to be followed by a prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
}

impl AnswerDelivery {
    /// The delivery of `answer` to `request`.
    pub fn new(request: RequestId, answer: Answer) -> Self {
        Self { request, answer, follow_up: None }
    }
}

/// The prompt that follows a denial.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FollowUp {
    /// What it says.
    pub text: String,
    /// The id that it is submitted under, so that it is sent once.
    pub request: ClientRequestId,
    /// Whether the agent got the denial.
    pub disposition: Disposition,
}

impl FollowUp {
    /// The prompt `text`, after the denial that `operation` delivered.
    pub fn new(operation: &OperationId, text: String, disposition: Disposition) -> Self {
        Self { text, request: Self::request_of(operation), disposition }
    }

    fn request_of(operation: &OperationId) -> ClientRequestId {
        ClientRequestId::labeled("interactive-deny", operation)
    }
}

/// The result of answering an interaction.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Answered {
    /// The interaction, with the answer that won.
    pub interaction: Interaction,
    /// `answered` if that is the caller's own answer, now or from before.
    pub disposition: Disposition,
    /// The operation that this call prepared. With none, the call changed nothing.
    pub operation: Option<Operation>,
}

impl Rules for AnswerDelivery {
    fn intent(&self) -> Task {
        Self::new(self.request.clone(), self.answer.clone()).into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(self.request.clone())
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, id: &OperationId) -> Result<Task> {
        let Some(interaction) = tx.rows.interaction(&Interaction::id_for(turn, &self.request))?
        else {
            refuse!(SubjectState, "turn {} has no request {}", turn.id, self.request);
        };
        interaction.asked.check(&self.answer)?;
        if self.answer.follow_up.is_some() {
            tx.reserve_queue(&turn.session, id)?;
        }
        Ok(self.intent())
    }

    fn may_become(&self, next: &Task) -> bool {
        self.follow_up.is_none() && Self::from_task(next).is_some()
    }

    fn completed_event(operation: OperationId, _: OperationKind, ending: Ending) -> EventBody {
        EventBody::InteractionCompleted { operation, result: ending.result }
    }
}

impl Completion for Disposition {}

impl Complete for Disposition {
    fn apply(&self, tx: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        let task = operation.task_as::<AnswerDelivery>()?;
        let id = Interaction::id_for(&operation.subject.turn, &task.request);
        let interaction = tx.read().interaction(&id)?;
        if interaction.status == InteractionStatus::Pending {
            let answer = (*self == Self::Answered).then(|| task.answer.clone());
            tx.close_interaction(interaction, answer)?;
        }
        Ok(OperationResult::from(*self).into())
    }
}

/// # Answering
impl Tx<'_> {
    /// Answers an interaction, if nobody has, and prepares the answer's delivery.
    ///
    /// The operation gets the id `operation`, or by default one derived from its subject. An
    /// answer that comes second changes nothing, and is told `superseded`. A repeat of the one
    /// that won prepares a new delivery only if every earlier one has failed.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such interaction, and `invalid_argument` if the answer is not
    /// one that it offers.
    ///
    /// # Example
    ///
    /// ```
    #[doc = include_str!("../doctest_setup.txt")]
    /// let request = InteractionRequest::new("r1".parse()?, InteractionKind::Approval, "Run it?");
    /// tx.apply_report(&session, &Report::Asked { turn: turn.to_ref(), request })?;
    /// let asked = tx.read().interactions_of(&session)?.remove(0);
    ///
    /// let first = tx.answer(&asked.id, &Action::Approve.into(), None)?;
    /// let second = tx.answer(&asked.id, &Action::Deny.into(), None)?;
    /// assert!(first.operation.is_some() && second.operation.is_none());
    /// assert_eq!(second.disposition, Disposition::Superseded);
    /// # Ok(()) }) }
    /// ```
    pub fn answer(
        &mut self,
        id: &InteractionId,
        answer: &Answer,
        operation: Option<&OperationId>,
    ) -> Result<Answered> {
        let mut interaction = self.read().interaction(id)?;
        let turn = interaction.turn_key();
        let task = AnswerDelivery::new(interaction.asked.request.clone(), answer.clone());
        let must_deliver = if interaction.status == InteractionStatus::Pending {
            interaction.asked.check(answer)?;
            interaction = self.close_interaction(interaction, Some(answer.clone()))?;
            true
        } else {
            let subject =
                Subject { request: task.request(), ..Subject::of(&turn, AnswerDelivery::KIND) };
            let earlier = self.rows.operations_on(&subject)?;
            interaction.answer.as_ref() == Some(answer)
                && earlier.iter().all(|tried| tried.failure().is_some())
                && self.read().turn(&turn)?.is_open()
        };
        let operation =
            if must_deliver { Some(self.prepare(&turn, operation, task)?.operation) } else { None };
        let is_own = interaction.answer.as_ref() == Some(answer);
        let disposition = if is_own { Disposition::Answered } else { Disposition::Superseded };
        Ok(Answered { interaction, disposition, operation })
    }

    /// Puts the checkpointed follow-up of a denial at the front of the queue, once.
    ///
    /// If the session has been closed or the turn canceled, a notice holds its text instead.
    ///
    /// # Errors
    ///
    /// `lease_lost` if `lease` is not the latest, and `subject_state` if the operation has no
    /// [`AnswerDelivery::follow_up`].
    pub fn submit_follow_up(&mut self, lease: &Lease) -> Result<()> {
        let operation = self.leased(lease)?;
        let Some(follow_up) = operation.task_as::<AnswerDelivery>()?.follow_up.clone() else {
            refuse!(SubjectState, "operation {} has no follow-up", operation.id);
        };
        let turn = operation.subject.turn.clone();
        let owner = self.read().process_owner(&turn.session)?;
        // An earlier try may have failed after it had submitted the prompt under its own id.
        for tried in self.rows.operations_on(&operation.subject)? {
            let submitted = Prompt::turn_for(&owner.key(), &FollowUp::request_of(&tried.id));
            if self.rows.prompt(&submitted)?.is_some() {
                return Ok(());
            }
        }
        let obstacle = if owner.closed {
            "the session was closed"
        } else if !self.read().turn(&turn)?.cancels.is_empty() {
            "the turn was canceled"
        } else if !self.read().may_open_turn(&owner)? {
            "the parent turn has ended"
        } else {
            return self.submit_at_front(&turn, &operation.id, follow_up.request, &follow_up.text);
        };
        let text = format!(
            "The message that came with the denial was not sent: {obstacle}. It said:\n{}",
            follow_up.text
        );
        let request = &operation.task_as::<AnswerDelivery>()?.request;
        self.notice(&turn, &format!("follow-up:{request}"), &text)
    }
}
