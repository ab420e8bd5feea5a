//! The event stream, reconnected from its cursor whenever it breaks.

use std::time::{Duration, Instant};

use downbeat_domain::Event;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use sse_stream::{Sse, SseByteStream};

use super::{Client, Error, Result};
use crate::{EventsQuery, START_CURSOR};

const BATCH_EVENTS: usize = 1024;
/// A connection that lasted this long resets the count of disconnects.
const STABLE_AFTER: Duration = Duration::from_secs(5);

/// One entry of the log.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LogEntry {
    /// The event.
    pub event: Event,
    /// The event as the daemon wrote it, with any field that this version does not know.
    pub json: String,
}

impl Client {
    /// The events that `query` asks for, in batches: each once and in order, across restarts.
    pub fn events(&self, query: EventsQuery) -> impl Stream<Item = Result<Vec<LogEntry>>> + use<> {
        let events = EventStream { client: self.clone(), query, connection: None, disconnects: 0 };
        stream::try_unfold(events, |mut events| async move {
            Ok(events.next().await?.map(|batch| (batch, events)))
        })
    }
}

struct EventStream {
    client: Client,
    /// Its `after` moves on with each event that is handed out.
    query: EventsQuery,
    connection: Option<Connection>,
    disconnects: u32,
}

struct Connection {
    frames: BoxStream<'static, Vec<Result<Sse, sse_stream::Error>>>,
    opened: Instant,
    broken_by: Option<sse_stream::Error>,
}

impl EventStream {
    async fn next(&mut self) -> Result<Option<Vec<LogEntry>>> {
        loop {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            if let Some(batch) = connection.next().await? {
                self.connection = Some(connection);
                let Some(last) = batch.last() else { continue };
                self.query.after = Some(last.event.cursor.0);
                self.disconnects = 0;
                return Ok(Some(batch));
            }
            let cause = match connection.broken_by {
                Some(error) => error.into(),
                None if self.query.follow == Some(false) => return Ok(None),
                None => "the event stream ended".into(),
            };
            self.disconnects =
                if connection.opened.elapsed() > STABLE_AFTER { 1 } else { self.disconnects + 1 };
            self.client.reconnect(self.disconnects, cause).await?;
        }
    }

    async fn connect(&mut self) -> Result<Connection> {
        let response =
            self.client.get(&["events"])?.query(&self.query).without_autostart().send().await?;
        let start = response.headers().get(START_CURSOR);
        let start = start.and_then(|cursor| cursor.to_str().ok()?.parse().ok());
        self.query.after =
            Some(start.ok_or_else(|| Error::unreadable("the stream names no cursor"))?);
        let frames = SseByteStream::new(response.bytes_stream()).ready_chunks(BATCH_EVENTS).boxed();
        Ok(Connection { frames, opened: Instant::now(), broken_by: None })
    }
}

impl Connection {
    /// The events that have arrived, or `None` once no more will.
    async fn next(&mut self) -> Result<Option<Vec<LogEntry>>> {
        if self.broken_by.is_some() {
            return Ok(None);
        }
        let Some(frames) = self.frames.next().await else { return Ok(None) };
        let mut batch = Vec::with_capacity(frames.len());
        for frame in frames {
            match frame.map(|frame| frame.data) {
                Ok(Some(json)) => {
                    let event = serde_json::from_str(&json).map_err(Error::unreadable)?;
                    batch.push(LogEntry { event, json });
                }
                Ok(None) => {}
                Err(error) => {
                    self.broken_by = Some(error);
                    break;
                }
            }
        }
        Ok(Some(batch))
    }
}
