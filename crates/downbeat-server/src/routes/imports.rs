//! Adopting conversations that began in an agent's own program.

use axum::Json;
use axum::extract::State;
use downbeat_api::{ConversationSource, ImportRequest};
use downbeat_app::ImportSession;
use downbeat_domain::{AgentConversation, ClientRequestId, Result, SessionView};

use crate::error::Reply;
use crate::extract::{Body, InWorkspace, RequestKey};
use crate::{Server, convert};

/// The conversations that an agent keeps for a folder, newest first.
///
/// This changes nothing. It is a `POST` because its body may hold the caller's environment.
#[utoipa::path(
    post, path = "/v1/imports/list", request_body = Option<ConversationSource>,
    responses((status = 200, body = Vec<AgentConversation>))
)]
pub(super) async fn list_conversations(
    State(server): State<Server>,
    workspace: InWorkspace,
    Body(source): Body<ConversationSource>,
) -> Reply<Vec<AgentConversation>> {
    let request = import_session(workspace, downbeat_host::new_request_id(), source)?;
    Ok(Json(server.app().conversations(&request).await?))
}

/// Adopts a conversation with its history. If a session has it already, that one is returned.
#[utoipa::path(
    post, path = "/v1/imports", request_body = ImportRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same session.")),
    responses((status = 200, body = SessionView))
)]
pub(super) async fn import(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(body): Body<ImportRequest>,
) -> Reply<SessionView> {
    let mut request = import_session(workspace, key, body.source)?;
    request.name = body.name.map(|name| name.to_string());
    let key = server.app().import(&request, &body.id).await?;
    Ok(Json(server.host().read(move |store| store.session_view(&key)).await?))
}

fn import_session(
    workspace: InWorkspace,
    id: ClientRequestId,
    source: ConversationSource,
) -> Result<ImportSession> {
    let mut request = ImportSession::new(id);
    request.workspace = workspace.or_default();
    request.agent = convert::agent(source.agent, source.agent_command)?;
    request.caller = convert::caller(&source.caller);
    request.cwd = source.cwd.or(source.caller.cwd);
    Ok(request)
}
