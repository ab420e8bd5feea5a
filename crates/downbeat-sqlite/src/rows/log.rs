//! The event log, which is also where the text of messages lives.

use downbeat_domain::{
    Chunk, Cursor, ErrorCode, Event, EventBody, ReadRows, Result, SessionId, SessionKey, Timestamp,
    WorkspaceId, limits,
};
use downbeat_ports::adapter::json;
use rusqlite::{Params, Row};

use super::codec::{Decoded, parsed, text};
use super::{SqlRows, go_on_if, sql};
use crate::error::OrStoreError;

/// What the names of workspaces are within.
const STORE: i64 = 0;

type ChunkEvent = fn(Chunk) -> EventBody;

/// The values of `events.chunk` are places in this list, so it may only grow at its end.
const CHUNK_KINDS: [(&str, ChunkEvent); 7] = [
    ("text", EventBody::Text),
    ("tool_output", EventBody::ToolOutput),
    ("thought", EventBody::Thought),
    ("prompt", EventBody::Prompt),
    ("plan_text", EventBody::PlanText),
    ("notice", EventBody::Notice),
    ("collaboration_result", EventBody::CollaborationResult),
];

impl SqlRows<'_> {
    pub(super) fn append_event(&mut self, mut event: Event) -> Result<()> {
        event.cursor = Cursor(self.head()?.0 + 1);
        let workspace = self.intern(STORE, event.workspace.as_str())?;
        let session = self.intern(workspace, event.session.as_str())?;
        let root = (event.root != event.session).then_some(&event.root);
        let root = root.map(|root| self.intern(workspace, root.as_str())).transpose()?;
        let turn = event.turn.as_ref().map(|id| self.intern(session, id.as_str())).transpose()?;

        let (cursor, at) = (position(event.cursor), event.at.millis());
        if let Some(chunk) = event.body.chunk() {
            let message = self.intern(session, chunk.message.as_str())?;
            let (kind, Chunk { late, text, .. }) = (chunk_kind(&event.body)?, chunk);
            let row = (cursor, at, workspace, session, root, turn, message, kind, late, text);
            self.execute(sql::APPEND_CHUNK, row)?;
        } else {
            let row = (cursor, at, workspace, session, root, turn, json(&event.body)?);
            self.execute(sql::APPEND_EVENT, row)?;
        }
        if event.body.ended_operation().is_some() {
            self.execute(sql::ENTER_OUTBOX, (cursor, workspace))?;
        }
        self.cache.get_mut().head = Some(event.cursor);
        self.appended.push(event);
        Ok(())
    }

    /// Deletes a session's events. Its own name stays, for the event that says it was removed.
    pub(super) fn delete_events(&mut self, key: &SessionKey) -> Result<()> {
        let Some(session) = self.session_number(key)? else { return Ok(()) };
        self.execute(sql::RAISE_CURSOR_FLOOR, [position(self.head()?)])?;
        self.execute(sql::DELETE_EVENTS, [session])?;
        self.execute(sql::DELETE_NAMES, [session]).map(drop)
    }

    /// Up to `limit` events, ending with the one that takes them past the size of a page.
    pub(super) fn event_page(
        &self,
        limit: usize,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<Event>> {
        self.read_events(limit, limits::EVENT_PAGE_BYTES, sql, params)
    }

    pub(super) fn read_events(
        &self,
        limit: usize,
        enough_bytes: usize,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<Event>> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        if limit > 0 {
            self.walk(sql, params, |row| {
                events.push(decode_event(row).or_store_error()?);
                bytes += row.get_ref(BODY).or_store_error()?.as_bytes().map_or(0, <[u8]>::len);
                Ok(go_on_if(events.len() < limit && bytes <= enough_bytes))
            })?;
        }
        Ok(events)
    }

    /// The number that stands for a workspace in the log, if any event has named it.
    pub(super) fn workspace_number(&self, workspace: &WorkspaceId) -> Result<Option<i64>> {
        self.number(Some(STORE), workspace.as_str())
    }

    pub(super) fn session_number(&self, key: &SessionKey) -> Result<Option<i64>> {
        self.number(self.workspace_number(&key.workspace)?, key.id.as_str())
    }

    pub(super) fn number(&self, within: Option<i64>, name: &str) -> Result<Option<i64>> {
        self.value(sql::NAME, (within, name))
    }

    fn intern(&mut self, within: i64, name: &str) -> Result<i64> {
        if let Some(number) = self.cache.get_mut().number(within, name) {
            return Ok(number);
        }
        let number = match self.number(Some(within), name)? {
            Some(number) => number,
            None => {
                self.execute(sql::ADD_NAME, (within, name))?;
                self.connection.last_insert_rowid()
            }
        };
        self.cache.get_mut().keep_number(within, name, number);
        Ok(number)
    }
}

/// A cursor as SQLite's integer. One too large for that is past every event.
pub(super) fn position(cursor: Cursor) -> i64 {
    cursor.0.try_into().unwrap_or(i64::MAX)
}

fn chunk_kind(body: &EventBody) -> Result<u8> {
    let name = body.name();
    let kind =
        (0..).zip(CHUNK_KINDS).find_map(|(kind, (known, _))| (known == name).then_some(kind));
    kind.ok_or_else(|| ErrorCode::InvalidArgument.because(format!("cannot store a {name} chunk")))
}

// The columns that the queries for events select.
const CURSOR: usize = 0;
const AT: usize = 1;
const WORKSPACE: usize = 2;
const SESSION: usize = 3;
const ROOT: usize = 4;
const TURN: usize = 5;
const MESSAGE: usize = 6;
const CHUNK: usize = 7;
const LATE: usize = 8;
const BODY: usize = 9;

/// A reader must get something at every cursor, so whatever is damaged has a stand-in.
fn decode_event(row: &Row<'_>) -> rusqlite::Result<Event> {
    let cursor = Cursor(row.get::<_, i64>(CURSOR)?.unsigned_abs());
    let body = decode_body(row).unwrap_or_else(|cause| {
        tracing::warn!(%cursor, %cause, "an event is unreadable");
        EventBody::Unreadable
    });
    let session = SessionKey {
        workspace: parsed(row, WORKSPACE).unwrap_or_else(|_| WorkspaceId::labeled("lost", cursor)),
        id: parsed(row, SESSION).unwrap_or_else(|_| SessionId::labeled("lost", cursor)),
    };
    let name = |column| row.get_ref(column).ok()?.as_str_or_null().ok()?;
    let root = name(ROOT).and_then(|id| id.parse().ok()).unwrap_or_else(|| session.id.clone());
    let turn = name(TURN).and_then(|id| id.parse().ok());
    let mut event = Event::new(Timestamp::from_millis(row.get(AT)?), session, root, turn, body);
    event.cursor = cursor;
    Ok(event)
}

fn decode_body(row: &Row<'_>) -> Decoded<EventBody> {
    let body = text(row, BODY)?;
    let Some(kind) = row.get::<_, Option<u8>>(CHUNK)? else {
        return Ok(serde_json::from_str(body)?);
    };
    let (_, event) = CHUNK_KINDS.get(usize::from(kind)).ok_or("an unknown kind of chunk")?;
    Ok(event(Chunk::new(parsed(row, MESSAGE)?, body.to_owned(), row.get(LATE)?)))
}
