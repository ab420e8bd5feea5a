//! Reports, and the result of a run.

use axum::Json;
use axum::extract::State;
use downbeat_api::{ReportQuery, ResultQuery};
use downbeat_domain::spelling::parse_duration;
use downbeat_domain::{RunResult, WorkReport};

use crate::Server;
use crate::error::{ApiError, Reply};
use crate::extract::{InWorkspace, Named, Params};

const USUAL_PERIOD: &str = "24h";

/// What ended, what waits, what changed and what it cost, by session, agent and day.
#[utoipa::path(get, path = "/v1/report", params(ReportQuery), responses((status = 200, body = WorkReport)))]
pub(super) async fn get_report(
    State(server): State<Server>,
    workspace: InWorkspace,
    Params(query): Params<ReportQuery>,
) -> Reply<WorkReport> {
    let period = parse_duration(query.since.as_deref().unwrap_or(USUAL_PERIOD))
        .map_err(ApiError::invalid)?;
    let zone = query.time_zone.unwrap_or_default();
    Ok(Json(server.host().report(workspace.or_default(), period, zone).await?))
}

/// The answer, the changes and the cost of a turn or a goal, as they stand.
#[utoipa::path(get, path = "/v1/sessions/{session}/result", params(ResultQuery), responses((status = 200, body = RunResult)))]
pub(super) async fn get_result(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<ResultQuery>,
) -> Reply<RunResult> {
    let key = session.key();
    let result = server.host().read(move |store| match query.turn {
        Some(turn) => store.run_result(&store.resolve_prompt(&key, turn.as_str())?),
        None => store.latest_result(&store.session(&key)?),
    });
    Ok(Json(result.await?))
}
