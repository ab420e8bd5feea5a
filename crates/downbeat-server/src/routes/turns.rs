//! Starting, steering, reading, awaiting and stopping turns.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use downbeat_app::RunRequest;
use downbeat_domain::{
    ErrorCode, PromptContent, Result, Scope, SessionKey, Steered, Submission, TurnId, TurnKey,
    TurnView,
};
use downbeat_host::CancelStatus;

use crate::error::{ApiError, Reply};
use crate::extract::{Body, InWorkspace, Last, Named, Params, RequestKey};
use crate::{Server, convert};
use downbeat_api::{
    Accepted, CancelRequest, CancelResponse, CancelState, ImplementRequest, SteerRequest,
    TurnRequest, WaitQuery, Waited,
};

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
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(request): Body<TurnRequest>,
) -> Reply<Accepted> {
    let workspace = workspace.or_default();
    run(
        &server,
        convert::held_run_request(server.host(), workspace, Some(name), key, request).await?,
    )
    .await
}

/// Sends a prompt to a new session, or with `continue` to the folder's latest.
#[utoipa::path(
    post, path = "/v1/turns", request_body = TurnRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same turn.")),
    responses((status = 200, body = Accepted))
)]
pub(super) async fn submit_unnamed(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(request): Body<TurnRequest>,
) -> Reply<Accepted> {
    let workspace = workspace.or_default();
    run(&server, convert::held_run_request(server.host(), workspace, None, key, request).await?)
        .await
}

async fn run(server: &Server, request: RunRequest) -> Reply<Accepted> {
    let accepted = server.app().run(request).await?;
    Ok(Json(convert::accepted(server.host(), accepted.turn, accepted.after).await?))
}

/// Gives the running turn a message, or else makes that the next prompt. It never cancels.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/steer", request_body = SteerRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat sends nothing, and returns the same.")),
    responses((status = 200, body = Steered))
)]
pub(super) async fn steer(
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(request): Body<SteerRequest>,
) -> Reply<Steered> {
    let message = Submission::new(key, PromptContent::new(request.text));
    let steered = server.app().steer(&session, message, convert::caller(&request.caller));
    let steered = server.0.stopping.run_until_cancelled(steered).await;
    Ok(Json(steered.ok_or_else(ApiError::stopping)??))
}

/// The turn or the waiting prompt that a request names, if it names one.
async fn named_turn(
    server: &Server,
    session: &SessionKey,
    turn: Option<TurnId>,
) -> Result<Option<TurnKey>> {
    let Some(turn) = turn else { return Ok(None) };
    let session = session.clone();
    server.host().read(move |store| store.resolve_prompt(&session, turn.as_str())).await.map(Some)
}

/// One turn, or the prompt that is to become it.
#[utoipa::path(get, path = "/v1/sessions/{session}/turns/{turn}", responses((status = 200, body = TurnView)))]
pub(super) async fn get_turn(
    State(server): State<Server>,
    Named(session): Named,
    Last(turn): Last<TurnId>,
) -> Reply<TurnView> {
    let read = server
        .host()
        .read(move |store| store.turn_view(&store.resolve_prompt(&session.key(), turn.as_str())?));
    Ok(Json(read.await?))
}

/// Waits, for a limited time, until a turn has ended or the session has nothing to run.
#[utoipa::path(get, path = "/v1/sessions/{session}/wait", params(WaitQuery), responses((status = 200, body = Waited)))]
pub(super) async fn wait(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<WaitQuery>,
) -> Reply<Waited> {
    let key = session.key();
    let turn = named_turn(&server, &key, query.turn).await?;
    let ended = async {
        match &turn {
            Some(turn) => Ok(Waited::new(true, Some(server.host().wait_for_turn(turn).await?))),
            None => wait_for_rest(&server, &key).await,
        }
    };
    // However short the wait, what has ended already is found.
    let lookup = key.clone();
    let awaited = turn.clone();
    let is_over = server.host().read(move |store| match &awaited {
        Some(turn) => store.is_over(turn),
        None => store.is_at_rest(&lookup),
    });
    let millis = if is_over.await? { None } else { query.timeout_ms };
    let limit = Duration::from_millis(millis.unwrap_or(USUAL_WAIT_MS).min(LONGEST_WAIT_MS).into());
    match server.0.stopping.run_until_cancelled(tokio::time::timeout(limit, ended)).await {
        Some(Ok(waited)) => Ok(Json(waited?)),
        Some(Err(_)) => Ok(Json(Waited::new(false, None))),
        None => Err(ApiError::stopping()),
    }
}

