//! Answering questions, and approving plans.

use downbeat_domain::{
    Answer, Answered, ClientRequestId, InteractionId, Operation, PlanDecision, Result, TurnKey,
};

use super::Caller;
use crate::Host;

impl Host {
    /// Answers an interaction, and makes the first attempt to give the agent that answer.
    ///
    /// [`Answered::operation`] is as it stands after that attempt. Of competing answers the first
    /// wins. The others are told `superseded`, which is no error. The secret values of a
    /// [form](downbeat_domain::form) go to the agent, and are not stored.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such interaction, and `invalid_argument` if the answer is not
    /// one that it offers. An answer with a secret is also `invalid_argument` on any node but that
    /// of its agent, and `conflict` once that agent is gone.
    pub async fn answer(&self, id: &InteractionId, answer: Answer) -> Result<Answered> {
        let core = self.core.clone();
        let id = id.clone();
        let command = async move {
            let lookup = id.clone();
            let interaction = core.read(move |store| store.interaction(&lookup)).await?;
            let answer = core.withhold_secrets(&interaction, answer).await?;
            let turn = interaction.turn_key();
            let claim = core.first_claim();
            let (mut answered, claimed) = core
                .write(&turn.session, move |tx| {
                    let answered = tx.answer(&id, &answer, None)?;
                    let claimed = claim(tx, answered.operation.as_ref())?;
                    Ok((answered, claimed))
                })
                .await?;
            if let Some(operation) = answered.operation {
                answered.operation = Some(core.attempt_and_reload(operation, claimed).await?);
            }
            Ok(answered)
        };
        self.core.run_to_completion(command).await
    }

    /// Approves the plan of a finished turn, and makes the first attempt to have it implemented.
    ///
    /// Returns the operation as it stands after that. The same `key` returns the same operation,
    /// and [`Operation::implementing_turn`] names the turn that does the work.
    ///
    /// # Errors
    ///
    /// - `subject_state` unless the turn is its session's latest, has completed and made a plan.
    /// - `invalid_argument` if the agent has no plan mode.
    /// - `conflict` if the plan was approved before, with another `key`.
    pub async fn approve_plan(
        &self,
        turn: &TurnKey,
        key: ClientRequestId,
        caller: &Caller,
    ) -> Result<Operation> {
        let core = self.core.clone();
        let turn = turn.clone();
        let caller = caller.clone();
        let command = async move {
            let session = turn.session.clone();
            let claim = core.first_claim();
            let commit = core.write(&session, move |tx| {
                let operation = tx.prepare(&turn, None, PlanDecision::new(key.clone()))?.operation;
                Ok((claim(tx, Some(&operation))?, operation))
            });
            let (claimed, operation) = core.callers.with_caller(&session, &caller, commit).await?;
            core.attempt_and_reload(operation, claimed).await
        };
        self.core.run_to_completion(command).await
    }
}
