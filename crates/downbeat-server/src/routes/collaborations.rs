//! Consulting, delegating, handing off and forking.

use axum::Json;
use axum::extract::State;
use downbeat_domain::{CollaborationRequest, PromptContent};

use crate::Server;
use crate::api::{CollaborateRequest, CollaborateResponse};
use crate::error::Reply;
use crate::extract::{Body, Named, RequestKey};
use crate::intake::{caller_from, chosen_agent};

/// Starts a child of the session's turn, or a new root from its history.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/collaborations", request_body = CollaborateRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same collaboration.")),
    responses((status = 200, body = CollaborateResponse))
)]
pub(super) async fn collaborate(
    State(Server(app)): State<Server>,
    Named(source): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<CollaborateRequest>,
) -> Reply<CollaborateResponse> {
    let mut request = CollaborationRequest::new(body.kind, source.key(), key);
    request.content = body.prompt.map(PromptContent::new);
    request.agent = chosen_agent(body.agent, body.agent_command)?;
    (request.name, request.policy, request.model) = (body.name, body.approve, body.model);
    request.through = body.turn;
    let (made, after) =
        app.collaborate(&source, request, body.worktree, &caller_from(&body.caller)).await?;

    let target = made.target_key();
    let session =
        app.host.read(move |store| store.session_summary(&store.session(&target)?)).await?;
    let turn = match made.target_turn_key() {
        Some(turn) => Some(app.accepted(turn, after).await?),
        None => None,
    };
    let mut response = CollaborateResponse::new(made.kind, made.status, session);
    response.turn = turn;
    Ok(Json(response))
}
