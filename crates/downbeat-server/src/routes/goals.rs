//! Reading, resuming and canceling a session's goal.

use axum::Json;
use axum::extract::State;
use downbeat_api::{CancelGoalRequest, ResumeGoalRequest};
use downbeat_domain::GoalView;

use crate::error::{ApiError, Reply};
use crate::extract::{Body, Named, RequestKey};
use crate::{Server, convert};

/// The session's latest goal or budget.
#[utoipa::path(get, path = "/v1/sessions/{session}/goal", responses((status = 200, body = GoalView)))]
pub(super) async fn get_goal(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<GoalView> {
    Ok(Json(server.host().read(move |store| store.goal_view(&session.key())).await?))
}

/// Has a goal that has paused or stopped short go on, or gives an active one new limits.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/goal/resume", request_body = Option<ResumeGoalRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat changes nothing.")),
    responses((status = 200, body = GoalView))
)]
pub(super) async fn resume_goal(
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<ResumeGoalRequest>,
) -> Reply<GoalView> {
    let caller = convert::caller(&body.caller);
    Ok(Json(server.app().resume_goal(&session, body.budget, key, caller).await?))
}

/// Ends a goal. The reply comes once its turn or its check has stopped.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/goal/cancel", request_body = Option<CancelGoalRequest>,
    responses((status = 200, body = GoalView))
)]
pub(super) async fn cancel_goal(
    State(server): State<Server>,
    Named(session): Named,
    Body(body): Body<CancelGoalRequest>,
) -> Reply<GoalView> {
    let key = session.key();
    let canceled = server.host().cancel_goal(&key, body.goal, body.force);
    let canceled = server.0.stopping.run_until_cancelled(canceled).await;
    Ok(Json(canceled.ok_or_else(ApiError::stopping)??))
}
