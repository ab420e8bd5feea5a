//! Showing changes to files, and taking them back.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use downbeat_api::{ChangesQuery, TakeBackRequest};
use downbeat_domain::operation::{UndoKind, UndoReport, UndoRequest};
use downbeat_domain::{Changeset, ClientRequestId, Session};
use downbeat_host::DiffRequest;

use crate::Server;
use crate::error::{ApiError, Reply};
use crate::extract::{Body, Named, Params, RequestKey};

/// The whole query string, in which a name may be repeated.
type Pairs = Vec<(String, String)>;

/// What the session or one of its turns changed, file by file.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/changes",
    params(ChangesQuery, ("path" = Option<Vec<String>>, Query, description = "Only this file or folder, from the session's folder.")),
    responses((status = 200, body = Changeset))
)]
pub(super) async fn list_changes(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<ChangesQuery>,
    Params(pairs): Params<Pairs>,
) -> Reply<Changeset> {
    Ok(Json(server.host().diff(&diff_request(&session, query, pairs)).await?))
}

/// The same changes, as a patch that `git apply` takes.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/patch",
    params(ChangesQuery, ("path" = Option<Vec<String>>, Query, description = "Only this file or folder, from the session's folder.")),
    responses((status = 200, body = String, content_type = "text/x-diff"))
)]
pub(super) async fn get_patch(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<ChangesQuery>,
    Params(pairs): Params<Pairs>,
) -> Result<impl IntoResponse, ApiError> {
    let patch = server.host().patch(&diff_request(&session, query, pairs)).await?;
    Ok(([(header::CONTENT_TYPE, "text/x-diff")], patch))
}

/// Takes back one turn's changes to files, and keeps every other edit.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/undo", request_body = Option<TakeBackRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing more.")),
    responses((status = 200, body = UndoReport))
)]
pub(super) async fn undo(
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<TakeBackRequest>,
) -> Reply<UndoReport> {
    Ok(Json(server.host().undo(&session.key(), undo_request(UndoKind::Undo, key, body)).await?))
}

/// Takes back what the latest undo or rewind did to files.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/redo", request_body = Option<TakeBackRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing more.")),
    responses((status = 200, body = UndoReport))
)]
pub(super) async fn redo(
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<TakeBackRequest>,
) -> Reply<UndoReport> {
    Ok(Json(server.host().undo(&session.key(), undo_request(UndoKind::Redo, key, body)).await?))
}

/// Takes files and conversation back to before a turn.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/rewind", request_body = TakeBackRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing more.")),
    responses((status = 200, body = UndoReport))
)]
pub(super) async fn rewind(
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<TakeBackRequest>,
) -> Reply<UndoReport> {
    Ok(Json(server.host().undo(&session.key(), undo_request(UndoKind::Rewind, key, body)).await?))
}

fn diff_request(session: &Session, query: ChangesQuery, pairs: Pairs) -> DiffRequest {
    let paths = pairs.into_iter().filter(|(name, _)| name == "path");
    let mut request = DiffRequest::new(session.key());
    request.turn = query.turn;
    request.paths = paths.map(|(_, path)| path).collect();
    request.hunks = query.hunks.unwrap_or(false);
    request
}

fn undo_request(kind: UndoKind, key: ClientRequestId, body: TakeBackRequest) -> UndoRequest {
    let mut request = UndoRequest::new(kind, key);
    request.turn = body.turn;
    request.paths = body.paths;
    request.force = body.force;
    request
}
