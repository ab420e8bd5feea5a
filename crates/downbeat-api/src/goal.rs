//! Resuming and canceling a goal.

use downbeat_domain::{Budget, TurnId};
use serde::{Deserialize, Serialize};

use crate::CallerFields;

/// A request to have a goal go on.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ResumeGoalRequest {
    /// Its new limits, as totals. One that is left out stays as it is.
    pub budget: Budget,
    /// The caller's environment, which its checks and its next agent get.
    pub caller: CallerFields,
}

/// A request to end a goal, with its turn or its check.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CancelGoalRequest {
    /// The goal's id, so that a retry never ends a later one; by default the session's latest.
    pub goal: Option<TurnId>,
    /// Whether to kill the agent at once.
    pub force: bool,
}
