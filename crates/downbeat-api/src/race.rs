//! Starting and canceling a race.

use serde::{Deserialize, Serialize};

use crate::TurnRequest;

/// A request for several agents or models to work towards the same goal.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RaceRequest {
    /// Who takes part: 2 to 8.
    pub entrants: Vec<EntrantRequest>,
    /// What the entrants' names start with; by default `race-` and part of its id.
    pub name: Option<String>,
    /// What each is sent: a prompt with a `goal` that has `until`, and no agent or model. Each gets
    /// a worktree.
    pub turn: TurnRequest,
}

/// One entrant of a [`RaceRequest`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EntrantRequest {
    /// Its agent, by name; by default the user's.
    pub agent: Option<String>,
    /// Its agent, as a program and its arguments.
    pub agent_command: Option<Vec<String>>,
    /// Its model.
    pub model: Option<String>,
}

/// A request to stop every entrant of a race.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CancelRaceRequest {
    /// Whether to kill their agents at once.
    pub force: bool,
}
