//! What agents offer: modes, models, options and slash commands.

use axum::Json;
use axum::extract::State;
use downbeat_api::OptionsRequest;
use downbeat_domain::OptionsView;

use crate::error::Reply;
use crate::extract::{Body, Named};
use crate::{Server, convert};

/// What a session's agent last offered, with the values that its next prompt would get.
#[utoipa::path(get, path = "/v1/sessions/{session}/options", responses((status = 200, body = OptionsView)))]
pub(super) async fn get_options(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<OptionsView> {
    Ok(Json(server.host().options(&session.key()).await?))
}

/// Starts an agent only to learn what it offers, and ends it again. Nothing is stored.
#[utoipa::path(post, path = "/v1/options", request_body = Option<OptionsRequest>, responses((status = 200, body = OptionsView)))]
pub(super) async fn ask_options(
    State(server): State<Server>,
    Body(body): Body<OptionsRequest>,
) -> Reply<OptionsView> {
    let agent = convert::agent(body.agent, body.agent_command)?;
    let caller = convert::caller(&body.caller);
    let cwd = body.cwd.or(body.caller.cwd);
    Ok(Json(server.app().options_of_agent(agent, cwd.as_deref(), body.model, &caller).await?))
}
