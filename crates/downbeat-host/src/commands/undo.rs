//! Taking back changes to files, and turns of the conversation.

use downbeat_domain::operation::{UndoReport, UndoRequest};
use downbeat_domain::{
    ErrorCode, FailureCode, Operation, OperationState, Result, Scope, SessionKey, Task,
};

use crate::Host;

impl Host {
    /// Stores an undo, a redo or a rewind, and waits until it is done.
    ///
    /// It is finished even if the caller stops waiting or the host is killed. A repeat of its
    /// request id returns the same report, and changes nothing. The same request under another id
    /// joins one that is still open, so that a person who tries again takes back no second turn.
    ///
    /// # Errors
    ///
    /// - `conflict` if later edits clash with it, or if the changes may be another's and the
    ///   request has neither paths nor `force`. The message names the files.
    /// - `subject_state` if the snapshots have been pruned, or a file cannot be written.
    /// - Those of [`Tx::undo`](downbeat_domain::Tx::undo).
    pub async fn undo(&self, session: &SessionKey, request: UndoRequest) -> Result<UndoReport> {
        let (key, asked) = (session.clone(), request.clone());
        let operation = match self.read(move |store| store.open_undo(&key, &asked)).await? {
            Some(open) => open,
            None => self.begin_undo(session, request).await?,
        };
        self.wait_until(Scope::Session(session.clone()), move |store| {
            report(store.operation(&operation.session().workspace, &operation.id)?)
        })
        .await
    }

    async fn begin_undo(&self, session: &SessionKey, request: UndoRequest) -> Result<Operation> {
        if request.force {
            let key = session.clone();
            self.core.write(session, move |tx| tx.retake_closing_snapshot(&key)).await?;
        }
        // A turn that has just settled still has its closing snapshot to come.
        let key = session.clone();
        let scope = Scope::Session(session.clone());
        self.wait_until(scope, move |store| Ok((!store.is_finishing(&key)?).then_some(()))).await?;

        let core = self.core.clone();
        let key = session.clone();
        let command = async move {
            let claim = core.first_claim();
            let tree = key.clone();
            let stored = core.write(&tree, move |tx| {
                let operation = tx.undo(&key, &request)?;
                Ok((claim(tx, Some(&operation))?, operation))
            });
            let (claimed, operation) = stored.await?;
            core.attempt_and_reload(operation, claimed).await
        };
        self.core.run_to_completion(command).await
    }
}

/// What an undo has done, once it has ended.
fn report(operation: Operation) -> Result<Option<UndoReport>> {
    match (operation.state, operation.task) {
        (OperationState::Prepared { .. } | OperationState::Leased { .. }, _) => Ok(None),
        (OperationState::Failed(error), _) if error.code == FailureCode::FilesConflict => {
            Err(ErrorCode::Conflict.because(error.message))
        }
        (OperationState::Failed(error), _) => Err(ErrorCode::SubjectState.because(error.message)),
        (OperationState::Completed(_), Task::Undo(undo)) if undo.plan.is_some() => {
            Ok(undo.report())
        }
        (OperationState::Completed(_), _) => {
            Err(ErrorCode::StoreDamaged.because("the undo is done, but its record cannot be read"))
        }
    }
}
