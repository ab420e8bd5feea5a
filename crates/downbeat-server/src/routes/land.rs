//! Landing a session's work, and following a folder that has moved.

use axum::Json;
use axum::extract::State;
use downbeat_api::{LandRequest, LandResponse, LandingStopped, MoveRequest};
use downbeat_app::LandOptions;
use downbeat_domain::SessionView;

use crate::error::{ApiError, Reply};
use crate::extract::{Body, Named, RequestKey};
use crate::{Server, convert};

/// Commits a worktree session's work onto the tip of a branch. The reply comes when that has ended.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/land", request_body = Option<LandRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat joins the same landing.")),
    responses((status = 200, body = LandResponse))
)]
pub(super) async fn land(
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<LandRequest>,
) -> Reply<LandResponse> {
    let mut options = LandOptions::new(key);
    options.check = body.check;
    options.into = body.into;
    options.message = body.message;
    options.fix = body.fix;
    options.caller = convert::caller(&body.caller);
    let session = session.key();
    let landed = server.0.stopping.run_until_cancelled(server.app().land(&session, options));
    let report = landed.await.ok_or_else(ApiError::stopping)??;

    let mut response = LandResponse::default();
    response.commit = report.commit;
    response.branch = report.branch;
    response.moved = report.moved;
    response.fixes = report.fixes;
    Ok(Json(response))
}

/// Stops a session's landing, with its check or its fix, unless its branch is moving already.
#[utoipa::path(post, path = "/v1/sessions/{session}/land/stop", responses((status = 200, body = LandingStopped)))]
pub(super) async fn stop_landing(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<LandingStopped> {
    let mut response = LandingStopped::default();
    response.was_landing = server.host().stop_landing(&session.key()).await?;
    Ok(Json(response))
}

/// Tells a session where its folder is, after that was renamed or moved.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/move", request_body = MoveRequest,
    responses((status = 200, body = SessionView))
)]
pub(super) async fn move_session(
    State(server): State<Server>,
    Named(session): Named,
    Body(body): Body<MoveRequest>,
) -> Reply<SessionView> {
    let key = session.key();
    server.app().move_session(&key, &body.cwd).await?;
    Ok(Json(server.host().read(move |store| store.session_summary(&store.session(&key)?)).await?))
}
