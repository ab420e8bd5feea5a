//! Answering interactions.
//!
//! # Invariant: of competing answers one wins, and only that one reaches the agent
//!
//! [`Tx::answer`] closes the interaction and prepares its operation in one transaction, and a
//! subject has only one operation that has not failed.

use super::Tx;
use crate::error::refuse;
use crate::{
    Answer, Answering, Disposition, FollowUp, Intent, Interaction, InteractionId,
    InteractionStatus, Lease, Operation, OperationId, OperationStatus, Prompt, Result, Task,
    TurnKey,
};

/// What came of an answer.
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

#[doc(hidden)]
impl Tx<'_> {
    /// Answers an interaction, if nobody has, and prepares the answer's delivery.
    ///
    /// The operation gets the id `operation`, or by default one derived from its subject.
    pub fn answer(
        &mut self,
        id: &InteractionId,
        answer: &Answer,
        operation: Option<&OperationId>,
    ) -> Result<Answered> {
        let mut interaction = self.read().interaction(id)?;
        let turn = interaction.turn_key();
        let intent = Intent::Answer(interaction.asked.request.clone(), answer.clone());
        let must_deliver = if interaction.status == InteractionStatus::Pending {
            interaction.asked.check(answer)?;
            interaction = self.close_interaction(interaction, Some(answer.clone()))?;
            true
        } else {
            let earlier = self.rows.operations_on(&intent.subject(&turn))?;
            interaction.answer.as_ref() == Some(answer)
                && earlier.iter().all(|tried| tried.status() == OperationStatus::Failed)
                && self.read().turn(&turn)?.is_open()
        };
        let operation = if must_deliver {
            Some(self.prepare(&turn, operation, &intent)?.operation)
        } else {
            None
        };
        let is_own = interaction.answer.as_ref() == Some(answer);
        let disposition = if is_own { Disposition::Answered } else { Disposition::Superseded };
        Ok(Answered { interaction, disposition, operation })
    }

    /// Submits the checkpointed follow-up of a denial, once, unless it is no longer wanted.
    pub fn submit_follow_up(&mut self, lease: &Lease) -> Result<()> {
        let operation = self.held(lease)?;
        let Task::Answer(Answering { follow_up: Some(follow_up), .. }) = operation.task else {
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
        if owner.closed || !self.read().turn(&turn)?.cancels.is_empty() {
            return Ok(());
        }
        if !self.read().may_open_turn(&owner)? {
            let text =
                "The message that came with the denial was not sent: the parent turn has ended.";
            return self.notice(&turn, "follow-up", text);
        }
        self.submit_sequel(&turn, &operation.id, follow_up.request, &follow_up.text)
    }

    pub(super) fn complete_answer(
        &mut self,
        turn: &TurnKey,
        task: &Answering,
        disposition: Disposition,
    ) -> Result<()> {
        let interaction = self.read().interaction(&Interaction::id_for(turn, &task.request))?;
        if interaction.status == InteractionStatus::Pending {
            let answer = (disposition == Disposition::Answered).then(|| task.answer.clone());
            self.close_interaction(interaction, answer)?;
        }
        Ok(())
    }
}