/// Waits until a session has nothing to run, and reads its last turn and its goal at that moment.
async fn wait_for_rest(server: &Server, session: &SessionKey) -> Result<Waited> {
    let key = session.clone();
    let ended = server.host().wait_until(Scope::Session(key.clone()), move |store| {
        if !store.is_at_rest(&key)? {
            return Ok(None);
        }
        let session = store.session(&key)?;
        let last = session.last_turn.as_ref().map(|id| store.turn_view(&key.turn(id)));
        let mut waited = Waited::new(true, last.transpose()?);
        waited.goal = session.goal_view().filter(|goal| goal.current);
        Ok(Some(waited))
    });
    ended.await
}

/// Cancels a turn and every turn below it, ends its goal, and pauses the session's queue.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/cancel", request_body = Option<CancelRequest>,
    responses((status = 200, body = CancelResponse))
)]
pub(super) async fn cancel(
    State(server): State<Server>,
    Named(session): Named,
    Body(request): Body<CancelRequest>,
) -> Reply<CancelResponse> {
    let key = session.key();
    let goal = session.goal_view().filter(|goal| goal.status.is_open() && request.turn.is_none());
    let turn = named_turn(&server, &key, request.turn).await?.or(session.active_turn_key());
    let turn = match turn {
        None if goal.is_none() => {
            let key = key.clone();
            server.host().read(move |store| store.first_held_prompt(&key)).await?
        }
        turn => turn,
    };
    let canceled = match &turn {
        Some(turn) if request.wait => {
            Some(server.host().cancel_and_wait(turn, request.force).await?)
        }
        Some(turn) => Some(server.host().cancel(turn, request.force).await?),
        None => None,
    };
    let status = canceled.map(|canceled| canceled.status);
    // Between two turns, only the goal itself is there to cancel.
    let goal = goal.filter(|_| matches!(status, None | Some(CancelStatus::AlreadySettled(_))));
    if let Some(goal) = &goal {
        server.host().cancel_goal(&key, Some(goal.id.clone()), request.force).await?;
    }
    let (status, error) = match status {
        _ if goal.is_some() => (CancelState::Settled, None),
        None => (CancelState::NothingRunning, None),
        Some(CancelStatus::AlreadySettled(_)) => (CancelState::AlreadySettled, None),
        Some(CancelStatus::Removed) => (CancelState::Removed, None),
        Some(CancelStatus::Settled(_)) => (CancelState::Settled, None),
        Some(CancelStatus::Failed(error)) => (CancelState::Failed, Some(error)),
        Some(_) => (CancelState::InProgress, None),
    };
    let response = server.host().read(move |store| {
        let mut response = CancelResponse::new(status);
        response.turn = turn.map(|turn| store.turn_view(&turn)).transpose()?;
        response.error = error;
        response.paused = store.paused_prompts(&key)?;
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
    State(server): State<Server>,
    Named(session): Named,
    RequestKey(key): RequestKey,
    Body(request): Body<ImplementRequest>,
) -> Reply<Accepted> {
    let Some(turn) = request.turn.or(session.last_turn.clone()) else {
        let message = format!("{} has no turn yet; run one in the mode `plan`", session.name);
        return Err(ErrorCode::SubjectState.because(message).into());
    };
    let caller = convert::caller(&request.caller);
    let turn = server.host().read(move |store| store.resolve_turn(&session.key(), turn.as_str()));
    let accepted = server.app().implement_plan(&turn.await?, key, &caller).await?;
    convert::set_timeout(server.host(), &accepted.turn, request.timeout_ms).await?;
    Ok(Json(convert::accepted(server.host(), accepted.turn, accepted.after).await?))
}
