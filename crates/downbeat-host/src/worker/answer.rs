//! Delivers answers to agents, and the prompts that follow denials.

use downbeat_domain::{AnswerDelivery, Disposition, FollowUp, Lease, TurnKey};
use downbeat_ports::{AnswerCall, AnswerReply, RuntimeError, RuntimeResult};

use crate::attempt_error::AttemptResult;
use crate::core::Core;

impl Core {
    pub(super) async fn deliver_answer(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        mut task: AnswerDelivery,
    ) -> AttemptResult<Disposition> {
        let disposition = match &task.follow_up {
            Some(follow_up) => follow_up.disposition,
            None => {
                let reply = self.give_answer(lease, turn, &task).await?;
                let Some(text) = task.answer.follow_up.clone().or(reply.follow_up) else {
                    return Ok(reply.disposition);
                };
                task.follow_up = Some(FollowUp::new(&lease.operation, text, reply.disposition));
                self.checkpoint(lease, task).await?;
                reply.disposition
            }
        };
        self.write_leased(lease, |tx, lease| tx.submit_follow_up(lease)).await?;
        Ok(disposition)
    }

    /// No agent is started for an answer: a new one would not know the question.
    async fn give_answer(
        &self,
        lease: &Lease,
        turn: &TurnKey,
        task: &AnswerDelivery,
    ) -> AttemptResult<AnswerReply> {
        let session = turn.session.clone();
        let Some(runtime) = self.read(move |store| store.process_owner(&session)).await?.runtime
        else {
            return Ok(Disposition::Superseded.into());
        };
        let turn = turn.to_ref();
        let request = task.request.clone();
        let reply: RuntimeResult<AnswerReply> = async {
            if lease.attempt > 1
                && let Some(reply) =
                    self.call(self.runtime.answer_status(&runtime, &turn, &request)).await?
            {
                return Ok(reply);
            }
            let call = AnswerCall::new(lease.operation.clone(), turn, request, task.answer.clone());
            self.call(self.runtime.answer(&runtime, call)).await
        }
        .await;
        match reply {
            Err(RuntimeError::Gone) => Ok(Disposition::Superseded.into()),
            reply => Ok(reply?),
        }
    }
}
