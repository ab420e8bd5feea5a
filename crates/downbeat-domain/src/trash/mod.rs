//! The trash: sessions that were removed, and can be restored until they are erased.
//!
//! ```text
//! live ── trash ──▶ in the trash ── purge ──▶ being erased ── last step ──▶ gone
//!   ▲ ◀── restore ──────┘                          ▲
//!   └──────────────────── purge ───────────────────┘
//! ```
//!
//! # Invariant: a removed session is hidden whole, and only one that is whole comes back
//!
//! One transaction marks a session and all below it, and from then on only the queries of this
//! module find them. No row is erased until they are marked as being erased, which is final. The
//! session's own row goes last, so an erasure that was cut off is found again.

mod queries;
mod rules;

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{
    ClientRequestId, NodeId, Result, Session, SessionId, SessionName, Timestamp, Worktree, limits,
};

/// The mark of a session that was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deletion {
    /// When it was removed.
    pub at: Timestamp,
    /// The session that was removed: this one, or one above it.
    pub top: SessionId,
    /// Where its worktree stands.
    pub files: TrashedFiles,
    /// Whether its rows are being erased, so that it can no longer be restored.
    pub erasing: bool,
}

/// Where the worktree of a removed session stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TrashedFiles {
    /// It has none, or none that the trash is to look after.
    None,
    /// It belongs in the trash, and may not be there yet.
    Moving,
    /// It is in the trash, unless another session works in it.
    Kept,
}

/// A session in the trash, as clients see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DeletedSession {
    /// The id.
    pub id: SessionId,
    /// The name that it had, which another session may have now.
    pub name: SessionName,
    /// Its agent's name.
    pub agent: String,
    /// The folder that the agent worked in.
    pub cwd: String,
    /// The git worktree that was made for it.
    pub worktree: Option<Worktree>,
    /// The node that has its files.
    pub node: Option<NodeId>,
    /// The session that it was a child of.
    pub parent: Option<SessionId>,
    /// Its title, or else the start of its first prompt.
    pub task: Option<String>,
    /// When it was removed.
    pub deleted_at: Timestamp,
    /// When it will be purged.
    pub expires_at: Timestamp,
}

/// What a prune has erased, or in a dry run would erase.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Pruned {
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// The root sessions that go, each with those below it.
    pub pruned: Vec<OldSession>,
    /// Those that are old enough but stay.
    pub skipped: Vec<OldSession>,
}

/// A root session whose tree has long been idle.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct OldSession {
    /// The id.
    pub id: SessionId,
    /// The name.
    pub name: SessionName,
    /// When its tree was last used.
    pub updated_at: Timestamp,
    /// Whether it was in the trash already.
    pub deleted: bool,
    /// Why it stays, if it does.
    pub reason: Option<String>,
}

impl Session {
    /// Whether it has not been removed.
    pub fn is_live(&self) -> bool {
        self.deleted.is_none()
    }

    /// Its mark, if it was removed by itself and not as part of a session above it.
    pub fn own_deletion(&self) -> Option<&Deletion> {
        self.deleted.as_deref().filter(|deletion| deletion.top == self.id)
    }

    fn is_restorable(&self) -> bool {
        self.own_deletion().is_some_and(|deletion| !deletion.erasing)
    }

    fn has_seen(&self, request: &ClientRequestId) -> bool {
        self.upkeep_requests.contains(request)
    }

    /// Refuses a request that has acted on it before, such as a removal that a restore took back.
    #[doc(hidden)]
    pub fn check_unseen(&self, request: &ClientRequestId) -> Result<()> {
        if self.has_seen(request) {
            refuse!(
                Conflict,
                "the request id {request} was used on {} before; use a new id",
                self.name
            );
        }
        Ok(())
    }

    fn remember(&mut self, request: &ClientRequestId) {
        self.upkeep_requests.insert(0, request.clone());
        self.upkeep_requests.truncate(limits::REMEMBERED_UPKEEP);
    }
}
