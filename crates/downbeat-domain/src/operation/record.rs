//! The stored operation, what it is about, and the lease on it.

use super::rules::Kind;
use super::{OperationKind, OperationResult, OperationState, OperationStatus, Task};
use crate::error::refuse;
use crate::{
    EventBody, Failure, OperationId, RequestId, Result, SessionKey, Timestamp, TurnId, TurnKey,
    WorkerId,
};

/// What an operation is about. A subject has at most one operation that has not failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    /// The turn. Unless the kind [is about a turn](OperationKind::is_about_a_turn), this names
    /// the session with a placeholder for the turn's id.
    pub turn: TurnKey,
    /// The kind of operation.
    pub kind: OperationKind,
    /// Which one, where a turn can have several of a kind. For an answer, it is the request.
    pub request: Option<RequestId>,
}

impl Subject {
    pub(crate) fn of(turn: &TurnKey, kind: OperationKind) -> Self {
        Self { turn: turn.clone(), kind, request: None }
    }

    /// The subject of `task` on `turn`, unless the task is unreadable.
    pub(super) fn of_task(turn: &TurnKey, task: &Task) -> Option<Self> {
        Some(Self { turn: turn.clone(), kind: task.kind()?, request: task.rules()?.request() })
    }

    /// The placeholder in [`Subject::turn`] of an operation on `session` as a whole.
    pub(crate) fn whole_session(session: &SessionKey) -> TurnKey {
        session.turn(&TurnId::labeled("none", "session"))
    }

    /// The id of this subject's next operation, after `failed` of them have failed.
    pub(super) fn operation_id(&self, failed: usize) -> OperationId {
        OperationId::derived([
            self.turn.session.id.as_str(),
            self.turn.id.as_str(),
            self.kind.into(),
            self.request.as_ref().map_or("", RequestId::as_str),
            failed.to_string().as_str(),
        ])
    }
}

/// A stored intent to do something to the world, with its progress and its state.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Operation {
    /// The id, unique in the workspace.
    pub id: OperationId,
    /// What it is about.
    pub subject: Subject,
    /// What it is to do, and how far that has got.
    pub task: Task,
    /// Who has it, or how it ended.
    pub state: OperationState,
    /// How often it has been claimed.
    pub attempt: u32,
    /// How many of those attempts released it. The others ended it, or were cut off.
    pub releases: u32,
    /// Why it failed or, if it has not, why it was last released.
    pub last_error: Option<Failure>,
    /// When it was stored.
    pub created_at: Timestamp,
}

/// The right to work on an operation. It holds until somebody else claims the operation.
///
/// Expiry alone does not end a lease: it only lets another worker claim.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Lease {
    /// The operation's session.
    pub session: SessionKey,
    /// The operation.
    pub operation: OperationId,
    /// Who claimed it.
    pub owner: WorkerId,
    /// Which claim that was, so that an earlier attempt of the same owner is refused too.
    pub attempt: u32,
}

impl Operation {
    /// Its session.
    pub fn session(&self) -> &SessionKey {
        &self.subject.turn.session
    }

    /// Its turn, unless it is about the session as a whole.
    pub fn turn(&self) -> Option<&TurnKey> {
        self.subject.kind.is_about_a_turn().then_some(&self.subject.turn)
    }

    /// Its status.
    pub fn status(&self) -> OperationStatus {
        self.state.status()
    }

    /// Whether it has yet to end.
    pub fn is_open(&self) -> bool {
        self.state.claimable_from().is_some()
    }

    /// Its result, once it has completed.
    pub fn result(&self) -> Option<OperationResult> {
        match &self.state {
            OperationState::Completed(ending) => Some(ending.result),
            _ => None,
        }
    }

    /// Why it was given up, once it has failed.
    pub fn failure(&self) -> Option<&Failure> {
        self.state.failure()
    }

    /// The lease of its latest claim, while it is leased.
    pub fn lease(&self) -> Option<Lease> {
        let OperationState::Leased { owner, .. } = &self.state else { return None };
        Some(Lease {
            session: self.session().clone(),
            operation: self.id.clone(),
            owner: owner.clone(),
            attempt: self.attempt,
        })
    }

    /// The event that announces its present state.
    pub fn event(&self) -> EventBody {
        let operation = self.id.clone();
        let kind = self.subject.kind;
        match self.state.clone() {
            OperationState::Prepared { .. } | OperationState::Leased { .. } => {
                let status = self.status();
                EventBody::OperationChanged { operation, kind, status, attempt: self.attempt }
            }
            OperationState::Failed(error) => EventBody::OperationFailed { operation, kind, error },
            OperationState::Completed(ending) => kind.completed_event(operation, ending),
        }
    }

    /// Whether a worker could claim it at `now`.
    /// Whether the transaction that ends it must lock the whole store, and not just its own tree.
    ///
    /// That is so if it may change the other entrants of a race, or start a turn on their budget.
    pub fn spans_trees(&self) -> bool {
        self.task.rules().is_some_and(|rules| rules.spans_trees())
    }

    pub(crate) fn is_claimable(&self, now: Timestamp) -> bool {
        // What is never due waits for somebody who can read it, so a damaged one must not wait.
        let is_stranded = |from| from == Timestamp::NEVER && self.task.kind().is_none();
        self.state.claimable_from().is_some_and(|from| from <= now || is_stranded(from))
    }

    /// Its task, which must be of the kind `K`.
    pub(crate) fn task_as<K: Kind>(&self) -> Result<&K> {
        match K::from_task(&self.task) {
            Some(task) => Ok(task),
            None => refuse!(SubjectState, "operation {} is not a readable {}", self.id, K::KIND),
        }
    }

    /// Refuses a lease that is not that of the latest claim.
    pub(super) fn check_lease(&self, lease: &Lease) -> Result<()> {
        if self.lease().as_ref() != Some(lease) {
            refuse!(LeaseLost, "attempt {} no longer holds operation {}", lease.attempt, self.id);
        }
        Ok(())
    }
}
