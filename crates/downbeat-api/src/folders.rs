//! Looking for a folder to work in.

use serde::{Deserialize, Serialize};

/// Which folder to look into.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[non_exhaustive]
pub struct FoldersQuery {
    /// Its absolute path; by default the user's home.
    pub path: Option<String>,
}

/// The folders in a folder.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FolderListing {
    /// The real path of the folder that holds them.
    pub path: String,
    /// Their names, sorted.
    pub names: Vec<String>,
    /// Whether it holds more than these 5,000.
    pub truncated: bool,
}
