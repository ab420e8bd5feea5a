//! The prompts that wait in a session.

use axum::Json;
use axum::extract::State;
use downbeat_domain::TurnView;

use crate::Server;
use crate::error::Reply;
use crate::extract::Named;
use downbeat_api::QueueChange;

/// The prompts that wait, the next one first.
#[utoipa::path(get, path = "/v1/sessions/{session}/queue", responses((status = 200, body = Vec<TurnView>)))]
pub(super) async fn list_queue(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<Vec<TurnView>> {
    Ok(Json(server.host().read(move |store| store.queue_view(&session.key())).await?))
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
