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
use downbeat_ports::adapter::json;
use tokio_postgres::Row;

use super::codec::{Decoded, parsed};
use super::read::of_message;
use super::{State, Transaction, number, sql};
use crate::connection::{Call, column, only};
use crate::fault::Fault;

/// The most chunks of a message that one round trip fetches.
const CHUNKS: usize = 4096;

impl State<'_> {
    /// Gives the waiting events their cursors, and sends `then` in the same round trip.
    pub(super) fn log(&mut self, then: impl Iterator<Item = Call>) -> Result<Vec<Row>, Fault> {
        let events = std::mem::take(&mut self.unlogged);
        let append = (!events.is_empty()).then(|| append(&events)).transpose();
        let append = append.inspect_err(|error| self.fault = Some(error.clone().into()))?;
        let mut replies = self.send(append.into_iter().chain(then))?;
        if let (Some(reply), false) = (replies.first(), events.is_empty()) {
            let before: i64 = column(only(reply)?, 0)?;
            for (cursor, mut event) in (before.unsigned_abs() + 1..).zip(events) {
                event.cursor = Cursor(cursor);
                self.logged.push(event);
            }
        }
        Ok(replies.pop().unwrap_or_default())
    }
}

impl Transaction<'_> {
    /// Runs a query of the log. No rule needs one after it has appended, which is as well: the
    /// head is locked from then on.
    pub(super) fn query_log(&self, call: Call) -> Result<Vec<Row>> {
        Ok(self.0.borrow_mut().log([call].into_iter())?)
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
        let (mut text, mut after) = (String::new(), Cursor::default());
        while text.len() <= enough {
            let rows =
                self.query(page(Call::new(sql::CHUNKS, of_message(session, id)), after, CHUNKS))?;
            let events = rows.iter().map(decode_event).collect::<Result<Vec<_>>>()?;
            text.extend(events.iter().filter_map(|it| it.body.chunk()).map(|it| it.text.as_str()));
            if let (Some(row), Some(event)) = (rows.last(), events.last())
                && (rows.len() == CHUNKS || column(row, IS_FULL)?)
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

/// The column that says whether a page has passed its size with this event.
const IS_FULL: usize = 7;

/// `call`, with the parameters that end each query for a page of events.
pub(super) fn page(call: Call, after: Cursor, limit: usize) -> Call {
    call.and(number(after.0)).and(number(limit)).and(number(limits::EVENT_PAGE_BYTES))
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

/// A reader must get something at every cursor, so whatever is damaged has a stand-in.
fn decode_event(row: &Row) -> Result<Event> {
    let cursor = Cursor(column::<i64>(row, 0)?.unsigned_abs());
    let body = || -> Decoded<_> { Ok(serde_json::from_str(row.try_get("body")?)?) };
    let body = body().unwrap_or_else(|cause| {
        tracing::warn!(%cursor, %cause, "an event is unreadable");
        EventBody::Unreadable
    });
    let session = SessionKey {
        workspace: parsed(row, "workspace")
            .unwrap_or_else(|_| WorkspaceId::labeled("lost", cursor)),
        id: parsed(row, "session").unwrap_or_else(|_| SessionId::labeled("lost", cursor)),
    };
    let root = parsed(row, "root").unwrap_or_else(|_| session.id.clone());
    let at = Timestamp::from_millis(column(row, 1)?);
    let mut event = Event::new(at, session, root, parsed(row, "turn").ok(), body);
    event.cursor = cursor;
    Ok(event)
}
