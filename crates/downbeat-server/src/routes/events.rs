//! The log as server-sent events.
//!
//! A batch is read only when the connection has room for it, so a client that stops reading holds
//! one batch and no transaction.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use downbeat_domain::{Cursor, Event, EventBody, Result, Scope, SessionKey};
use downbeat_host::Subscription;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::Server;
use crate::error::ApiError;
use crate::extract::{InWorkspace, Params};
use crate::metrics::OpenStream;
use downbeat_api::{EventsQuery, START_CURSOR};

/// Proxies close a connection that has been silent for about a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(25);
const PAGE_EVENTS: usize = 1024;

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// The log, as server-sent events: `id` is the cursor and `data` an `Event`.
///
/// With no `workspace` and no `session` it carries every workspace.
#[utoipa::path(
    get, path = "/v1/events",
    params(EventsQuery, ("Last-Event-ID" = Option<u64>, Header, description = "The cursor to resume after.")),
    responses((status = 200, content_type = "text/event-stream"))
)]
pub(super) async fn stream_events(
    State(server): State<Server>,
    workspace: InWorkspace,
    headers: HeaderMap,
    Params(query): Params<EventsQuery>,
) -> Result<Response, ApiError> {
    let mut turn_start = None;
    let scope = match query.session {
        Some(name) => {
            let session = workspace.session(&server, name).await?;
            if let Some(turn) = query.from_turn {
                let key = session.key();
                let start = server.host().read(move |store| {
                    store.cursor_before(&store.resolve_prompt(&key, turn.as_str())?)
                });
                turn_start = Some(start.await?);
            }
            let root = SessionKey::new(&session.workspace, session.root());
            if query.tree == Some(true) { Scope::Tree(root) } else { Scope::Session(session.key()) }
        }
        None if query.from_turn.is_some() => {
            return Err(ApiError::invalid("`from_turn` needs a `session`"));
        }
        None => workspace.id.map_or(Scope::Store, Scope::Workspace),
    };
    let head = server.host().read(|store| store.head()).await?;
    let after =
        last_event_id(&headers)?.or(query.after).map(Cursor).max(turn_start).unwrap_or(head);

    let feed = match query.follow {
        Some(false) => Feed::UpTo { scope, after, end: head },
        Some(true) | None => Feed::Live(server.host().subscribe(scope, after)),
    };
    let stopped = server.0.stopping.clone().cancelled_owned();
    let is_live = matches!(feed, Feed::Live(_));
    let state = (feed, OpenStream::new(&server), server);
    let frames = stream::try_unfold(state, async |(mut feed, open, server)| {
        Ok::<_, Fault>(feed.next(&server).await?.map(|frames| (frames, (feed, open, server))))
    });
    let frames = frames.map_ok(|pieces| stream::iter(pieces).map(Ok::<_, Fault>)).try_flatten();
    // A comment makes proxies and browsers pass the response on before the first event.
    let frames = stream::iter([Ok(Bytes::from_static(b":\n\n"))]).chain(frames);
    // A stream that is to end at the present must not look whole when it was cut short.
    let body = if is_live {
        Body::from_stream(frames.take_until(stopped))
    } else {
        Body::from_stream(frames)
    };
    let fixed = [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")];
    let own = [(START_CURSOR, after.to_string()), ("x-accel-buffering", "no".to_owned())];
    Ok((fixed, own, body).into_response())
}

enum Feed {
    Live(Subscription),
    UpTo { scope: Scope, after: Cursor, end: Cursor },
}

impl Feed {
    async fn next(&mut self, server: &Server) -> Result<Option<Vec<Bytes>>, Fault> {
        let events = match self {
            Self::Live(subscription) => {
                match tokio::time::timeout(KEEP_ALIVE, subscription.next()).await {
                    Ok(events) => events?,
                    Err(_) => return Ok(Some(vec![Bytes::from_static(b":\n\n")])),
                }
            }
            Self::UpTo { scope, after, end } => {
                let (scope, from) = (scope.clone(), *after);
                let mut page = server
                    .host()
                    .read(move |store| store.events(&scope, from, PAGE_EVENTS))
                    .await?;
                *after = page.cursor;
                page.events.retain(|event| event.cursor <= *end);
                page.events
            }
        };
        if events.is_empty() {
            return Ok(None);
        }
        Ok(Some(server.0.frames.encode(with_revisions(server, events).await?)?))
    }
}

/// `events`, with the versions of tool calls that the log does not keep.
async fn with_revisions(server: &Server, mut events: Vec<Event>) -> Result<Vec<Event>> {
    if !events.iter().any(|event| matches!(event.body, EventBody::ToolCallRevised { .. })) {
        return Ok(events);
    }
    server.host().read(move |store| store.fill_in_revisions(&mut events).map(|()| events)).await
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<u64>, ApiError> {
    let Some(value) = headers.get("last-event-id").filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let cursor = value.to_str().ok().and_then(|text| text.trim().parse().ok());
    cursor
        .map(Some)
        .ok_or_else(|| ApiError::invalid("Last-Event-ID must be the cursor of an event"))
}
