//! Sending a prompt again, and withdrawing one that starts a session.

use axum::Json;
use axum::extract::State;
use downbeat_api::{Accepted, AgainRequest, WithdrawRequest};
use downbeat_domain::SessionView;

use crate::error::Reply;
use crate::extract::{Body, InWorkspace, Last, Named, RequestKey};
use crate::{Server, convert};

/// Sends the prompt of a turn that has ended again, with its attachments and its settings.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/turns/{turn}/again", request_body = Option<AgainRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same turn.")),
    responses((status = 200, body = Accepted))
)]
pub(super) async fn send_again(
    State(server): State<Server>,
    Named(session): Named,
    Last(turn): Last<String>,
    RequestKey(key): RequestKey,
    Body(body): Body<AgainRequest>,
) -> Reply<Accepted> {
    let turn = server.host().read(move |store| store.resolve_turn(&session.key(), &turn)).await?;
    let caller = convert::caller(&body.caller);
    let accepted = server.app().send_again(&turn, key, body.allow_restart, caller).await?;
    Ok(Json(convert::accepted(server.host(), accepted.turn, accepted.after).await?))
}

/// Closes the new session of a prompt whose reply has not come. If none is stored so far, that is 404.
#[utoipa::path(
    post, path = "/v1/turns/withdraw", request_body = Option<WithdrawRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "The key that the prompt was sent with.")),
    responses((status = 200, body = SessionView))
)]
pub(super) async fn withdraw(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(body): Body<WithdrawRequest>,
) -> Reply<SessionView> {
    let key = server.app().withdraw(&workspace.or_default(), body.name.as_deref(), &key).await?;
    Ok(Json(server.host().read(move |store| store.session_summary(&store.session(&key)?)).await?))
}
