//! The way to a daemon: this home's socket, or another machine's port.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Url, redirect};

use crate::daemon::Daemon;
use crate::exit::Refusal;
use crate::text;

const TOKEN_VARIABLE: &str = "DOWNBEAT_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Door {
    Local(Daemon),
    /// Nothing is started there, so a daemon that is gone is only waited for.
    Remote {
        url: Url,
        http: reqwest::Client,
    },
}

impl Door {
    /// The daemon at `url`, with the token in `token_file` or else in the environment.
    pub fn remote(url: &str, token_file: Option<&Path>) -> Result<Self> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.authority().find('@').is_none()
        };
        let url = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            Refusal::invalid("--url must be like http://HOST:PORT or https://HOST, with no user")
        })?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token(token_file)?.trim()))
            .map_err(|_| Refusal::invalid("the token must be one line of text"))?;
        bearer.set_sensitive(true);
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        let _already_there = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        Ok(Self::Remote { url, http })
    }

    pub(super) fn http(&self) -> Result<&reqwest::Client> {
        match self {
            Self::Local(daemon) => daemon.http(),
            Self::Remote { http, .. } => Ok(http),
        }
    }

    /// The address of `path` in the API.
    pub(super) fn url(&self, path: &[&str]) -> Result<Url> {
        let mut url = match self {
            Self::Local(_) => Url::parse("http://localhost")?,
            Self::Remote { url, .. } => url.clone(),
        };
        let segments = url.path_segments_mut().ok().context("the API's address takes no path");
        segments?.pop_if_empty().push("v1").extend(path);
        Ok(url)
    }

    /// Makes sure that a daemon answers, and starts this home's if none does.
    pub(super) async fn open(&self) -> Result<()> {
        match self {
            Self::Local(daemon) => daemon.ensure().await.map(drop),
            Self::Remote { url, http } => {
                let reply = http.get(self.url(&["daemon"])?).send().await;
                let reply = reply.map_err(reqwest::Error::without_url);
                reply.map(drop).with_context(|| format!("cannot reach a daemon at {url}"))
            }
        }
    }

    /// Waits for a daemon after one was lost.
    pub(super) async fn rejoin(&self) -> Result<()> {
        match self {
            Self::Local(daemon) => daemon.rejoin().await.map(drop),
            Self::Remote { .. } => Ok(()),
        }
    }
}

fn token(file: Option<&Path>) -> Result<String, Refusal> {
    match file {
        Some(file) => std::fs::read_to_string(text::expand_home(file))
            .map_err(|error| Refusal::invalid(format!("cannot read {}: {error}", file.display()))),
        None => std::env::var(TOKEN_VARIABLE).map_err(|_| {
            Refusal::invalid(format!(
                "--url needs the content of `token` in that daemon's home; \
                 set {TOKEN_VARIABLE}, or give --token-file"
            ))
        }),
    }
}
