//! The prompts that wait in a session.

use axum::Json;
use axum::extract::State;
use downbeat_domain::TurnView;

use crate::Server;
use crate::error::Reply;
use crate::extract::{Body, Last, Named, Params, RequestKey};
use downbeat_api::{EditPromptRequest, QueueChange, QueueQuery};

/// The prompts that wait, the next one first.
#[utoipa::path(get, path = "/v1/sessions/{session}/queue", params(QueueQuery), responses((status = 200, body = Vec<TurnView>)))]
pub(super) async fn list_queue(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<QueueQuery>,
) -> Reply<Vec<TurnView>> {
    let read = server.host().read(move |store| match query.brief {
        Some(true) => store.brief_queue_view(&session.key()),
        Some(false) | None => store.queue_view(&session.key()),
    });
    Ok(Json(read.await?))
}

/// Lets paused prompts run.
#[utoipa::path(post, path = "/v1/sessions/{session}/queue/resume", responses((status = 200, body = QueueChange)))]
pub(super) async fn resume_queue(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<QueueChange> {
    Ok(Json(QueueChange::new(server.host().resume_queue(&session.key()).await?)))
}

/// Removes every prompt that waits.
#[utoipa::path(delete, path = "/v1/sessions/{session}/queue", responses((status = 200, body = QueueChange)))]
pub(super) async fn drop_queue(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<QueueChange> {
    Ok(Json(QueueChange::new(server.host().drop_queue(&session.key()).await?)))
}

/// Replaces the text of one prompt that waits. One that no longer does is 409.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/queue/{turn}/edit", request_body = EditPromptRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing.")),
    responses((status = 200, body = TurnView))
)]
pub(super) async fn edit_queued(
    State(server): State<Server>,
    Named(session): Named,
    Last(turn): Last<String>,
    RequestKey(key): RequestKey,
    Body(request): Body<EditPromptRequest>,
) -> Reply<TurnView> {
    let edited = server.host().edit_queued(&session.key(), turn, request.prompt, key).await?;
    Ok(Json(server.host().read(move |store| store.turn_view(&edited)).await?))
}

/// Removes one prompt that waits. One that has started is 409, and goes on.
#[utoipa::path(
    delete, path = "/v1/sessions/{session}/queue/{turn}",
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat removes no other prompt.")),
    responses((status = 200, body = QueueChange))
)]
pub(super) async fn drop_queued(
    State(server): State<Server>,
    Named(session): Named,
    Last(turn): Last<String>,
    RequestKey(key): RequestKey,
) -> Reply<QueueChange> {
    let was_waiting = server.host().drop_queued(&session.key(), turn, key).await?;
    Ok(Json(QueueChange::new(was_waiting.into())))
}
