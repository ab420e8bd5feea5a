//! The branch that sessions land on, and what must hold of it.

use std::collections::{BTreeMap, BTreeSet};

use downbeat_domain::{Candidate, ErrorCode, FailureCode, OperationId, Result};
use downbeat_ports::{BranchUpdate, CommandOutcome, Merge, Output, Staged};

use super::World;
use crate::audit::{Checked, require};
use crate::clients::GOAL;
use crate::ports::LandCall;

#[derive(Default)]
pub(super) struct Branch {
    /// Oldest first.
    commits: Vec<String>,
    /// The commit in the repository's one staged checkout.
    staged: String,
    passed: BTreeSet<String>,
    /// The commit that each landing has put on the branch.
    landed: BTreeMap<OperationId, String>,
    names_given: u32,
}

impl Branch {
    fn tip(&self) -> String {
        self.commits.last().cloned().unwrap_or_default()
    }

    fn new_name(&mut self) -> String {
        self.names_given += 1;
        format!("name-{}", self.names_given)
    }
}

impl World<'_> {
    pub(super) fn serve_land_call(&mut self, call: &LandCall) -> Checked<Output> {
        self.trace(format_args!("git gets {call:?}"));
        let name = self.branch.new_name();
        Ok(match call {
            LandCall::Stage => {
                let mut candidate = Candidate::default();
                candidate.tip = self.branch.tip();
                let conflicts = self.random.chance(250);
                let merge =
                    if conflicts { Merge::Conflict(vec![name]) } else { Merge::Clean(name) };
                Box::new(Staged::new(candidate, merge))
            }
            LandCall::Commit => {
                self.branch.staged.clone_from(&name);
                Box::new(name)
            }
            LandCall::Run(command) => {
                let mut outcome = CommandOutcome::default();
                if self.random.chance(if command.starts_with(GOAL) { 550 } else { 250 }) {
                    outcome.failure = Some(name);
                } else if command == "check" {
                    self.branch.passed.insert(self.branch.staged.clone());
                } else {
                    self.audit.command_passed(command);
                }
                Box::new(outcome)
            }
            LandCall::Move(candidate) => {
                if self.random.chance(150) {
                    self.note("branch: moved by somebody else");
                    self.branch.commits.push(name);
                }
                let mut update: Result<BranchUpdate> = Ok(self.move_branch(candidate)?);
                if self.random.chance(self.rates.link) {
                    update = Err(ErrorCode::Io.because("git gave no reply"));
                }
                Box::new(update)
            }
        })
    }

    pub(super) fn move_branch(&mut self, candidate: &Candidate) -> Checked<BranchUpdate> {
        let commit = &candidate.commit;
        if self.branch.commits.contains(commit) {
            return Ok(BranchUpdate::Done);
        }
        if self.branch.tip() != candidate.tip {
            return Ok(BranchUpdate::TipMoved);
        }
        let owner = self.audit.record.operations.values().find(|operation| {
            operation.landing().is_some_and(|it| it.progress.candidate.as_ref() == Some(candidate))
        });
        // A row that was corrupted no longer shows its candidate.
        let mut tasks = self.audit.record.operations.values().map(|operation| &operation.task);
        let is_corrupted = tasks.any(|task| matches!(task, downbeat_domain::Task::Unreadable(_)));
        require!(NothingLost, owner.is_some() || is_corrupted, "{commit} is not stored");
        require!(NoFalseOutcome, self.branch.passed.contains(commit), "{commit} passed no check");
        if let Some(owner) = owner {
            let earlier = self.branch.landed.insert(owner.id.clone(), commit.clone());
            require!(NothingTwice, earlier.is_none(), "{owner:?} has landed {earlier:?} before");
        }
        self.count("branch: moved by a landing");
        self.branch.commits.push(commit.clone());
        Ok(BranchUpdate::Done)
    }

    /// What the record says of each landing must be what the branch holds.
    pub(super) fn check_branch(&self) -> Checked {
        use FailureCode::{Quarantined, RuntimeUnavailable};
        for operation in self.audit.record.operations.values().filter(|it| it.landing().is_some()) {
            let has_landed = self.branch.landed.contains_key(&operation.id);
            let is_true = match operation.failure() {
                None => has_landed,
                // These two claim nothing about the branch.
                Some(failure) => {
                    !has_landed || matches!(failure.code, Quarantined | RuntimeUnavailable)
                }
            };
            require!(NoFalseOutcome, is_true, "the branch belies {operation:?}");
        }
        Ok(())
    }
}
