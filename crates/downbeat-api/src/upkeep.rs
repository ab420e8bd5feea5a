//! Renaming, restoring and pruning sessions.

use downbeat_domain::SessionName;
#[cfg(feature = "openapi")]
use downbeat_domain::spelling::Amount;
use downbeat_domain::spelling::read_millis;
use serde::{Deserialize, Serialize};

/// A session's new name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RenameRequest {
    /// The name, which no other session of the workspace may have.
    pub name: SessionName,
}

impl RenameRequest {
    /// A request for `name`.
    pub fn new(name: SessionName) -> Self {
        Self { name }
    }
}

/// How to bring a session back from the trash.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RestoreRequest {
    /// The name to give it; by default the one that it had.
    pub name: Option<SessionName>,
}

/// Which sessions to purge for their age.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PruneRequest {
    /// How long a session must have been idle, in milliseconds or spelled like `90d`.
    #[serde(deserialize_with = "required_millis")]
    #[cfg_attr(feature = "openapi", schema(value_type = Amount))]
    pub older_than: u64,
    /// Whether only to list them.
    #[serde(default)]
    pub dry_run: bool,
}

impl PruneRequest {
    /// A request to purge those that have been idle for `older_than` milliseconds.
    pub fn new(older_than: u64) -> Self {
        Self { older_than, dry_run: false }
    }
}

fn required_millis<'de, D: serde::Deserializer<'de>>(json: D) -> Result<u64, D::Error> {
    read_millis(json)?.ok_or_else(|| serde::de::Error::custom("expected a duration"))
}
