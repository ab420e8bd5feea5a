//! Answering questions and approving plans, for a caller that wants the effect or an error.

use downbeat_domain::{
    Answer, ClientRequestId, Cursor, Disposition, ErrorCode, Interaction, InteractionId,
    InteractionStatus, OperationState, Result, Scope, TurnKey,
};
use downbeat_host::Caller;

use crate::{AcceptedTurn, App};

impl App {
    /// Answers a question, and returns it as it then stands. The same answer again succeeds.
    ///
    /// # Errors
    ///
    /// `conflict` if another answer came first or the agent no longer waits, and those of
    /// [`Host::answer`](downbeat_host::Host::answer).
    pub async fn answer(&self, id: &InteractionId, answer: Answer) -> Result<Interaction> {
        let answered = self.host.answer(id, answer).await?;
        match answered.disposition {
            Disposition::Answered => Ok(answered.interaction),
            _ => Err(ErrorCode::Conflict.because(why_too_late(answered.interaction))),
        }
    }

    /// Approves the plan of `turn`, and returns the turn that implements it once that is stored.
    ///
    /// A repeat of `request` returns the same turn.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn, `subject_state` if the agent did not leave plan mode,
    /// and those of [`Host::approve_plan`](downbeat_host::Host::approve_plan).
    pub async fn implement_plan(
        &self,
        turn: &TurnKey,
        request: ClientRequestId,
        caller: &Caller,
    ) -> Result<AcceptedTurn> {
        let lookup = turn.clone();
        self.host.read(move |store| store.turn(&lookup)).await?;
        let decision = self.host.approve_plan(turn, request, caller).await?;
        let implementing = decision.implementing_turn().ok_or_else(|| {
            ErrorCode::Internal.because("the approval was not stored as a plan decision")
        })?;
        let workspace = turn.session.workspace.clone();
        let ended = self.host.wait_until(Scope::Session(turn.session.clone()), move |store| {
            match store.operation(&workspace, &decision.id)?.state {
                OperationState::Completed(_) => Ok(Some(())),
                OperationState::Failed(error) => Err(ErrorCode::SubjectState
                    .because(format!("plan mode could not be left: {error}"))),
                OperationState::Prepared { .. } | OperationState::Leased { .. } => Ok(None),
            }
        });
        ended.await?;
        Ok(AcceptedTurn { turn: implementing, after: Cursor::default() })
    }
}

fn why_too_late(interaction: Interaction) -> String {
    let id = &interaction.id;
    let has_message = interaction.answer.as_ref().is_some_and(|won| won.follow_up.is_some());
    let winner = interaction
        .answer
        .filter(|won| won.data.is_none())
        .and_then(|won| won.option.or(won.action.map(|action| action.to_string())));
    match (interaction.status, winner) {
        (InteractionStatus::Answered, Some(winner)) => {
            let message = if has_message { " and a message" } else { "" };
            format!("the question {id} was already answered with {winner:?}{message}")
        }
        (InteractionStatus::Answered, None) => {
            format!("the question {id} was already answered differently")
        }
        _ => format!("the agent no longer waits for an answer to the question {id}"),
    }
}
