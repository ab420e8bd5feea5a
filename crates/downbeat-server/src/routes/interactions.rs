//! Questions and their answers.

use axum::Json;
use axum::extract::State;
use downbeat_domain::{Interaction, InteractionId, Scope};

use crate::Server;
use crate::error::Reply;
use crate::extract::{Body, InWorkspace, Last, Named, Params};
use downbeat_api::{AnswerRequest, PendingQuery};

/// The questions that wait for an answer, oldest first.
#[utoipa::path(get, path = "/v1/interactions", params(PendingQuery), responses((status = 200, body = Vec<Interaction>)))]
pub(super) async fn list_pending(
    State(server): State<Server>,
    workspace: InWorkspace,
    Params(query): Params<PendingQuery>,
) -> Reply<Vec<Interaction>> {
    let workspace = workspace.or_default();
    let read = server.host().read(move |store| match query.session {
        Some(name) => store.pending_within(&store.resolve(&workspace, &name)?),
        None => store.pending_interactions(&Scope::Workspace(workspace)),
    });
    Ok(Json(read.await?))
}

/// A session's questions, open or not, with who decided each: the latest 10,000, oldest first.
#[utoipa::path(get, path = "/v1/sessions/{session}/interactions", responses((status = 200, body = Vec<Interaction>)))]
pub(super) async fn list_session_interactions(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<Vec<Interaction>> {
    Ok(Json(server.host().read(move |store| store.interactions_of(&session.key())).await?))
}

/// One question.
#[utoipa::path(get, path = "/v1/interactions/{id}", responses((status = 200, body = Interaction)))]
pub(super) async fn get_interaction(
    State(server): State<Server>,
    Last(id): Last<InteractionId>,
) -> Reply<Interaction> {
    Ok(Json(server.host().read(move |store| store.interaction(&id)).await?))
}

/// Answers a question, or fills in a form. The same answer again succeeds; one that lost to another is 409.
#[utoipa::path(
    post, path = "/v1/interactions/{id}/answer", request_body = AnswerRequest,
    responses((status = 200, body = Interaction))
)]
pub(super) async fn answer(
    State(server): State<Server>,
    Last(id): Last<InteractionId>,
    Body(request): Body<AnswerRequest>,
) -> Reply<Interaction> {
    let lookup = id.clone();
    let asked = server.host().read(move |store| store.interaction(&lookup)).await?.asked;
    let answer = request.into_answer(&asked)?;
    Ok(Json(server.app().answer(&id, answer).await?))
}
