//! The daemon's end of the relay: whose call it is, and which tool it means.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use downbeat_domain::{CollaborationKind, SessionKey};
use serde_json::json;

use super::catalog::Request;
use super::children::Parent;
use super::{CALL_ROUTE, COLLECT_ROUTE, Call, Collected, Told, key};
use crate::Server;
use crate::error::{ApiError, Reply};
use crate::extract::Body;

pub(crate) fn router(server: &Server) -> Router {
    let routes = Router::new().route(CALL_ROUTE, post(call)).route(COLLECT_ROUTE, post(collect));
    routes.with_state(server.clone())
}

async fn call(State(server): State<Server>, Body(mut call): Body<Call>) -> Reply<Told> {
    let session = holder(&server, &call.key)?;
    // Models write `null` for an argument that they mean to leave out.
    call.arguments.retain(|_, value| !value.is_null());
    let request = serde_json::from_value(json!({"tool": call.tool, "arguments": call.arguments}));
    let request = request.map_err(|error| ApiError::invalid(error.to_string()))?;

    let app = &server.0;
    let session = app.host.read(move |store| store.session(&session)).await?;
    let parent = Parent { app, session, waited: Duration::from_millis(call.elapsed_ms) };
    let work = async {
        match request {
            Request::ListAgents(_) => parent.list_agents().await,
            Request::Delegate(task) => parent.start(CollaborationKind::Delegate, task).await,
            Request::Consult(task) => parent.start(CollaborationKind::Consult, task).await,
            Request::Wait(wait) => parent.wait(wait).await,
            Request::Read(read) => parent.read(read).await,
            Request::Cancel(cancel) => parent.cancel(cancel).await,
        }
    };
    Ok(Json(app.stopping.run_until_cancelled(work).await.ok_or_else(ApiError::stopping)??))
}

async fn collect(State(server): State<Server>, Body(collected): Body<Collected>) -> Reply<Told> {
    let parent = holder(&server, &collected.key)?;
    for child in collected.children {
        let child = SessionKey::new(&parent.workspace, &child);
        let lookup = child.clone();
        let made = server.0.host.read(move |store| store.rows().collaboration(&lookup)).await?;
        if made.is_some_and(|made| made.source == parent.id) {
            server.0.host.collect(&child).await?;
        }
    }
    Ok(Json(Told::default()))
}

fn holder(server: &Server, key: &str) -> Result<SessionKey, ApiError> {
    key::holder(&server.0.options.token, key).ok_or_else(|| {
        let message = "these tools are out of date; they work again once the session is closed";
        ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    })
}
