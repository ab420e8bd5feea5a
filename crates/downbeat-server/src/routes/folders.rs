//! Looking for a folder to work in.

use axum::Json;
use axum::extract::State;
use downbeat_api::{FolderListing, FoldersQuery};

use crate::Server;
use crate::error::Reply;
use crate::extract::Params;

/// The folders in a folder of this node, for a client that cannot look for itself.
#[utoipa::path(get, path = "/v1/folders", params(FoldersQuery), responses((status = 200, body = FolderListing)))]
pub(super) async fn list_folders(
    State(server): State<Server>,
    Params(query): Params<FoldersQuery>,
) -> Reply<FolderListing> {
    let found = server.app().folders(query.path.as_deref()).await?;
    let mut listing = FolderListing::default();
    listing.path = found.path;
    listing.names = found.names;
    listing.truncated = found.truncated;
    Ok(Json(listing))
}
