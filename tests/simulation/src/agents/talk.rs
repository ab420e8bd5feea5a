//! How a keeper takes messages for a running turn, and the secrets of forms.

use downbeat_domain::{Report, SteerOutcome, Timestamp};
use downbeat_ports::{SecretsCall, SteerCall, SteerReply};

use super::Keeper;
use crate::clients::receipt_for;
use crate::random::Random;

impl Keeper {
    /// Only a repeat is recognised here. Whether the message is still wanted is the host's to know.
    pub(super) fn steer(
        &mut self,
        call: &SteerCall,
        now: Timestamp,
        random: &mut Random,
    ) -> SteerReply {
        if !self.steered.contains_key(&call.operation) {
            let job = self.jobs.iter_mut().find(|job| job.turn.to_ref() == call.turn);
            let outcome = match job.filter(|job| job.is_running() && random.chance(850)) {
                Some(job) => {
                    job.messages.push(call.text.clone());
                    let operation = call.operation.clone();
                    self.report(now, Report::Steered { turn: call.turn.clone(), operation });
                    SteerOutcome::Injected
                }
                None => SteerOutcome::NotTaken,
            };
            self.steered.insert(call.operation.clone(), outcome);
        }
        SteerReply::new(self.steered[&call.operation], self.last_report())
    }

    pub(super) fn hold_secrets(&mut self, call: &SecretsCall) -> String {
        let receipt = receipt_for(call.secrets.expose()).expect("there is a secret");
        self.receipts.push(receipt.clone());
        receipt
    }
}
