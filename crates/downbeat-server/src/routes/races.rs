//! Starting, reading and canceling races.

use axum::Json;
use axum::extract::State;
use downbeat_api::{CancelRaceRequest, EntrantRequest, RaceRequest};
use downbeat_app::{Contender, StartRace};
use downbeat_domain::{RaceView, Result};

use crate::error::{ApiError, Reply};
use crate::extract::{Body, InWorkspace, Named, RequestKey};
use crate::{Server, convert};

/// Starts a race: a session, a worktree and a goal for each entrant. The first to pass wins.
#[utoipa::path(
    post, path = "/v1/races", request_body = RaceRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same race.")),
    responses((status = 200, body = RaceView))
)]
pub(super) async fn start_race(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(mut body): Body<RaceRequest>,
) -> Reply<RaceView> {
    body.turn.worktree = true;
    let run = convert::run_request(workspace.or_default(), None, key, body.turn)?;
    let entrants = body.entrants.into_iter().map(contender).collect::<Result<_>>()?;
    let mut request = StartRace::new(run, entrants);
    request.name = body.name;
    let started = server.0.stopping.run_until_cancelled(server.app().race(request)).await;
    Ok(Json(started.ok_or_else(ApiError::stopping)??))
}

/// The race that a session is an entrant of.
#[utoipa::path(get, path = "/v1/sessions/{session}/race", responses((status = 200, body = RaceView)))]
pub(super) async fn get_race(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<RaceView> {
    Ok(Json(server.host().read(move |store| store.race_view(&session.key())).await?))
}

/// Cancels every entrant of a session's race. The reply means that this is on disk.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/race/cancel", request_body = Option<CancelRaceRequest>,
    responses((status = 200, body = RaceView))
)]
pub(super) async fn cancel_race(
    State(server): State<Server>,
    Named(session): Named,
    Body(body): Body<CancelRaceRequest>,
) -> Reply<RaceView> {
    Ok(Json(server.host().cancel_race(&session.key(), body.force).await?))
}

fn contender(entrant: EntrantRequest) -> Result<Contender> {
    let mut contender = Contender::default();
    contender.agent = convert::agent(entrant.agent, entrant.agent_command)?;
    contender.model = entrant.model;
    Ok(contender)
}
