//! Bugs that the simulation must expose, with at least one for each invariant.

use anyhow::{Result, ensure};

pub struct Bug {
    pub name: &'static str,
    pub file: &'static str,
    /// Text that is in the file once, and what replaces it.
    sound: &'static str,
    broken: &'static str,
}

impl Bug {
    pub fn planted_in(&self, source: &str) -> Result<String> {
        ensure!(
            source.matches(self.sound).count() == 1,
            "the place for the bug \"{}\" has changed in {}; update it in {}",
            self.name,
            self.file,
            file!()
        );
        Ok(source.replace(self.sound, self.broken))
    }
}

pub const BUGS: [Bug; 25] = [
    Bug {
        name: "a slot that was taken before a crash gets a new request id",
        file: "crates/downbeat-domain/src/schedule/rules.rs",
        sound: "return Ok(Some(schedule.slot(at)));",
        broken: "return Ok(Some(Slot { at, ..schedule.slot(self.now) }));",
    },
    Bug {
        name: "a follower starts behind a failure",
        file: "crates/downbeat-domain/src/hold.rs",
        sound: "Some(outcome) => failed(&format!(\"was {outcome}\")),",
        broken: "Some(_) => Ok(Some(Verdict::Succeeded)),",
    },
    Bug {
        name: "there is no lease fence",
        file: "crates/downbeat-domain/src/operation/lifecycle.rs",
        sound: "operation.check_lease(lease)?;",
        broken: "drop(operation.check_lease(lease));",
    },
    Bug {
        name: "target_absent is taken as canceled",
        file: "crates/downbeat-domain/src/operation/cancel/task.rs",
        sound: "if self.delivery_unconfirmed => {}",
        broken: "if self.delivery_unconfirmed => self.record_outcome(agent.turns(), Outcome::Canceled),",
    },
    Bug {
        name: "a prompt that may have been sent is taken as unsent",
        file: "crates/downbeat-domain/src/operation/deliver.rs",
        sound: "let may_be_sent = turn.dispatched",
        broken: "let may_be_sent = turn.taken",
    },
    Bug {
        name: "a child may start below a turn that is being canceled",
        file: "crates/downbeat-domain/src/read/tree.rs",
        sound: "if self.open_cancel(&turn)?.is_some() {",
        broken: "if self.open_cancel(&turn)?.is_some() && turn.is_held() {",
    },
    Bug {
        name: "a replayed report is applied again",
        file: "crates/downbeat-domain/src/tx/reports.rs",
        sound: "applied = next.last_number();\n            }",
        broken: "applied = next.last_number(); } let is_next = next.number <= applied;",
    },
    Bug {
        name: "a retried prompt is queued again",
        file: "crates/downbeat-domain/src/tx/queue.rs",
        sound: "if let Some(prompt) = self.earlier_submission(session, submission)? {",
        broken: "if let Some(prompt) = self.earlier_submission(session, submission)?.filter(Prompt::is_waiting) {",
    },
    Bug {
        name: "a turn settles with no event",
        file: "crates/downbeat-domain/src/tx/settlement.rs",
        sound: "self.emit_on(&key, EventBody::TurnSettled(result))?;",
        broken: "if result.error.is_none() { self.emit_on(&key, EventBody::TurnSettled(result))?; }",
    },
    Bug {
        name: "reports are acknowledged before their commit",
        file: "crates/downbeat-host/src/agents/reports.rs",
        sound: "let batch: Arc<[NumberedReport]> = batch.into();",
        broken: "self.acknowledge(runtime, before + 1).await?; let batch: Arc<[_]> = batch.into();",
    },
    Bug {
        name: "the worker sets no timer for an operation in backoff",
        file: "crates/downbeat-host/src/worker/mod.rs",
        sound: "let mut outcome = Ok(next);",
        broken: "let mut outcome = Ok(next.filter(|_| !ready.is_empty()));",
    },
    Bug {
        name: "a reader that has fallen behind skips to the head of the log",
        file: "crates/downbeat-host/src/follow.rs",
        sound: "self.cursor = page.cursor;",
        broken: "self.cursor = signals.head();",
    },
    Bug {
        name: "a message that may have steered its turn is queued as well",
        file: "crates/downbeat-host/src/worker/steer.rs",
        sound: "Err(error) => Err(error.into()),",
        broken: "Err(_) => Ok(SteerOutcome::NotTaken),",
    },
    Bug {
        name: "a goal sends its task again",
        file: "crates/downbeat-domain/src/goal/rules.rs",
        sound: "goal.baseline == Baseline::Unsent)",
        broken: "goal.last_end != RoundEnd::Finished)",
    },
    Bug {
        name: "a child starts past its goal's budget",
        file: "crates/downbeat-domain/src/tx/queue.rs",
        sound: "self.read().budget_forbidding_child(&session)?",
        broken: "None::<crate::goal::Stop>",
    },
    Bug {
        name: "a check counts though a turn has run since it began",
        file: "crates/downbeat-domain/src/goal/rules.rs",
        sound: "self.withdraw_check(&key)?;",
        broken: "",
    },
    Bug {
        name: "a goal that has reached a limit stays active",
        file: "crates/downbeat-domain/src/goal/rules.rs",
        sound: "self.stop_goal(key, GoalStatus::Paused, Some(stop))?;",
        broken: "drop(stop);",
    },
    Bug {
        name: "a goal does not wait for its usage limit to reset",
        file: "crates/downbeat-domain/src/goal/on_limit.rs",
        sound: "Ok(reset.max(now) + MARGIN)",
        broken: "Ok(now + MARGIN)",
    },
    Bug {
        name: "the losers of a race go on",
        file: "crates/downbeat-domain/src/race/rules.rs",
        sound: "self.cancel_goal(&key, lost, false)?;",
        broken: "drop(lost);",
    },
    Bug {
        name: "a secret field is taken for an ordinary one",
        file: "crates/downbeat-domain/src/form/field.rs",
        sound: r#"is_secret: schema["writeOnly"] == true ||"#,
        broken: "is_secret:",
    },
    Bug {
        name: "a restore leaves the queues running",
        file: "crates/downbeat-domain/src/tx/restored_store.rs",
        sound: "self.pause_queue(key)?;",
        broken: "",
    },
    Bug {
        name: "a restore leaves the goals active",
        file: "crates/downbeat-domain/src/tx/restored_store.rs",
        sound: r#"None => self.pause_goal(key, Stop::new("restored", CAUSE)),"#,
        broken: "None => Ok(()),",
    },
    Bug {
        name: "a restore leaves the schedules running",
        file: "crates/downbeat-domain/src/tx/restored_store.rs",
        sound: "self.pause_schedules()",
        broken: "Ok(())",
    },
    Bug {
        name: "a full disk refuses a stop that drops a queue",
        file: "crates/downbeat-domain/src/store_fault.rs",
        sound: "Self::QueueChanged { state: PromptState::Queued }",
        broken: "Self::QueueChanged { state: PromptState::Queued | PromptState::Removed }",
    },
    Bug {
        name: "a prompt is delivered on a full disk",
        file: "crates/downbeat-domain/src/store_fault.rs",
        sound: "*attempt == 0 || *status == OperationStatus::Leased",
        broken: "*attempt == 0 && *status != OperationStatus::Leased",
    },
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cargo::root;

    #[test]
    fn each_bug_still_has_its_place() {
        for bug in BUGS {
            bug.planted_in(&std::fs::read_to_string(root().join(bug.file)).unwrap()).unwrap();
        }
    }
}
