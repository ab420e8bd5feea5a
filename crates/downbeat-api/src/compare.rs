//! Comparing two texts.

use downbeat_domain::Hunk;
use serde::{Deserialize, Serialize};

/// Two texts to compare line by line.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CompareRequest {
    /// The text before.
    pub old_text: String,
    /// The text after.
    pub new_text: String,
}

/// How two texts differ.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CompareResponse {
    /// How many lines were added.
    pub added: u64,
    /// How many lines were removed.
    pub removed: u64,
    /// All the changed lines.
    pub hunks: Vec<Hunk>,
}
