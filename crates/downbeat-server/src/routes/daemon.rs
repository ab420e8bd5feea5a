//! The daemon itself: what it is, what it has, and stopping it.

use std::path::Path;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use downbeat_domain::StoreFault;
use downbeat_ports::{AgentListing, Environment};
use utoipa::openapi::OpenApi;

use crate::error::{ApiError, Reply};
use crate::extract::Body;
use crate::{Server, metrics};
use downbeat_api::{BackupRequest, DaemonInfo, ListenRequest, Listening, StopRequest};

/// The agents that a session can use, as found with the daemon's own environment.
#[utoipa::path(get, path = "/v1/agents", responses((status = 200, body = Vec<AgentListing>)))]
pub(super) async fn list_agents(State(server): State<Server>) -> Reply<Vec<AgentListing>> {
    Ok(Json(server.app().platform().agents(&Environment::of_this_process()).await?))
}

/// The daemon's process, version, store and ports.
#[utoipa::path(get, path = "/v1/daemon", responses((status = 200, body = DaemonInfo)))]
pub(super) async fn get_daemon(State(server): State<Server>) -> Json<DaemonInfo> {
    Json(server.info().await)
}

/// Stops the daemon just after the reply. Agents go on working, unless `all` is set.
#[utoipa::path(post, path = "/v1/daemon/stop", request_body = Option<StopRequest>, responses((status = 200, body = DaemonInfo)))]
pub(super) async fn stop(
    State(server): State<Server>,
    Body(request): Body<StopRequest>,
) -> Reply<DaemonInfo> {
    if request.all {
        server.host().stop_all().await?;
    }
    server.0.stopping.cancel();
    Ok(Json(server.info().await))
}

/// Opens a TCP port, which comes back after a restart.
#[utoipa::path(post, path = "/v1/daemon/listen", request_body = Option<ListenRequest>, responses((status = 200, body = Listening)))]
pub(super) async fn listen(
    State(server): State<Server>,
    Body(request): Body<ListenRequest>,
) -> Reply<Listening> {
    Ok(Json(Listening::new(server.open_port(request.address.as_deref()).await?.to_string())))
}

/// Writes a consistent copy of the store to a new file.
#[utoipa::path(post, path = "/v1/backup", request_body = BackupRequest, responses((status = 200, body = BackupRequest)))]
pub(super) async fn backup(
    State(server): State<Server>,
    Body(request): Body<BackupRequest>,
) -> Reply<BackupRequest> {
    let path = Path::new(&request.path);
    if !path.is_absolute() {
        return Err(ApiError::invalid("the backup's path must be absolute"));
    }
    server.app().platform().backup(path).await?;
    Ok(Json(request))
}

/// This document.
#[utoipa::path(get, path = "/v1/openapi.json", responses((status = 200, body = Object)))]
pub(super) async fn get_openapi() -> Json<OpenApi> {
    Json(super::document())
}

/// Figures in the text format of Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "text/plain")))]
pub(super) async fn get_metrics(
    State(server): State<Server>,
) -> Result<impl IntoResponse, ApiError> {
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], metrics::render(&server).await?))
}

/// Says `ok` if the store can be read, and is neither full nor known to be damaged. It needs no token.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String, content_type = "text/plain")))]
pub(super) async fn health(State(server): State<Server>) -> Result<&'static str, ApiError> {
    let read = server.host().read(|store| store.head()).await;
    let fault = server.host().store_fault().await.filter(StoreFault::stops_writes);
    let Some(error) = read.err().or(fault.map(|fault| fault.to_error())) else { return Ok("ok\n") };
    tracing::warn!(%error, "the health check failed");
    Err(error.code.because("the store cannot be used; run `downbeat doctor`").into())
}
