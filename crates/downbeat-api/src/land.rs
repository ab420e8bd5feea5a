//! Landing a session's work, and following a folder that has moved.

use serde::{Deserialize, Serialize};

use crate::CallerFields;

/// A request to commit a worktree session's work onto the tip of a branch.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LandRequest {
    /// A command that the merged commit must pass; by default the project's.
    pub check: Option<String>,
    /// The branch; by default the one that the worktree came from.
    pub into: Option<String>,
    /// The commit's message; by default the first line of the session's first prompt.
    pub message: Option<String>,
    /// Whether the agent is asked, up to three times, to fix a conflict or a failed check.
    pub fix: bool,
    /// The caller's environment, which hooks and commands get.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

/// Work that is on its branch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LandResponse {
    /// The commit that holds it.
    pub commit: String,
    /// The branch.
    pub branch: String,
    /// Whether the branch moved. If not, it had all of the work already.
    pub moved: bool,
    /// How many times the agent was asked for a fix.
    pub fixes: usize,
}

/// What a request to stop a landing found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LandingStopped {
    /// Whether a landing was under way. It has ended now.
    pub was_landing: bool,
}

/// Where a session's folder is, after it was renamed or moved.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MoveRequest {
    /// The folder's absolute path.
    pub cwd: String,
}
