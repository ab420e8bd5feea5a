//! The event log, which is also where the text of messages lives.
//!
//! # Invariant: a reader that has seen a cursor never later finds a new event at or below it
//!
//! Taking cursors locks the head of the log until the commit. So events wait in memory, and take
//! theirs in the round trip that commits.

use downbeat_domain::{
    Chunk, Cursor, Event, EventBody, MessageId, Result, SessionId, SessionKey, Timestamp,
    WorkspaceId, limits,
};
use downbeat_ports::adapter::codec::{Columns, DecodeError};
use downbeat_ports::adapter::json;
use tokio_postgres::Row;

use super::columns::PostgresRow;
use super::read::message_columns;
use super::{State, Transaction, bigint, sql};
use crate::connection::{Call, column, single_row};
use crate::error::DatabaseError;

/// The most chunks of a message that one round trip fetches.
const CHUNKS_PER_PAGE: usize = 4096;

impl State<'_> {
    /// Gives the waiting events their cursors, and sends `then` in the same round trip.
    pub(super) fn flush_events(
        &mut self,
        then: impl Iterator<Item = Call>,
    ) -> Result<Vec<Row>, DatabaseError> {
        let events = std::mem::take(&mut self.unlogged);
        let append = (!events.is_empty()).then(|| append(&events)).transpose();
        let append = append.inspect_err(|error| self.failure = Some(error.clone().into()))?;
        let mut replies = self.send(append.into_iter().chain(then))?;
        if let (Some(reply), false) = (replies.first(), events.is_empty()) {
            let before: i64 = column(single_row(reply)?, 0)?;
            for (cursor, mut event) in (before.unsigned_abs() + 1..).zip(events) {
                event.cursor = Cursor(cursor);
                self.logged.push(event);
            }
        }
        Ok(replies.pop().unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Runs a query of the log, after appending the buffered events.
    ///
    /// Appending locks the head of the log until the commit, so no rule queries it after an event.
    pub(super) fn query_log(&self, call: Call) -> Result<Vec<Row>> {
        Ok(self.0.borrow_mut().flush_events([call].into_iter())?)
    }

    pub(super) fn read_events(&self, call: Call) -> Result<Vec<Event>> {
        self.query_log(call)?.iter().map(decode_event).collect()
    }

    pub(super) fn join_chunks(
        &self,
        session: &SessionKey,
        id: &MessageId,
        enough: usize,
    ) -> Result<String> {
        let mut text = String::new();
        let mut after = Cursor::default();
        while text.len() <= enough {
            let rows = self.query(with_page_params(
                Call::new(sql::CHUNKS, message_columns(session, id)),
                after,
                CHUNKS_PER_PAGE,
            ))?;
            let events = rows.iter().map(decode_event).collect::<Result<Vec<_>>>()?;
            text.extend(events.iter().filter_map(|it| it.body.chunk()).map(|it| it.text.as_str()));
            if let (Some(row), Some(event)) = (rows.last(), events.last())
                && (rows.len() == CHUNKS_PER_PAGE || column(row, IS_FULL)?)
            {
                after = event.cursor;
                continue;
            }
            let state = self.0.borrow();
            let own = state.unlogged.iter().filter(|event| &event.session_key() == session);
            let chunks = own.filter_map(|event| event.body.chunk()).filter(|it| &it.message == id);
            text.extend(chunks.map(|Chunk { text, .. }| text.as_str()));
            break;
        }
        Ok(text)
    }
}

// The columns that the queries for events select.
const CURSOR: usize = 0;
const AT: usize = 1;
const WORKSPACE: usize = 2;
const ROOT: usize = 3;
const SESSION: usize = 4;
const TURN: usize = 5;
const BODY: usize = 6;
/// Whether the page has passed its size with this event.
const IS_FULL: usize = 7;

/// `call`, with the parameters that end each query for a page of events.
pub(super) fn with_page_params(call: Call, after: Cursor, limit: usize) -> Call {
    call.and(bigint(after.0)).and(bigint(limit)).and(bigint(limits::EVENT_PAGE_BYTES))
}

fn append(events: &[Event]) -> Result<Call> {
    fn each<T>(events: &[Event], value: impl Fn(&Event) -> T) -> Vec<T> {
        events.iter().map(value).collect()
    }
    Ok(Call::new(sql::APPEND, [])
        .and(each(events, |event| event.at.millis()))
        .and(each(events, |event| event.workspace.to_string()))
        .and(each(events, |event| event.root.to_string()))
        .and(each(events, |event| event.session.to_string()))
        .and(each(events, |event| event.turn.as_ref().map(ToString::to_string)))
        .and(each(events, |event| event.body.chunk().map(|chunk| chunk.message.to_string())))
        .and(events.iter().map(|event| json(&event.body)).collect::<Result<Vec<_>>>()?)
        .and(each(events, |event| event.body.ended_operation().is_some())))
}

/// Decodes an event, with a placeholder for each damaged part: no cursor may be left out.
fn decode_event(row: &Row) -> Result<Event> {
    let columns = PostgresRow(row);
    let cursor = Cursor(column::<i64>(row, CURSOR)?.unsigned_abs());
    let body = || -> Result<_, DecodeError> { Ok(serde_json::from_str(columns.text(BODY)?)?) };
    let body = body().unwrap_or_else(|cause| {
        tracing::warn!(%cursor, %cause, "an event is unreadable");
        EventBody::Unreadable
    });
    let session = SessionKey {
        workspace: columns
            .parse(WORKSPACE)
            .unwrap_or_else(|_| WorkspaceId::labeled("lost", cursor)),
        id: columns.parse(SESSION).unwrap_or_else(|_| SessionId::labeled("lost", cursor)),
    };
    let root = columns.parse(ROOT).unwrap_or_else(|_| session.id.clone());
    let at = Timestamp::from_millis(column(row, AT)?);
    let mut event = Event::new(at, session, root, columns.parse(TURN).ok(), body);
    event.cursor = cursor;
    Ok(event)
}
