//! One request, sent as often as it takes.

use std::time::Duration;

use downbeat_domain::{ClientRequestId, ErrorCode};
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Client, Error, Result};
use crate::{BODY_BYTES, IDEMPOTENCY_KEY};

/// How often "unavailable" is retried. A daemon that says so because it stops is gone by then.
const UNAVAILABLE_RETRIES: u32 = 3;

/// A request that can be sent any number of times.
pub(super) struct Call<'a> {
    client: &'a Client,
    request: RequestBuilder,
    /// Whether an earlier try may have reached a daemon. If so, it must not undo a deliberate stop.
    pub is_retry: bool,
    disconnects: u32,
    /// Whether the latest reply named a next page.
    pub has_next_page: bool,
}

impl Client {
    pub(super) fn get(&self, path: &[&str]) -> Result<Call<'_>> {
        self.call(Method::GET, path)
    }

    pub(super) fn post(&self, path: &[&str]) -> Result<Call<'_>> {
        self.call(Method::POST, path)
    }

    pub(super) fn call(&self, method: Method, path: &[&str]) -> Result<Call<'_>> {
        let request = self.endpoint.request(method, path)?.query(&[("workspace", &self.workspace)]);
        Ok(Call { client: self, request, is_retry: false, disconnects: 0, has_next_page: false })
    }
}

impl Call<'_> {
    pub fn query(self, query: &impl Serialize) -> Self {
        Self { request: self.request.query(query), ..self }
    }

    pub fn key(self, key: &ClientRequestId) -> Self {
        // As bytes, because a header made from text must be ASCII.
        Self { request: self.request.header(IDEMPOTENCY_KEY, key.as_str().as_bytes()), ..self }
    }

    pub fn body(self, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(body).map_err(Error::invalid)?;
        // The daemon would hang up in the middle of it, which looks like its death.
        if body.len() > BODY_BYTES {
            let message =
                format!("as JSON the request is over {} MiB; send less", BODY_BYTES >> 20);
            return Err(Error::refused(ErrorCode::LimitExceeded, message));
        }
        let request = self.request.header(header::CONTENT_TYPE, "application/json").body(body);
        Ok(Self { request, ..self })
    }

    /// Makes it wait for a daemon that was stopped on purpose, rather than start one.
    pub fn without_autostart(self) -> Self {
        Self { is_retry: true, ..self }
    }

    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        self.fetch().await
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        loop {
            match self.send().await?.bytes().await {
                Ok(body) => return Ok(body.into()),
                Err(error) => self.recover(error).await?,
            }
        }
    }

    /// Like [`Self::json`], for a caller that reads the call's fields afterwards.
    pub async fn fetch<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            let response = self.send().await?;
            self.has_next_page = response.headers().contains_key(header::LINK);
            match response.bytes().await {
                Ok(body) => return serde_json::from_slice(&body).map_err(Error::unreadable),
                Err(error) => self.recover(error).await?,
            }
        }
    }

    /// Returns a successful response, whose body is still to be read.
    pub async fn send(&mut self) -> Result<Response> {
        let mut unavailable = 0;
        loop {
            let request = self.request.try_clone();
            let request = request.ok_or_else(|| Error::invalid("the request cannot be built"))?;
            let response = match request.send().await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => response,
                Err(error) => {
                    self.recover(error).await?;
                    continue;
                }
            };
            let status = response.status();
            let may_pass =
                status == StatusCode::SERVICE_UNAVAILABLE && unavailable < UNAVAILABLE_RETRIES;
            match response.bytes().await {
                Err(error) => self.recover(error).await?,
                Ok(_) if may_pass => {
                    unavailable += 1;
                    self.is_retry = true;
                    tokio::time::sleep(backoff(unavailable + 1)).await;
                }
                Ok(body) => return Err(Error::from_response(status, &body)),
            }
        }
    }

    /// Waits until the request can be sent again, after its connection failed with `error`.
    async fn recover(&mut self, error: reqwest::Error) -> Result<()> {
        if error.is_connect() && !self.is_retry && self.client.launcher.is_some() {
            self.client.ensure_daemon().await?;
        } else {
            self.disconnects += 1;
            self.client.reconnect(self.disconnects, error.without_url().into()).await?;
        }
        self.is_retry = true;
        Ok(())
    }
}

/// How long to wait before the `attempt`th retry.
pub(super) fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(5 << attempt.min(7))
}
