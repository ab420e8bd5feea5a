//! Keeping the secret values of a form out of the store.
//!
//! They go to the agent's runtime before the answer is committed, and wait there in memory. So an
//! answer that was acknowledged survives a crash of the host, though the store never held it whole.

use downbeat_domain::form::Withheld;
use downbeat_domain::{Action, Answer, ErrorCode, Interaction, InteractionStatus, Result};
use downbeat_ports::{RuntimeError, Secrets, SecretsCall};

use crate::core::Core;

impl Core {
    /// `answer` as it may be stored: with a receipt in place of its secret values.
    pub(super) async fn withhold_secrets(
        &self,
        interaction: &Interaction,
        mut answer: Answer,
    ) -> Result<Answer> {
        let Some(form) = interaction.asked.form() else { return Ok(answer) };
        let is_filled_in = answer.action == Some(Action::Approve);
        let Some(values) = answer.data.as_mut().and_then(|data| data.as_object_mut()) else {
            return Ok(answer);
        };
        if !is_filled_in || answer.withheld.is_some() {
            return Ok(answer);
        }
        *values = form.complete(std::mem::take(values))?;
        let secrets = form.take_secrets(values);
        if !secrets.is_empty() {
            let fields = secrets.keys().cloned().collect();
            let receipt = self.hand_over(interaction, secrets.into()).await?;
            answer.withheld = Some(Box::new(Withheld::new(fields, receipt)));
        }
        Ok(answer)
    }

    async fn hand_over(&self, interaction: &Interaction, secrets: Secrets) -> Result<String> {
        let turn = interaction.turn_key();
        let session = turn.session.clone();
        let owner = self.read(move |store| store.process_owner(&session)).await?;
        let id = &interaction.id;
        let too_late = || {
            let message = format!("the agent no longer waits for an answer to the question {id}");
            ErrorCode::Conflict.because(message)
        };
        if let Some(node) = owner.node.filter(|node| Some(node) != self.node().as_ref()) {
            if interaction.status != InteractionStatus::Pending {
                return Err(too_late());
            }
            return Err(ErrorCode::InvalidArgument.because(format!(
                "a secret is never stored, so only the node {node} can take it; \
                 send this answer to its daemon"
            )));
        }
        let runtime = owner.runtime.ok_or_else(too_late)?;
        let call = SecretsCall::new(turn.to_ref(), interaction.asked.request.clone(), secrets);
        self.call(self.runtime.hold_secrets(&runtime, call)).await.map_err(|error| match error {
            RuntimeError::Gone => too_late(),
            RuntimeError::Refused(why) => ErrorCode::SubjectState.because(why.message),
            other => ErrorCode::Io.because(format!("{other}; answer again")),
        })
    }
}
