//! The event stream, rejoined from its cursor whenever it breaks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use downbeat_domain::Event;
use downbeat_server::api::{EventsQuery, START_CURSOR};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use sse_stream::{Sse, SseByteStream};

use super::{Client, UNEXPECTED};

const BATCH_EVENTS: usize = 1024;
/// A connection that lasted this long was no sign of a daemon that keeps failing.
const STEADY: Duration = Duration::from_secs(5);

/// One entry of the log.
pub struct Entry {
    pub event: Event,
    /// The event as the daemon wrote it, with any field that this version does not know.
    pub json: String,
}

impl Client {
    /// The events that `query` asks for, in batches: each once and in order, across restarts.
    pub fn events(&self, query: EventsQuery) -> impl Stream<Item = Result<Vec<Entry>>> + use<> {
        let feed = Feed { client: self.clone(), query, connection: None, losses: 0 };
        stream::try_unfold(feed, |mut feed| async move {
            Ok(feed.next().await?.map(|batch| (batch, feed)))
        })
    }
}

struct Feed {
    client: Client,
    /// Its `after` moves on with each event that is handed out.
    query: EventsQuery,
    connection: Option<Connection>,
    losses: u32,
}

struct Connection {
    frames: BoxStream<'static, Vec<Result<Sse, sse_stream::Error>>>,
    opened: Instant,
    broken_by: Option<sse_stream::Error>,
}

impl Feed {
    async fn next(&mut self) -> Result<Option<Vec<Entry>>> {
        loop {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            if let Some(batch) = connection.next().await? {
                self.connection = Some(connection);
                let Some(last) = batch.last() else { continue };
                (self.query.after, self.losses) = (Some(last.event.cursor.0), 0);
                return Ok(Some(batch));
            }
            let cause = match connection.broken_by {
                Some(error) => error.into(),
                None if self.query.follow == Some(false) => return Ok(None),
                None => anyhow!("the event stream ended"),
            };
            self.losses = if connection.opened.elapsed() > STEADY { 1 } else { self.losses + 1 };
            self.client.rejoin(self.losses, cause).await?;
        }
    }

    async fn connect(&mut self) -> Result<Connection> {
        let response = self.client.get(&["events"])?.query(&self.query).rejoining().open().await?;
        let start = response.headers().get(START_CURSOR);
        let start = start.and_then(|cursor| cursor.to_str().ok()?.parse().ok());
        self.query.after = Some(start.context(UNEXPECTED)?);
        let frames = SseByteStream::new(response.bytes_stream()).ready_chunks(BATCH_EVENTS).boxed();
        Ok(Connection { frames, opened: Instant::now(), broken_by: None })
    }
}

impl Connection {
    /// The events that have arrived, or `None` once no more will.
    async fn next(&mut self) -> Result<Option<Vec<Entry>>> {
        if self.broken_by.is_some() {
            return Ok(None);
        }
        let Some(frames) = self.frames.next().await else { return Ok(None) };
        let mut batch = Vec::with_capacity(frames.len());
        for frame in frames {
            match frame.map(|frame| frame.data) {
                Ok(Some(json)) => {
                    let event = serde_json::from_str(&json).context(UNEXPECTED)?;
                    batch.push(Entry { event, json });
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
