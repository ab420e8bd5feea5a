//! Listing, reading, closing and deleting sessions.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use downbeat_domain::{Page, Result, SessionView};

use crate::error::{ApiError, Reply};
use crate::extract::{Body, InWorkspace, Named, Params, RequestKey, page_size};
use crate::{Server, convert};
use downbeat_api::{OpenRequest, RemoveQuery, Removed, SessionQuery, SessionsQuery};

/// Sessions, newest first. A `Link` header names the next page, if there is one.
#[utoipa::path(get, path = "/v1/sessions", params(SessionsQuery), responses((status = 200, body = Vec<SessionView>)))]
pub(super) async fn list_sessions(
    State(server): State<Server>,
    uri: Uri,
    workspace: InWorkspace,
    Params(query): Params<SessionsQuery>,
) -> Result<(HeaderMap, Json<Vec<SessionView>>), ApiError> {
    let size = page_size(query.limit);
    let page = Page::newest(size + 1).beyond(query.after);
    let (summaries, last) = server
        .host()
        .read(move |store| {
            if query.active == Some(true) {
                let active = store.active_sessions(&workspace.or_default())?;
                return Ok((store.session_summaries(&active)?, None));
            }
            let mut sessions = store.sessions(&workspace.or_default(), &page)?;
            let has_more = sessions.len() > size;
            sessions.truncate(size);
            let last = sessions.last().filter(|_| has_more).map(|last| last.id.clone());
            Ok((store.session_summaries(&sessions)?, last))
        })
        .await?;

    let mut headers = HeaderMap::new();
    if let Some(last) = last {
        let kept = uri
            .query()
            .unwrap_or("")
            .split('&')
            .filter(|pair| !pair.is_empty() && !pair.starts_with("after="));
        let kept: String = kept.map(|pair| format!("&{pair}")).collect();
        let after = percent_encoding::utf8_percent_encode(
            last.as_str(),
            percent_encoding::NON_ALPHANUMERIC,
        );
        let link =
            HeaderValue::try_from(format!("</v1/sessions?after={after}{kept}>; rel=\"next\""));
        headers.insert(header::LINK, link.map_err(|error| ApiError::invalid(error.to_string()))?);
    }
    Ok((headers, Json(summaries)))
}

/// Makes a session with no prompt and starts its agent, so that its modes are known.
#[utoipa::path(
    post, path = "/v1/sessions", request_body = Option<OpenRequest>,
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat returns the same session.")),
    responses((status = 200, body = SessionView))
)]
pub(super) async fn open_session(
    State(server): State<Server>,
    workspace: InWorkspace,
    RequestKey(key): RequestKey,
    Body(request): Body<OpenRequest>,
) -> Reply<SessionView> {
    let key =
        server.app().open(convert::open_session(workspace.or_default(), key, request)?).await?;
    Ok(Json(server.host().read(move |store| store.session_summary(&store.session(&key)?)).await?))
}

/// One session, with its turns.
#[utoipa::path(get, path = "/v1/sessions/{session}", params(SessionQuery), responses((status = 200, body = SessionView)))]
pub(super) async fn get_session(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<SessionQuery>,
) -> Reply<SessionView> {
    let key = session.key();
    let view = server.host().read(move |store| match query.turns {
        Some(false) => store.session_summary(&store.session(&key)?),
        Some(true) | None => store.session_view(&key),
    });
    let mut view = view.await?;
    server.app().show_present_branch(&mut view).await;
    Ok(Json(view))
}

/// A session and every session below it, each before its children, without their turns.
#[utoipa::path(get, path = "/v1/sessions/{session}/tree", responses((status = 200, body = Vec<SessionView>)))]
pub(super) async fn get_tree(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<Vec<SessionView>> {
    let tree =
        server.host().read(move |store| store.session_summaries(&store.subtree(&session.key())?));
    Ok(Json(tree.await?))
}

/// Cancels a session's tree, drops its queue, and ends its agents. A later prompt reopens it.
#[utoipa::path(post, path = "/v1/sessions/{session}/close", responses((status = 200, body = SessionView)))]
pub(super) async fn close_session(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<SessionView> {
    let key = session.key();
    server.host().close(&key).await?;
    Ok(Json(server.host().read(move |store| store.session_summary(&store.session(&key)?)).await?))
}

/// Closes a session, and deletes its record, its worktree and those of the sessions below it.
#[utoipa::path(delete, path = "/v1/sessions/{session}", params(RemoveQuery), responses((status = 200, body = Removed)))]
pub(super) async fn remove_session(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<RemoveQuery>,
) -> Reply<Removed> {
    let removed = server.app().remove(&session.key(), query.force.unwrap_or(false)).await?;
    let mut response = Removed::new(removed.sessions);
    response.kept_branches = removed.kept_branches;
    response.kept_worktrees = removed.kept_worktrees;
    Ok(Json(response))
}
