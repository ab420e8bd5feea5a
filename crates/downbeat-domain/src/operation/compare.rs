//! Asking a session's own node what changed, since only that has its snapshots.
//!
//! Nodes share nothing but the store. So the question is an operation and the answer is its
//! checkpoint, which [`Tx::take_comparison`] removes again once it has been read.

use serde::{Deserialize, Serialize};

use super::rules::{Complete, Kind, Rules};
use super::{Completion, Ending, Operation, OperationResult, OperationState, Task};
use crate::error::refuse;
use crate::{
    Changeset, ClientRequestId, ErrorCode, NodeStatus, OperationId, RequestId, Result, SessionKey,
    TurnKey, Tx,
};

/// The task of working out some of a session's changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Tells it from the session's others.
    pub key: ClientRequestId,
    /// The one turn that is meant, as a person names it.
    pub turn: Option<String>,
    /// The files and folders that are meant. With none, all are.
    pub paths: Vec<String>,
    /// What is wanted of them.
    pub format: DiffFormat,
    /// The answer, from its checkpoint until it is taken.
    pub answer: Option<DiffAnswer>,
}

impl Comparison {
    /// The question about all of a session's changes that its asker calls `key`.
    pub fn new(key: ClientRequestId, format: DiffFormat) -> Self {
        Self { key, turn: None, paths: Vec::new(), format, answer: None }
    }
}

/// The ways to show changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DiffFormat {
    /// A list of files.
    Files,
    /// That list, with each file's changed lines.
    Hunks,
    /// A patch.
    Patch,
}

/// What a [`Comparison`] has found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DiffAnswer {
    /// The files.
    Files(Changeset),
    /// The patch.
    Patch(Vec<u8>),
    /// The error that the node would have given a client of its own.
    Error {
        /// Its code.
        code: ErrorCode,
        /// Its message.
        message: String,
    },
}

/// The [`Completion`] of a [`Comparison`] whose answer is checkpointed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compared;

impl Rules for Comparison {
    fn intent(&self) -> Task {
        Self { answer: None, ..self.clone() }.into()
    }

    fn request(&self) -> Option<RequestId> {
        Some(RequestId::labeled("compare", &self.key))
    }

    fn begin(&self, tx: &mut Tx<'_>, turn: &TurnKey, _: &OperationId) -> Result<Task> {
        let session = tx.read().session(&turn.session)?;
        tx.check_node(&session)?;
        match (&session.node, tx.read().node_status(&session)?) {
            (Some(node), NodeStatus::Unreachable) => {
                let name = &session.name;
                refuse!(SubjectState, "the snapshots of {name} are on the unreachable node {node}")
            }
            _ => Ok(self.intent()),
        }
    }

    fn may_become(&self, next: &Task) -> bool {
        Self::from_task(next).is_some_and(|next| next.answer.is_some())
    }

    fn is_about_a_turn() -> bool {
        false
    }

    /// It changes nothing, so it neither waits for the session's work nor holds that up.
    fn runs_in_order() -> bool {
        false
    }
}

impl Completion for Compared {}

impl Complete for Compared {
    fn apply(&self, _: &mut Tx<'_>, operation: &Operation) -> Result<Ending> {
        if operation.task_as::<Comparison>()?.answer.is_none() {
            refuse!(SubjectState, "operation {} has no answer", operation.id);
        }
        Ok(OperationResult::Applied.into())
    }
}

impl Tx<'_> {
    /// Returns the answer of a comparison that has ended, and removes it from the store.
    ///
    /// # Errors
    ///
    /// `subject_state` if it has failed, has not ended, or its answer has been taken before.
    pub fn take_comparison(
        &mut self,
        session: &SessionKey,
        id: &OperationId,
    ) -> Result<DiffAnswer> {
        let operation = self.read().operation(&session.workspace, id)?;
        let mut comparison = operation.task_as::<Comparison>()?.clone();
        match (&operation.state, comparison.answer.take()) {
            (OperationState::Completed(_), Some(answer)) => {
                self.rows.put_operation(&Operation { task: comparison.into(), ..operation })?;
                Ok(answer)
            }
            (OperationState::Failed(error), _) => refuse!(SubjectState, "{error}"),
            _ => refuse!(SubjectState, "operation {id} holds no answer"),
        }
    }
}
