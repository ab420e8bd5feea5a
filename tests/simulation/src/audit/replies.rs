//! What clients may be told.

use downbeat_domain::{Disposition, ErrorCode, Prompt, PromptState, Result, Turn};
use downbeat_host::CancelStatus;

use super::talk::is_same_answer;
use super::{Audit, Checked, require};
use crate::clients::{Command, Reply};

impl Audit {
    pub fn sending(&mut self, command: &Command) {
        self.sent.push(command.clone());
    }

    /// Every command that has been sent, with its retries.
    pub fn sent(&self) -> &[Command] {
        &self.sent
    }

    pub fn replied(&mut self, command: &Command, reply: &Result<Reply>) -> Checked {
        let accepted = match reply {
            Ok(accepted) => accepted,
            Err(error) => {
                let is_repeatable = matches!(
                    command,
                    Command::Submit(..)
                        | Command::Steer(..)
                        | Command::Collaborate(_)
                        | Command::Race(_)
                );
                let is_conflict = error.code == ErrorCode::Conflict;
                require!(NothingTwice, !(is_repeatable && is_conflict), "{command:?} got {error}");
                return Ok(());
            }
        };
        self.remember(command, accepted);
        let record = &self.record;
        let is_stored = match (command, accepted) {
            (Command::Submit(session, submission), Reply::Submitted(turn)) => {
                turn == &Prompt::turn_for(session, &submission.request)
                    && record.prompts.contains_key(turn)
            }
            (Command::Answer(id, answer), Reply::Answered(answered)) => {
                let has_won = record.interactions[id]
                    .answer
                    .as_ref()
                    .is_some_and(|won| is_same_answer(won, answer));
                has_won == (answered.disposition == Disposition::Answered)
                    && answered.operation.iter().all(|operation| record.has(operation))
            }
            (Command::Steer(session, _), Reply::Steered(steered)) => {
                let turn = session.turn(&steered.turn);
                record.prompts.contains_key(&turn) || record.turns.contains_key(&turn)
            }
            (Command::DropQueued(key, _), _) => record.prompts[key].state == PromptState::Removed,
            (Command::Cancel(key, _), Reply::Canceled(canceled)) => match canceled.status {
                CancelStatus::AlreadySettled(outcome) | CancelStatus::Settled(outcome) => {
                    record.turns.get(key).and_then(Turn::outcome) == Some(outcome)
                }
                CancelStatus::Removed => record.prompts[key].state == PromptState::Removed,
                _ => canceled.operation.as_ref().is_some_and(|operation| record.has(operation)),
            },
            (Command::Collaborate(request), Reply::Collaborating(made)) => {
                made.target_key() == request.target()
                    && record.collaborations.contains_key(&request.target())
                    && made.target_turn_key().is_some_and(|turn| record.turns.contains_key(&turn))
            }
            (Command::Race(race), _) => race.entrants.iter().all(|entrant| {
                let turn = Prompt::turn_for(&entrant.session.key, &race.submission.request);
                record.turns.contains_key(&turn)
            }),
            (Command::ApprovePlan(..), Reply::PlanApproved(operation)) => record.has(operation),
            (_, accepted) => matches!(accepted, Reply::Done),
        };
        require!(NothingLost, is_stored, "{command:?} was told {accepted:?}, which is not stored");
        Ok(())
    }
}
