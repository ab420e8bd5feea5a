//! Sending a prompt again, and withdrawing one that starts a session.

use serde::{Deserialize, Serialize};

use crate::CallerFields;

/// A request to send the prompt of a turn again.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgainRequest {
    /// Whether a fresh agent may take over if the context cannot be restored.
    pub allow_restart: bool,
    /// The caller's folder, environment and MCP servers.
    #[serde(default, deserialize_with = "crate::object")]
    pub caller: CallerFields,
}

/// A request to withdraw a prompt that starts a session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WithdrawRequest {
    /// The name that the prompt gave its session, if it gave one.
    pub name: Option<String>,
}
