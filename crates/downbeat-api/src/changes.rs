//! Requests about changes to files.

use serde::{Deserialize, Serialize};

/// Which changes to show. The query string may also have a `path` for each file or folder to show.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct ChangesQuery {
    /// Only those of this turn: its id, a unique prefix, its number, or `last`.
    pub turn: Option<String>,
    /// `true` gives each file in a list its changed lines.
    pub hunks: Option<bool>,
}

/// What an undo, a redo or a rewind is to take back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TakeBackRequest {
    /// The turn: its id, a unique prefix, its number, or `last`. A rewind needs one, a redo takes
    /// none, and an undo takes by default the last that has any changes left.
    pub turn: Option<String>,
    /// For an undo, the files and folders to take back, from the session's folder. By default all.
    pub paths: Vec<String>,
    /// Whether to go on even if some of the changes may be another's, or are not known.
    pub force: bool,
}
