//! Consulting, delegating, handing off and forking.

use axum::Json;
use axum::extract::State;
use downbeat_domain::{CollaborationRequest, PromptContent};

use crate::error::Reply;
use crate::extract::{Body, Named, RequestKey};
use crate::{Server, convert};
use downbeat_api::{CollaborateRequest, CollaborateResponse};

/// Starts a child of the session's turn, or a new root from its history.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/collaborations", request_body = CollaborateRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same collaboration.")),
    responses((status = 200, body = CollaborateResponse))
)]
pub(super) async fn collaborate(
    State(server): State<Server>,
    Named(source): Named,
    RequestKey(key): RequestKey,
    Body(body): Body<CollaborateRequest>,
) -> Reply<CollaborateResponse> {
    let mut request = CollaborationRequest::new(body.kind, source.key(), key);
    request.content = body.prompt.map(PromptContent::new);
    request.agent = convert::agent(body.agent, body.agent_command)?;
    request.name = body.name;
    request.policy = body.approve;
    request.sandbox = body.sandbox;
    request.model = body.model;
    request.options = body.options;
    request.through = body.turn;
    let caller = convert::caller(&body.caller);
    let worktree = convert::worktree(body.worktree, body.from)?;
    let accepted = server.app().collaborate(request, worktree.as_ref(), &caller).await?;

    let made = accepted.collaboration;
    let target = made.target_key();
    let session =
        server.host().read(move |store| store.session_summary(&store.session(&target)?)).await?;
    let turn = match made.target_turn_key() {
        Some(turn) => {
            convert::set_timeout(server.host(), &turn, body.timeout_ms).await?;
            Some(convert::accepted(server.host(), turn, accepted.after).await?)
        }
        None => None,
    };
    let mut response = CollaborateResponse::new(made.kind, made.status, session);
    response.turn = turn;
    Ok(Json(response))
}
