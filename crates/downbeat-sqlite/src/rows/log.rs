//! The event log, which is also where the text of messages lives.

use downbeat_domain::{
    Chunk, Cursor, ErrorCode, Event, EventBody, ReadRows, Result, SessionId, SessionKey, Timestamp,
    WorkspaceId, limits,
};
use downbeat_ports::adapter::codec::{Columns, DecodeError};
use downbeat_ports::adapter::{DumpRow, damaged, json};
use rusqlite::{Params, Row};

use super::columns::SqliteRow;
use super::{SqlRows, continue_if, sql};
use crate::error::OrStoreError;

/// The parent under which the names of workspaces are interned.
const NO_PARENT: i64 = 0;

type ChunkEvent = fn(Chunk) -> EventBody;

/// The values of `events.chunk` are indexes into this list, so it may only grow at its end.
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
        let workspace = self.intern(NO_PARENT, event.workspace.as_str())?;
        let session = self.intern(workspace, event.session.as_str())?;
        let root = (event.root != event.session).then_some(&event.root);
        let root = root.map(|root| self.intern(workspace, root.as_str())).transpose()?;
        let turn = event.turn.as_ref().map(|id| self.intern(session, id.as_str())).transpose()?;

        let cursor = cursor_to_sql(event.cursor);
        let at = event.at.millis();
        let bytes = if let Some(chunk) = event.body.chunk() {
            let message = self.intern(session, chunk.message.as_str())?;
            let kind = chunk_kind(&event.body)?;
            let Chunk { late, text, .. } = chunk;
            let row = (cursor, at, workspace, session, root, turn, message, kind, late, text);
            self.execute(sql::APPEND_CHUNK, row)?;
            text.len()
        } else {
            let body = json(&event.body)?;
            self.execute(sql::APPEND_EVENT, (cursor, at, workspace, session, root, turn, &body))?;
            body.len()
        };
        if event.body.ended_operation().is_some() {
            self.execute(sql::ADD_TO_OUTBOX, (cursor, workspace))?;
        }
        self.cache.get_mut().head = Some(event.cursor);
        self.appended.push((event, bytes));
        Ok(())
    }

    /// Deletes a session's events. Its own name stays, for the event that says it was removed.
    pub(super) fn delete_events(&mut self, key: &SessionKey) -> Result<()> {
        let Some(session) = self.interned_session(key)? else { return Ok(()) };
        self.execute(sql::RAISE_CURSOR_FLOOR, [cursor_to_sql(self.head()?)])?;
        self.execute(sql::DELETE_EVENTS, [session])?;
        self.execute(sql::DELETE_NAMES, [session]).map(drop)
    }

    /// Calls `visit` for each event, with its ids spelled out and its whole body as JSON.
    pub(crate) fn dump_log(&self, visit: &mut dyn FnMut(DumpRow) -> Result<()>) -> Result<()> {
        self.for_each_row(sql::EVENTS_IN_STORE, [0], |row| {
            let event = decode_event(row).or_store_error()?;
            let body = match &event.body {
                EventBody::Unreadable => {
                    return Err(damaged(format!("the event {} is unreadable", event.cursor)));
                }
                body if body.chunk().is_some() => json(body)?,
                _ => row.get(BODY).or_store_error()?,
            };
            let columns: [(&str, serde_json::Value); 8] = [
                ("cursor", event.cursor.0.into()),
                ("at", event.at.millis().into()),
                ("workspace", event.workspace.as_str().into()),
                ("root", event.root.as_str().into()),
                ("session", event.session.as_str().into()),
                ("turn", event.turn.as_ref().map(|turn| turn.as_str()).into()),
                ("message", event.body.chunk().map(|chunk| chunk.message.as_str()).into()),
                ("body", body.into()),
            ];
            visit(columns.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())?;
            Ok(continue_if(true))
        })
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
        max_bytes: usize,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        let mut bytes = 0;
        if limit > 0 {
            self.for_each_row(sql, params, |row| {
                events.push(decode_event(row).or_store_error()?);
                bytes += row.get_ref(BODY).or_store_error()?.as_bytes().map_or(0, <[u8]>::len);
                Ok(continue_if(events.len() < limit && bytes <= max_bytes))
            })?;
        }
        Ok(events)
    }

    /// The interned id of a workspace, if any event has named it.
    pub(super) fn interned_workspace(&self, workspace: &WorkspaceId) -> Result<Option<i64>> {
        self.interned_id(Some(NO_PARENT), workspace.as_str())
    }

    pub(super) fn interned_session(&self, key: &SessionKey) -> Result<Option<i64>> {
        self.interned_id(self.interned_workspace(&key.workspace)?, key.id.as_str())
    }

    pub(super) fn interned_id(&self, parent: Option<i64>, name: &str) -> Result<Option<i64>> {
        let Some(parent) = parent else { return Ok(None) };
        if let Some(id) = self.cache.borrow_mut().interned_id(parent, name) {
            return Ok(Some(id));
        }
        let id = self.value(sql::NAME, (parent, name))?;
        Ok(id.inspect(|id| self.cache.borrow_mut().insert_interned_id(parent, name, *id)))
    }

    /// The small integer that stands for `name` in the log. It is assigned on first use.
    fn intern(&mut self, parent: i64, name: &str) -> Result<i64> {
        if let Some(id) = self.interned_id(Some(parent), name)? {
            return Ok(id);
        }
        self.execute(sql::ADD_NAME, (parent, name))?;
        let id = self.connection.last_insert_rowid();
        self.cache.get_mut().insert_interned_id(parent, name, id);
        Ok(id)
    }
}

/// A cursor as SQLite's integer. One too large for that is past every event.
pub(super) fn cursor_to_sql(cursor: Cursor) -> i64 {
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

/// Decodes an event, with a placeholder for each damaged part: no cursor may be left out.
fn decode_event(row: &Row<'_>) -> rusqlite::Result<Event> {
    let cursor = Cursor(row.get::<_, i64>(CURSOR)?.unsigned_abs());
    let body = decode_body(row).unwrap_or_else(|cause| {
        tracing::warn!(%cursor, %cause, "an event is unreadable");
        EventBody::Unreadable
    });
    let columns = SqliteRow(row);
    let session = SessionKey {
        workspace: columns
            .parse(WORKSPACE)
            .unwrap_or_else(|_| WorkspaceId::labeled("lost", cursor)),
        id: columns.parse(SESSION).unwrap_or_else(|_| SessionId::labeled("lost", cursor)),
    };
    let name = |column| columns.optional_text(column).ok()?;
    let root = name(ROOT).and_then(|id| id.parse().ok()).unwrap_or_else(|| session.id.clone());
    let turn = name(TURN).and_then(|id| id.parse().ok());
    let mut event = Event::new(Timestamp::from_millis(row.get(AT)?), session, root, turn, body);
    event.cursor = cursor;
    Ok(event)
}

fn decode_body(row: &Row<'_>) -> Result<EventBody, DecodeError> {
    let columns = SqliteRow(row);
    let body = columns.text(BODY)?;
    let Some(kind) = row.get::<_, Option<u8>>(CHUNK)? else {
        return Ok(serde_json::from_str(body)?);
    };
    let (_, event) = CHUNK_KINDS.get(usize::from(kind)).ok_or("an unknown kind of chunk")?;
    Ok(event(Chunk::new(columns.parse(MESSAGE)?, body.to_owned(), row.get(LATE)?)))
}
