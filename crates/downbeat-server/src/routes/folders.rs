//! Looking for a folder to work in, and for the session that works there.

use axum::Json;
use axum::extract::State;
use downbeat_api::{FolderListing, FoldersQuery};
use downbeat_domain::SessionView;

use crate::Server;
use crate::error::Reply;
use crate::extract::{InWorkspace, Params, RequestKey};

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

/// The session that a prompt with `continue` would go to in a folder, without its turns.
#[utoipa::path(
    get, path = "/v1/folders/session",
    params(FoldersQuery, ("Idempotency-Key" = Option<String>, Header, description = "That of the prompt. A session that has taken it comes before the latest.")),
    responses((status = 200, body = SessionView))
)]
pub(super) async fn get_continued(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Params(query): Params<FoldersQuery>,
) -> Reply<SessionView> {
    let session =
        server.app().continued(&workspace.or_default(), query.path.as_deref(), key).await?;
    Ok(Json(server.host().read(move |store| store.session_summary(&session)).await?))
}
