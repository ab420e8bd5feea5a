//! Adding, listing and removing schedules.

use axum::Json;
use axum::extract::State;
use downbeat_api::{ScheduleRemoved, ScheduleRequest};
use downbeat_domain::{Cadence, ScheduleKey, ScheduleName, ScheduleView};

use crate::error::{ApiError, Reply};
use crate::extract::{Body, InWorkspace, Last, RequestKey};
use crate::{Server, convert};

/// Adds a schedule, which sends its prompt at each slot.
#[utoipa::path(
    post, path = "/v1/schedules", request_body = ScheduleRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same schedule.")),
    responses((status = 200, body = ScheduleView))
)]
pub(super) async fn add_schedule(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(request): Body<ScheduleRequest>,
) -> Reply<ScheduleView> {
    let cadence = match (request.every, request.cron) {
        (Some(every), None) => Cadence::EveryMs(every),
        (None, Some(line)) => Cadence::Cron(line),
        _ => return Err(ApiError::invalid("give either `every` or `cron`")),
    };
    let zone = request.time_zone.or(request.turn.time_zone.clone()).unwrap_or_default();
    let session = request.session.map(|name| name.to_string());
    let run = convert::run_request(workspace.or_default(), session, key, request.turn)?;
    Ok(Json(server.app().add_schedule(request.name, cadence, zone, run).await?))
}

/// The schedules, by name.
#[utoipa::path(get, path = "/v1/schedules", responses((status = 200, body = Vec<ScheduleView>)))]
pub(super) async fn list_schedules(
    State(server): State<Server>,
    workspace: InWorkspace,
) -> Reply<Vec<ScheduleView>> {
    Ok(Json(server.host().read(move |store| store.schedule_views(&workspace.or_default())).await?))
}

/// One schedule, with all of its prompt.
#[utoipa::path(get, path = "/v1/schedules/{schedule}", responses((status = 200, body = ScheduleView)))]
pub(super) async fn get_schedule(
    State(server): State<Server>,
    Last(name): Last<ScheduleName>,
    workspace: InWorkspace,
) -> Reply<ScheduleView> {
    let key = ScheduleKey::new(&workspace.or_default(), &name);
    Ok(Json(server.host().read(move |store| store.schedule_view(&store.schedule(&key)?)).await?))
}

/// Lets a paused schedule run again, from its next slot on. Any other is left as it is.
#[utoipa::path(post, path = "/v1/schedules/{schedule}/resume", responses((status = 200, body = ScheduleView)))]
pub(super) async fn resume_schedule(
    State(server): State<Server>,
    Last(name): Last<ScheduleName>,
    workspace: InWorkspace,
) -> Reply<ScheduleView> {
    let key = ScheduleKey::new(&workspace.or_default(), &name);
    Ok(Json(server.host().resume_schedule(&key).await?))
}

/// Removes a schedule. A run that has begun goes on.
#[utoipa::path(
    delete, path = "/v1/schedules/{schedule}",
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat succeeds too.")),
    responses((status = 200, body = ScheduleRemoved))
)]
pub(super) async fn remove_schedule(
    State(server): State<Server>,
    Last(name): Last<ScheduleName>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
) -> Reply<ScheduleRemoved> {
    server.host().remove_schedule(&ScheduleKey::new(&workspace.or_default(), &name), key).await?;
    Ok(Json(ScheduleRemoved::new(name)))
}
