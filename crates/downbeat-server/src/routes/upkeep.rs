//! Renaming sessions, the trash, and pruning.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use downbeat_api::{PruneRequest, RemoveQuery, Removed, RenameRequest, RestoreRequest};
use downbeat_domain::{DeletedSession, Pruned, SessionKey, SessionView};

use crate::Server;
use crate::error::Reply;
use crate::extract::{Body, First, InWorkspace, Params, RequestKey};

/// Changes a session's name.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/rename", request_body = RenameRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing.")),
    responses((status = 200, body = SessionView))
)]
pub(super) async fn rename_session(
    State(server): State<Server>,
    First(session): First,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(request): Body<RenameRequest>,
) -> Reply<SessionView> {
    let workspace = workspace.or_default();
    summary(&server, server.app().rename(&workspace, &session, request.name.as_str(), key).await?)
        .await
}

/// Closes a session, and moves it to the trash with its worktree and the sessions below it.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/trash",
    params(RemoveQuery, ("Idempotency-Key" = Option<String>, Header, description = "A repeat removes no other session.")),
    responses((status = 200, body = Removed))
)]
pub(super) async fn trash_session(
    State(server): State<Server>,
    First(session): First,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Params(query): Params<RemoveQuery>,
) -> Reply<Removed> {
    let (workspace, request) = (workspace.or_default(), key.clone());
    let tree = server.host().read(move |store| {
        match store.deleted_by(&workspace, &session, &request)? {
            Some(earlier) => Ok((store.deleted_tree(&earlier.key())?, earlier)),
            None => Ok((Vec::new(), store.resolve(&workspace, &session)?)),
        }
    });
    let (earlier, session) = tree.await?;
    let mut response = Removed::new(earlier.into_iter().map(|session| session.id).collect());
    if session.is_live() {
        let removed = server.app().trash(&session.key(), query.force.unwrap_or(false), key).await?;
        response.removed = removed.sessions;
        response.kept_branches = removed.kept_branches;
        response.kept_worktrees = removed.kept_worktrees;
    }
    let removed_at = session.deleted.map_or_else(|| server.host().now(), |deletion| deletion.at);
    response.expires_at = Some(removed_at + server.app().trash_keep().await);
    response.name = Some(session.name);
    Ok(Json(response))
}

/// The sessions in the trash, latest removed first.
#[utoipa::path(get, path = "/v1/trash", responses((status = 200, body = Vec<DeletedSession>)))]
pub(super) async fn list_trash(
    State(server): State<Server>,
    workspace: InWorkspace,
) -> Reply<Vec<DeletedSession>> {
    let keep = server.app().trash_keep().await;
    Ok(Json(server.host().read(move |store| store.trash(&workspace.or_default(), keep)).await?))
}

/// Brings a session back from the trash, with its files. A name means the latest removed.
#[utoipa::path(
    post, path = "/v1/trash/{session}/restore", request_body = Option<RestoreRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same session.")),
    responses((status = 200, body = SessionView))
)]
pub(super) async fn restore_session(
    State(server): State<Server>,
    First(session): First,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(request): Body<RestoreRequest>,
) -> Reply<SessionView> {
    let (workspace, name) = (workspace.or_default(), request.name.as_ref().map(|it| it.as_str()));
    summary(&server, server.app().restore(&workspace, &session, name, key).await?).await
}

/// Erases a session that is in the trash, with its files.
#[utoipa::path(delete, path = "/v1/trash/{session}", responses((status = 200, body = Removed)))]
pub(super) async fn purge_session(
    State(server): State<Server>,
    First(session): First,
    workspace: InWorkspace,
) -> Reply<Removed> {
    Ok(Json(Removed::new(server.app().purge(&workspace.or_default(), &session).await?)))
}

/// Purges the sessions that have long been idle, and gives back their space.
#[utoipa::path(post, path = "/v1/prune", request_body = PruneRequest, responses((status = 200, body = Pruned)))]
pub(super) async fn prune(
    State(server): State<Server>,
    workspace: InWorkspace,
    Body(request): Body<PruneRequest>,
) -> Reply<Pruned> {
    let older_than = Duration::from_millis(request.older_than);
    Ok(Json(server.app().prune(&workspace.or_default(), older_than, request.dry_run).await?))
}

async fn summary(server: &Server, key: SessionKey) -> Reply<SessionView> {
    Ok(Json(server.host().read(move |store| store.session_summary(&store.session(&key)?)).await?))
}
