//! Answering questions, and approving plans.

use downbeat_domain::{
    Answer, Answered, ClientRequestId, Intent, InteractionId, Operation, Result, TurnKey,
};

use super::Caller;
use crate::Host;

impl Host {
    /// Answers an interaction, and makes the first attempt to give the agent that answer.
    ///
    /// Of competing answers the first wins. The others are told `superseded`, which is no error.
    pub async fn answer(&self, id: &InteractionId, answer: Answer) -> Result<Answered> {
        let (core, id) = (self.core.clone(), id.clone());
        let command = async move {
            let lookup = id.clone();
            let turn = core.read(move |store| store.interaction(&lookup)).await?.turn_key();
            let claim = core.first_claim();
            let (answered, claimed) = core
                .write(&turn.session, move |tx| {
                    let answered = tx.answer(&id, &answer, None)?;
                    let claimed = claim(tx, answered.operation.as_ref())?;
                    Ok((answered, claimed))
                })
                .await?;
            if let Some(claimed) = claimed {
                core.attempt(claimed).await;
            }
            Ok(answered)
        };
        self.core.see_through(command).await
    }

    /// Approves the plan of a finished turn, and makes the first attempt to have it implemented.
    ///
    /// Returns the operation as it stands after that. The same `key` returns the same operation,
    /// and [`Operation::sequel`] names the turn that does the work.
    pub async fn approve_plan(
        &self,
        turn: &TurnKey,
        key: ClientRequestId,
        caller: &Caller,
    ) -> Result<Operation> {
        let (core, turn, caller) = (self.core.clone(), turn.clone(), caller.clone());
        let command = async move {
            let (session, claim) = (turn.session.clone(), core.first_claim());
            let commit = core.write(&session, move |tx| {
                let operation =
                    tx.prepare(&turn, None, &Intent::ApprovePlan(key.clone()))?.operation;
                Ok((claim(tx, Some(&operation))?, operation.id))
            });
            let (claimed, id) = core.callers.holding(&session, &caller, commit).await?;
            if let Some(claimed) = claimed {
                core.attempt(claimed).await;
            }
            core.read(move |store| store.operation(&session.workspace, &id)).await
        };
        self.core.see_through(command).await
    }
}
