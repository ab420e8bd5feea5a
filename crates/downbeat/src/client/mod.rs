//! The HTTP API, reached through a daemon's socket or port.
//!
//! # Invariant: the death of the daemon fails no request, and repeats no effect
//!
//! A request whose connection breaks is sent again once a daemon is back. So every request must
//! be harmless to repeat: it carries an idempotency key, or names exactly what it acts on.

mod door;
mod events;
mod routes;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use downbeat_domain::{ClientRequestId, ErrorCode, WorkspaceId};
use downbeat_server::api::{BODY_BYTES, ErrorBody, IDEMPOTENCY_KEY};
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::door::Door;
pub use self::events::Entry;
use crate::exit::Refusal;

/// How often in a row a request or a stream may lose the daemon before it gives up.
const LOSSES: u32 = 30;
/// How often "unavailable" is retried. A daemon that says so because it stops is gone by then.
const UNAVAILABLE_RETRIES: u32 = 3;

/// A client of one workspace. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    door: Arc<Door>,
    workspace: WorkspaceId,
    rejoining: Arc<AtomicUsize>,
}

impl Client {
    /// Starts this home's daemon if that is the door and none is running.
    pub async fn connect(door: Door, workspace: WorkspaceId) -> Result<Self> {
        door.open().await?;
        Ok(Self { door: Arc::new(door), workspace, rejoining: Arc::default() })
    }

    /// Whether it has lost the daemon, and waits for the next one.
    pub fn is_rejoining(&self) -> bool {
        self.rejoining.load(Ordering::Relaxed) > 0
    }

    fn get(&self, path: &[&str]) -> Result<Call<'_>> {
        self.call(Method::GET, path)
    }

    fn post(&self, path: &[&str]) -> Result<Call<'_>> {
        self.call(Method::POST, path)
    }

    fn call(&self, method: Method, path: &[&str]) -> Result<Call<'_>> {
        // A URL would drop such a segment, and so reach another route.
        if let Some(name) = path.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
            return Err(Refusal::invalid(format!("{name:?} is not a name or an id")).into());
        }
        let url = self.door.url(path)?;
        let request =
            self.door.http()?.request(method, url).query(&[("workspace", &self.workspace)]);
        Ok(Call { client: self, request, is_rejoin: false, losses: 0, has_next_page: false })
    }

    /// Waits for a daemon, after the connection to one was lost for the `losses`th time in a row.
    async fn rejoin(&self, losses: u32, cause: anyhow::Error) -> Result<()> {
        if losses > LOSSES {
            return Err(cause.context("the daemon keeps hanging up; run `downbeat doctor`"));
        }
        let _waiting = Waiting::begin(&self.rejoining);
        tokio::time::sleep(pause(losses)).await;
        self.door.rejoin().await
    }
}

/// A request that can be sent any number of times.
struct Call<'a> {
    client: &'a Client,
    request: RequestBuilder,
    /// Whether it carries on earlier waiting, and so must not undo a deliberate stop.
    is_rejoin: bool,
    losses: u32,
    /// Whether the latest reply named a next page.
    has_next_page: bool,
}

impl Call<'_> {
    fn query(self, query: &impl Serialize) -> Self {
        Self { request: self.request.query(query), ..self }
    }

    fn key(self, key: &ClientRequestId) -> Self {
        // As bytes, because a header made from text must be ASCII.
        Self { request: self.request.header(IDEMPOTENCY_KEY, key.as_str().as_bytes()), ..self }
    }

    fn body(self, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(body)?;
        // The daemon would hang up in the middle of it, which looks like its death.
        if body.len() > BODY_BYTES {
            let message =
                format!("as JSON the request is over {} MiB; send less", BODY_BYTES >> 20);
            return Err(Refusal::new(ErrorCode::LimitExceeded, message).into());
        }
        let request = self.request.header(header::CONTENT_TYPE, "application/json").body(body);
        Ok(Self { request, ..self })
    }

    fn rejoining(self) -> Self {
        Self { is_rejoin: true, ..self }
    }

    async fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        self.fetch().await
    }

    async fn fetch<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            let response = self.open().await?;
            self.has_next_page = response.headers().contains_key(header::LINK);
            match response.bytes().await {
                Ok(body) => return serde_json::from_slice(&body).context(UNEXPECTED),
                Err(error) => self.recover(error).await?,
            }
        }
    }

    /// Returns a successful response, whose body is still to be read.
    async fn open(&mut self) -> Result<Response> {
        let mut unavailable = 0;
        loop {
            let request = self.request.try_clone().context("the request cannot be built")?;
            let (status, body) = match request.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => (response.status(), response.bytes().await),
                Err(error) => (StatusCode::BAD_GATEWAY, Err(error)),
            };
            match body {
                Err(error) => self.recover(error).await?,
                Ok(_)
                    if status == StatusCode::SERVICE_UNAVAILABLE
                        && unavailable < UNAVAILABLE_RETRIES =>
                {
                    (unavailable, self.is_rejoin) = (unavailable + 1, true);
                    tokio::time::sleep(pause(unavailable + 1)).await;
                }
                Ok(body) => return Err(refusal(status, &body).into()),
            }
        }
    }

    async fn recover(&mut self, error: reqwest::Error) -> Result<()> {
        if error.is_connect() && !self.is_rejoin {
            self.client.door.open().await?;
        } else {
            self.losses += 1;
            self.client.rejoin(self.losses, error.without_url().into()).await?;
        }
        self.is_rejoin = true;
        Ok(())
    }
}

const UNEXPECTED: &str = "the daemon's reply cannot be read; run `downbeat daemon restart`";

fn refusal(status: StatusCode, body: &[u8]) -> Refusal {
    match serde_json::from_slice::<ErrorBody>(body) {
        Ok(ErrorBody { error, .. }) => Refusal::new(error.code, error.message),
        Err(_) if status == StatusCode::URI_TOO_LONG => {
            Refusal::new(ErrorCode::LimitExceeded, "an argument is too long; shorten it")
        }
        Err(_) => Refusal::new("error", format!("the daemon answered {status}")),
    }
}

/// How long to hold back before the `attempt`th retry.
fn pause(attempt: u32) -> Duration {
    Duration::from_millis(5 << attempt.min(7))
}

/// Counts one waiter for as long as it lives.
struct Waiting<'a>(&'a AtomicUsize);

impl<'a> Waiting<'a> {
    fn begin(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
