//! Starting, reading, awaiting and stopping turns.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use downbeat_domain::{
    Cursor, ErrorCode, OperationState, PromptState, Result, Scope, TurnId, TurnView,
};
use downbeat_host::CancelStatus;

use crate::Server;
use crate::api::{
    Accepted, CancelRequest, CancelResponse, CancelState, ImplementRequest, TurnRequest, WaitQuery,
    Waited,
};
use crate::error::{ApiError, Reply};
use crate::extract::{Body, Last, Named, Params, RequestKey, Space};
use crate::intake::caller_from;

const USUAL_WAIT_MS: u32 = 30_000;
const LONGEST_WAIT_MS: u32 = 60_000;

/// Sends a prompt, and makes the session if it is new. The reply means that it is on disk.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/turns", request_body = TurnRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same turn.")),
    responses((status = 200, body = Accepted))
)]
pub(super) async fn submit(
    State(server): State<Server>,
    Last(name): Last<String>,
    space: Space,
    RequestKey(key): RequestKey,
    Body(request): Body<TurnRequest>,
) -> Reply<Accepted> {
    Ok(Json(server.0.submit(space.or_default(), Some(name), key, request).await?))
}

/// Sends a prompt to a new session, or with `continue` to the folder's latest.
#[utoipa::path(
    post, path = "/v1/turns", request_body = TurnRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same turn.")),
    responses((status = 200, body = Accepted))
)]
pub(super) async fn submit_unnamed(
    State(server): State<Server>,
    space: Space,
    RequestKey(key): RequestKey,
    Body(request): Body<TurnRequest>,
) -> Reply<Accepted> {
    Ok(Json(server.0.submit(space.or_default(), None, key, request).await?))
}

/// One turn, or the prompt that is to become it.
#[utoipa::path(get, path = "/v1/sessions/{session}/turns/{turn}", responses((status = 200, body = TurnView)))]
pub(super) async fn get_turn(
    State(server): State<Server>,
    Named(session): Named,
    Last(turn): Last<TurnId>,
) -> Reply<TurnView> {
    Ok(Json(server.0.host.read(move |store| store.turn_view(&session.key().turn(&turn))).await?))
}

/// Waits, for a limited time, until a turn has ended or the session has nothing to run.
#[utoipa::path(get, path = "/v1/sessions/{session}/wait", params(WaitQuery), responses((status = 200, body = Waited)))]
pub(super) async fn wait(
    State(Server(app)): State<Server>,
    Named(session): Named,
    Params(query): Params<WaitQuery>,
) -> Reply<Waited> {
    let key = session.key();
    let turn = query.turn.map(|turn| key.turn(&turn));
    let ended = async {
        match &turn {
            Some(turn) => app.host.wait_for_turn(turn).await.map(Some),
            None => app.host.wait_for_rest(&key).await,
        }
    };
    // However short the wait, what has ended already is found.
    let (lookup, awaited) = (key.clone(), turn.clone());
    let is_over = app.host.read(move |store| match &awaited {
        Some(turn) => store.is_over(turn),
        None => store.is_at_rest(&lookup),
    });
    let millis = if is_over.await? { None } else { query.timeout_ms };
    let limit = Duration::from_millis(millis.unwrap_or(USUAL_WAIT_MS).min(LONGEST_WAIT_MS).into());
    match app.stopping.run_until_cancelled(tokio::time::timeout(limit, ended)).await {
        Some(Ok(turn)) => Ok(Json(Waited::new(true, turn?))),
        Some(Err(_)) => Ok(Json(Waited::new(false, None))),
        None => Err(ApiError::stopping()),
    }
}

/// Cancels a turn and every turn below it, and pauses the session's queue.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/cancel", request_body = Option<CancelRequest>,
    responses((status = 200, body = CancelResponse))
)]
pub(super) async fn cancel(
    State(Server(app)): State<Server>,
    Named(session): Named,
    Body(request): Body<CancelRequest>,
) -> Reply<CancelResponse> {
    let key = session.key();
    let turn = request.turn.or(session.active_turn).map(|turn| key.turn(&turn));
    let canceled = match &turn {
        Some(turn) if request.wait => Some(app.host.cancel_and_wait(turn, request.force).await?),
        Some(turn) => Some(app.host.cancel(turn, request.force).await?),
        None => None,
    };
    let (status, error) = match canceled.map(|canceled| canceled.status) {
        None => (CancelState::NothingRunning, None),
        Some(CancelStatus::AlreadySettled(_)) => (CancelState::AlreadySettled, None),
        Some(CancelStatus::Removed) => (CancelState::Removed, None),
        Some(CancelStatus::Settled(_)) => (CancelState::Settled, None),
        Some(CancelStatus::Failed(error)) => (CancelState::Failed, Some(error)),
        Some(_) => (CancelState::InProgress, None),
    };
    let response = app.host.read(move |store| {
        let queue = store.rows().queue(&key)?;
        let paused = queue.iter().filter(|prompt| prompt.state == PromptState::Paused).count();
        let mut response = CancelResponse::new(status);
        response.turn = turn.map(|turn| store.turn_view(&turn)).transpose()?;
        response.error = error;
        response.paused = paused;
        Ok(response)
    });
    Ok(Json(response.await?))
}

/// Approves the plan of the latest turn. Returns the turn that implements it.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/implement", request_body = Option<ImplementRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same turn.")),
    responses((status = 200, body = Accepted))
)]
pub(super) async fn implement(
    State(Server(app)): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(request): Body<ImplementRequest>,
) -> Reply<Accepted> {
    let Some(turn) = request.turn.as_ref().or(session.last_turn.as_ref()) else {
        let message = format!("{} has no turn yet; run one in the mode `plan`", session.name);
        return Err(ErrorCode::SubjectState.because(message).into());
    };
    let turn = session.key().turn(turn);
    let lookup = turn.clone();
    app.host.read(move |store| store.turn(&lookup)).await?;
    let decision = app.host.approve_plan(&turn, key, &caller_from(&request.caller)).await?;
    let sequel = decision.implementing_turn().ok_or_else(|| {
        ErrorCode::Internal.because("the approval was not stored as a plan decision")
    })?;
    let ended =
        app.host.wait_until(Scope::Session(session.key()), move |store| -> Result<_> {
            match store.operation(&session.workspace, &decision.id)?.state {
                OperationState::Completed(_) => Ok(Some(())),
                OperationState::Failed(error) => Err(ErrorCode::SubjectState
                    .because(format!("plan mode could not be left: {error}"))),
                OperationState::Prepared { .. } | OperationState::Leased { .. } => Ok(None),
            }
        });
    ended.await?;
    Ok(Json(app.accepted(sequel, Cursor::default()).await?))
}
