//! Listing, reading, closing and deleting sessions.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use downbeat_domain::{Page, Reader, Result, Session, SessionKey, SessionView, Worktree};

use crate::api::{OpenRequest, RemoveQuery, Removed, SessionQuery, SessionsQuery};
use crate::error::{ApiError, Reply};
use crate::extract::{Body, Named, Params, RequestKey, Space, page_size};
use crate::{Server, elsewhere};

/// Sessions, newest first. A `Link` header names the next page, if there is one.
#[utoipa::path(get, path = "/v1/sessions", params(SessionsQuery), responses((status = 200, body = Vec<SessionView>)))]
pub(super) async fn list_sessions(
    State(server): State<Server>,
    uri: Uri,
    space: Space,
    Params(query): Params<SessionsQuery>,
) -> Result<(HeaderMap, Json<Vec<SessionView>>), ApiError> {
    let size = page_size(query.limit);
    let page = Page::newest(size + 1).beyond(query.after);
    let (summaries, last) = server
        .0
        .host
        .read(move |store| {
            if query.active == Some(true) {
                let active = store.active_sessions(&space.or_default())?;
                return Ok((store.session_summaries(&active)?, None));
            }
            let mut sessions = store.rows().sessions(&space.or_default(), &page)?;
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
    State(Server(app)): State<Server>,
    space: Space,
    RequestKey(key): RequestKey,
    Body(request): Body<OpenRequest>,
) -> Reply<SessionView> {
    let key = app.open(space.or_default(), key, request).await?;
    Ok(Json(app.host.read(move |store| store.session_summary(&store.session(&key)?)).await?))
}

/// One session, with its turns.
#[utoipa::path(get, path = "/v1/sessions/{session}", params(SessionQuery), responses((status = 200, body = SessionView)))]
pub(super) async fn get_session(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<SessionQuery>,
) -> Reply<SessionView> {
    let key = session.key();
    let view = server.0.host.read(move |store| match query.turns {
        Some(false) => store.session_summary(&store.session(&key)?),
        Some(true) | None => store.session_view(&key),
    });
    Ok(Json(view.await?))
}

/// A session and every session below it, each before its children, without their turns.
#[utoipa::path(get, path = "/v1/sessions/{session}/tree", responses((status = 200, body = Vec<SessionView>)))]
pub(super) async fn get_tree(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<Vec<SessionView>> {
    let tree =
        server.0.host.read(move |store| store.session_summaries(&store.subtree(&session.key())?));
    Ok(Json(tree.await?))
}

/// Cancels a session's tree, drops its queue, and ends its agents. A later prompt reopens it.
#[utoipa::path(post, path = "/v1/sessions/{session}/close", responses((status = 200, body = SessionView)))]
pub(super) async fn close_session(
    State(server): State<Server>,
    Named(session): Named,
) -> Reply<SessionView> {
    let key = session.key();
    server.0.host.close(&key).await?;
    Ok(Json(server.0.host.read(move |store| store.session_summary(&store.session(&key)?)).await?))
}

/// Closes a session, and deletes its record, its worktree and those of the sessions below it.
#[utoipa::path(delete, path = "/v1/sessions/{session}", params(RemoveQuery), responses((status = 200, body = Removed)))]
pub(super) async fn remove_session(
    State(Server(app)): State<Server>,
    Named(session): Named,
    Params(query): Params<RemoveQuery>,
) -> Reply<Removed> {
    let (key, force) = (session.key(), query.force.unwrap_or(false));
    let survey = || {
        let key = key.clone();
        app.host.read(move |store| removal(store, &key))
    };
    if let Some(node) = app.node_with_files(&session).await?
        && !survey().await?.1.is_empty()
    {
        return Err(elsewhere::only_there(&node, "remove a worktree").into());
    }
    // Those of a lost node have gone with it.
    let is_here = app.other_node(&session.node).is_none();
    if is_here && !force {
        for worktree in &survey().await?.1 {
            app.worktrees.check_clean(worktree).await?;
        }
    }
    app.host.close(&key).await?;

    let (sessions, worktrees) = survey().await?;
    let kept = worktrees_of(&sessions).into_iter().filter(|it| !worktrees.contains(it));
    let kept_worktrees = kept.map(|worktree| worktree.path).collect();
    let mut kept_branches = Vec::new();
    for worktree in worktrees.into_iter().rev().filter(|_| is_here) {
        if app.worktrees.remove(&worktree, force).await? {
            kept_branches.push(worktree.branch);
        }
    }
    app.host.remove(&key).await?;
    if let Err(error) = app.platform.reclaim().await {
        tracing::warn!(%error, "a deleted session's space is not given back yet");
    }
    let mut removed = Removed::new(sessions.into_iter().map(|session| session.id).collect());
    removed.kept_branches = kept_branches;
    removed.kept_worktrees = kept_worktrees;
    Ok(Json(removed))
}

fn worktrees_of(sessions: &[Session]) -> Vec<Worktree> {
    let mut worktrees = Vec::new();
    for worktree in sessions.iter().filter_map(|session| session.worktree.clone()) {
        worktrees.extend((!worktrees.contains(&worktree)).then_some(worktree));
    }
    worktrees
}

/// The sessions that go with `key`, and those of their worktrees that no other session works in.
fn removal(store: Reader<'_>, key: &SessionKey) -> Result<(Vec<Session>, Vec<Worktree>)> {
    let going = store.subtree(key)?;
    let mut worktrees = worktrees_of(&going);
    let mut page = Page::newest(page_size(None));
    while !worktrees.is_empty() {
        let sessions = store.rows().sessions(&key.workspace, &page)?;
        for staying in sessions.iter().filter(|other| going.iter().all(|gone| gone.id != other.id))
        {
            worktrees
                .retain(|worktree| !std::path::Path::new(&staying.cwd).starts_with(&worktree.path));
        }
        let Some(last) = sessions.last() else { break };
        page = page.beyond(Some(last.id.clone()));
    }
    Ok((going, worktrees))
}
