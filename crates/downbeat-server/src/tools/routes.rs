//! The daemon's end of the relay: whose call it is, and which tool it means.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Json, Router};
use downbeat_domain::{CollaborationKind, SessionKey};
use serde_json::json;

use super::catalog::{Request, Task, USUAL_WAIT, time_limit};
use super::{CALL_ROUTE, COLLECT_ROUTE, Call, CallReply, Collected, key};
use crate::Server;
use crate::error::{ApiError, Reply};
use crate::extract::Body;

/// Who calls on a socket, which tells the kind of key that it takes.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    Unconfined,
    Sandbox,
}

pub(crate) fn router(server: &Server, caller: Caller) -> Router {
    let routes = Router::new().route(CALL_ROUTE, post(call)).route(COLLECT_ROUTE, post(collect));
    routes.layer(Extension(caller)).with_state(server.clone())
}

async fn call(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Body(mut call): Body<Call>,
) -> Reply<CallReply> {
    let session = holder(&server, caller, &call.key)?;
    // Models write `null` for an argument that they mean to leave out.
    call.arguments.retain(|_, value| !value.is_null());
    let request = serde_json::from_value(json!({"tool": call.tool, "arguments": call.arguments}));
    let request = request.map_err(|error| ApiError::invalid(error.to_string()))?;

    let tools = server.app().child_tools(&session, Duration::from_millis(call.elapsed_ms)).await?;
    let start = async |kind, task: Task| {
        let limit = task.time_limit();
        tools.start(kind, &task.into(), limit).await
    };
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let work = async {
        match request {
            Request::ListAgents(_) => tools.list_agents().await,
            Request::Delegate(task) => start(CollaborationKind::Delegate, task).await,
            Request::Consult(task) => start(CollaborationKind::Consult, task).await,
            Request::Wait(wait) => {
                tools.wait(given(wait.child), time_limit(wait.timeout_seconds)).await
            }
            Request::Land(land) => {
                tools.land(land.child, given(land.message), time_limit(land.timeout_seconds)).await
            }
            Request::Read(read) => tools.read(given(read.child)).await,
            Request::Cancel(cancel) => tools.cancel(cancel.child, USUAL_WAIT).await,
        }
    };
    let reply =
        server.0.stopping.run_until_cancelled(work).await.ok_or_else(ApiError::stopping)??;
    Ok(Json(CallReply { text: reply.text, results_of: reply.results_of }))
}

async fn collect(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Body(collected): Body<Collected>,
) -> Reply<CallReply> {
    let parent = holder(&server, caller, &collected.key)?;
    server.app().collect_results(&parent, &collected.children).await?;
    Ok(Json(CallReply::default()))
}

fn holder(server: &Server, caller: Caller, key: &str) -> Result<SessionKey, ApiError> {
    let token = &server.0.options.token;
    let holder = match caller {
        Caller::Unconfined => key::holder(token, key),
        Caller::Sandbox => key::holder(&key::sandbox_token(token), key),
    };
    holder.ok_or_else(|| {
        let message = "these tools are out of date; they work again once the session is closed";
        ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    })
}
