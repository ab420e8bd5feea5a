//! An operation as a database holds it.
//!
//! # Invariant: every row decodes
//!
//! A row whose JSON is damaged still gives an operation, with [`Task::Unreadable`]. So it can be
//! listed, claimed and quarantined like any other, and writing it back keeps the raw payload.

use serde::{Deserialize, Serialize};

use super::{Operation, OperationState, Subject, Task};
use crate::{ErrorCode, Failure, FailureCode, OperationId, Result, Timestamp};

/// The columns of an operation.
#[derive(Debug, Clone, PartialEq)]
pub struct OperationRow {
    /// The id, unique in the workspace.
    pub id: OperationId,
    /// What it is about.
    pub subject: Subject,
    /// Whether it has yet to end.
    pub open: bool,
    /// When it was stored.
    pub created_at: Timestamp,
    /// Its state and attempts, as JSON.
    pub progress: String,
    /// Its task, as JSON.
    pub payload: String,
}

#[derive(Serialize, Deserialize)]
struct Progress {
    state: OperationState,
    attempt: u32,
    releases: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_error: Option<Failure>,
}

impl TryFrom<&Operation> for OperationRow {
    type Error = crate::Error;

    fn try_from(operation: &Operation) -> Result<Self> {
        let Operation { id, subject, task, state, attempt, releases, last_error, created_at } =
            operation.clone();
        let progress = Progress { state, attempt, releases, last_error };
        let unwritable = |error: serde_json::Error| {
            ErrorCode::InvalidArgument.because(format!("operation {id} cannot be stored: {error}"))
        };
        let progress = serde_json::to_string(&progress).map_err(unwritable)?;
        let payload = match task {
            Task::Unreadable(raw) => raw,
            task => serde_json::to_string(&task).map_err(unwritable)?,
        };
        Ok(Self { id, subject, open: operation.is_open(), created_at, progress, payload })
    }
}

impl From<OperationRow> for Operation {
    fn from(row: OperationRow) -> Self {
        let OperationRow { id, subject, open, created_at, progress, payload } = row;
        let progress = serde_json::from_str::<Progress>(&progress)
            .ok()
            .filter(|progress| progress.state.claimable_from().is_some() == open);
        let fits = |task: &Task| Subject::of_task(&subject.turn, task).as_ref() == Some(&subject);
        let task = serde_json::from_str(&payload).ok().filter(|t| progress.is_some() && fits(t));
        let Progress { state, attempt, releases, last_error } = progress.unwrap_or_else(|| {
            let state = if open {
                OperationState::Prepared { due: created_at }
            } else {
                OperationState::Failed(FailureCode::Quarantined.because("its row is damaged"))
            };
            Progress { state, attempt: 0, releases: 0, last_error: None }
        });
        // In a row of format 1, only the state says why it failed.
        let last_error = state.failure().cloned().or(last_error);
        let task = task.unwrap_or(Task::Unreadable(payload));
        Self { id, subject, task, state, attempt, releases, last_error, created_at }
    }
}
