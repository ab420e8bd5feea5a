//! Makes a new session's worktree.

use std::sync::Arc;

use downbeat_domain::{ErrorCode, FailureCode, Lease, WorktreeCreated, WorktreeCreation};
use downbeat_ports::WorktreePlan;

use crate::attempt_error::{AttemptError, AttemptResult};
use crate::core::Core;

impl Core {
    pub(super) async fn create_worktree(
        self: &Arc<Self>,
        lease: &Lease,
        task: &WorktreeCreation,
    ) -> AttemptResult<WorktreeCreated> {
        // After a restart, a server may be about to give the host its adapter.
        self.workspaces().map_err(|error| AttemptError::transient(error.message))?;
        let _files = self.lock_files(lease).await?;
        let key = lease.session.clone();
        let session = self.read(move |store| store.session(&key)).await?;
        let environment = self.command_environment(&session).await?;
        let workspaces = self.workspaces_of(&session)?;
        let Some(worktree) = session.worktree else {
            let failure = FailureCode::Rejected.because("the session names no worktree");
            return Err(AttemptError::Permanent(failure));
        };

        let plan = WorktreePlan::new(worktree, session.cwd);
        let mut made = workspaces.create_worktree(&plan, &environment).await;
        if made.is_ok() {
            let missing = workspaces.complete_worktree(&plan.worktree).await;
            let missing = missing
                .unwrap_or_else(|error| vec![format!("The worktree is incomplete: {error}")]);
            if !missing.is_empty() {
                self.notify_open_turn(lease, "worktree", missing.join("\n")).await?;
            }
        }
        if let (Ok(()), Some(turn)) = (&made, &task.files_of) {
            made = self.restore_files_of(turn, &plan.cwd).await;
        }
        let Err(error) = made else { return Ok(WorktreeCreated) };
        Err(AttemptError::Permanent(match workspaces.discard_worktree(&plan.worktree).await {
            Ok(()) if error.code == ErrorCode::InvalidArgument => {
                FailureCode::WorktreeRefused.because(error.message)
            }
            Ok(()) => FailureCode::WorktreeFailed.because(error.message),
            Err(left) => FailureCode::Rejected.because(format!(
                "{error}; part of it may be left ({left}), so remove the session {}",
                session.name
            )),
        }))
    }
}
