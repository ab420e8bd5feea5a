//! The worktrees on disk, and what must hold of them.

use downbeat_domain::{ErrorCode, FailureCode, OperationKind, Result};

use super::World;
use crate::audit::{Checked, require};
use crate::ports::WorktreeCall;

/// What a worktree's folder holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Folder {
    /// Part of a checkout.
    Partial,
    /// A whole checkout.
    Made,
    /// An agent's work.
    Used,
}

impl World<'_> {
    pub(super) fn serve_worktree_call(&mut self, call: &WorktreeCall) -> Checked<Result<()>> {
        self.begin_worktree_call(call)?;
        let WorktreeCall::Create(path) = call else { return Ok(Ok(())) };
        if self.random.chance(self.rates.link) {
            self.note("fault: a worktree cannot be made");
            return Ok(Err(ErrorCode::Io.because("the hook failed")));
        }
        self.count("worktree: made");
        self.worktrees.insert(path.clone(), Folder::Made);
        Ok(Ok(()))
    }

    /// Does the first half of `call`, which empties the folder.
    pub(super) fn begin_worktree_call(&mut self, call: &WorktreeCall) -> Checked {
        self.trace(format_args!("git gets {call:?}"));
        let (WorktreeCall::Create(path) | WorktreeCall::Discard(path)) = call;
        let is_stored = self.audit.record.sessions.values().any(|session| &session.cwd == path);
        require!(NothingLost, is_stored, "no session is stored for {call:?}");
        let before = self.worktrees.remove(path);
        require!(NothingLost, before != Some(Folder::Used), "{call:?} deletes an agent's work");
        if let WorktreeCall::Create(_) = call {
            self.worktrees.insert(path.clone(), Folder::Partial);
        }
        Ok(())
    }

    /// An agent starts in `cwd`.
    pub(super) fn use_folder(&mut self, cwd: &str) -> Checked {
        if cwd != "/" {
            let before = self.worktrees.insert(cwd.to_owned(), Folder::Used);
            require!(NothingLost, before >= Some(Folder::Made), "an agent starts in {before:?}");
        }
        Ok(())
    }

    /// What the record says of each worktree must be what is on disk.
    pub(super) fn check_worktrees(&self) -> Checked {
        let record = &self.audit.record;
        let operations = record.operations.values();
        for creation in operations.filter(|it| it.subject.kind == OperationKind::CreateWorktree) {
            let folder = self.worktrees.get(&record.sessions[creation.session()].cwd).copied();
            let is_true = match creation.failure() {
                None => folder >= Some(Folder::Made),
                Some(failure) => failure.code != FailureCode::WorktreeFailed || folder.is_none(),
            };
            require!(NoFalseOutcome, is_true, "the record has {creation:?}, the disk {folder:?}");
        }
        Ok(())
    }
}
