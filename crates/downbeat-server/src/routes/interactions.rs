//! Questions and their answers.

use axum::Json;
use axum::extract::State;
use downbeat_domain::{
    Disposition, ErrorCode, Interaction, InteractionId, InteractionStatus, Scope,
};

use crate::Server;
use crate::api::{AnswerRequest, PendingQuery};
use crate::error::Reply;
use crate::extract::{Body, Last, Named, Params, Space};

/// The questions that wait for an answer, oldest first.
#[utoipa::path(get, path = "/v1/interactions", params(PendingQuery), responses((status = 200, body = Vec<Interaction>)))]
pub(super) async fn list_pending(
    State(server): State<Server>,
    space: Space,
    Params(query): Params<PendingQuery>,
) -> Reply<Vec<Interaction>> {
    let workspace = space.or_default();
    let read = server.0.host.read(move |store| match query.session {
        Some(name) => store.pending_within(&store.resolve(&workspace, &name)?),
        None => store.rows().pending_interactions(&Scope::Workspace(workspace)),
    });
    Ok(Json(read.await?))
}

/// A session's questions, open or not, with who decided each: the latest 10,000, oldest first.
#[utoipa::path(get, path = "/v1/sessions/{session}/interactions", responses((status = 200, body = Vec<Interaction>)))]
pub(super) async fn list_session_interactions(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<Vec<Interaction>> {
    Ok(Json(server.0.host.read(move |store| store.interactions_of(&session.key())).await?))
}

/// One question.
#[utoipa::path(get, path = "/v1/interactions/{id}", responses((status = 200, body = Interaction)))]
pub(super) async fn get_interaction(
    State(server): State<Server>,
    Last(id): Last<InteractionId>,
) -> Reply<Interaction> {
    Ok(Json(server.0.host.read(move |store| store.interaction(&id)).await?))
}

/// Answers a question. The same answer again succeeds; one that lost to another is 409.
#[utoipa::path(
    post, path = "/v1/interactions/{id}/answer", request_body = AnswerRequest,
    responses((status = 200, body = Interaction))
)]
pub(super) async fn answer(
    State(Server(app)): State<Server>,
    Last(id): Last<InteractionId>,
    Body(request): Body<AnswerRequest>,
) -> Reply<Interaction> {
    let lookup = id.clone();
    let mut answer = app
        .host
        .read(move |store| store.interaction(&lookup))
        .await?
        .asked
        .choose(&request.choice)?;
    answer.follow_up = request.message;
    let answered = app.host.answer(&id, answer).await?;
    let interaction = answered.interaction;
    if answered.disposition == Disposition::Answered {
        return Ok(Json(interaction));
    }
    let has_message = interaction.answer.as_ref().is_some_and(|won| won.follow_up.is_some());
    let winner = interaction
        .answer
        .and_then(|won| won.option.or(won.action.map(|action| action.to_string())));
    let message = match (interaction.status, winner) {
        (InteractionStatus::Answered, Some(winner)) => {
            let message = if has_message { " and a message" } else { "" };
            format!("the question {id} was already answered with {winner:?}{message}")
        }
        (InteractionStatus::Answered, None) => {
            format!("the question {id} was already answered differently")
        }
        _ => format!("the agent no longer waits for an answer to the question {id}"),
    };
    Err(ErrorCode::Conflict.because(message).into())
}
