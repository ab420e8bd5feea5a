//! Reading and searching what was said.

use axum::Json;
use axum::extract::State;
use downbeat_domain::{MessagePage, Page, SearchHit};

use crate::Server;
use crate::error::Reply;
use crate::extract::{InWorkspace, Named, Params, page_size};
use downbeat_api::{MessagesQuery, SearchQuery};

/// A page of a session's messages, with their text.
#[utoipa::path(get, path = "/v1/sessions/{session}/messages", params(MessagesQuery), responses((status = 200, body = MessagePage)))]
pub(super) async fn list_messages(
    State(server): State<Server>,
    Named(session): Named,
    Params(query): Params<MessagesQuery>,
) -> Reply<MessagePage> {
    let newest_first = query.newest_first.unwrap_or(false);
    let page = Page { beyond: query.after, newest_first, limit: page_size(query.limit) };
    let read = server.host().read(move |store| {
        let key = session.key();
        let turn = query.turn.map(|turn| store.resolve_prompt(&key, turn.as_str())).transpose()?;
        store.transcript(&key, turn.as_ref().map(|turn| &turn.id), &page)
    });
    Ok(Json(read.await?))
}

/// The closed messages in which each word of the query starts a word or a part of one, newest first.
#[utoipa::path(get, path = "/v1/search", params(SearchQuery), responses((status = 200, body = Vec<SearchHit>)))]
pub(super) async fn search(
    State(server): State<Server>,
    workspace: InWorkspace,
    Params(query): Params<SearchQuery>,
) -> Reply<Vec<SearchHit>> {
    let read = server
        .host()
        .read(move |store| store.search(&workspace.or_default(), &query.q, page_size(query.limit)));
    Ok(Json(read.await?))
}
