//! Where a daemon listens: a Unix socket, or a TCP port.

use std::fmt;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Method, RequestBuilder, Url, redirect};

use super::{Error, Result};
use crate::{DaemonInfo, StopRequest};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a daemon listens, with what it takes to be let in.
///
/// Its own two requests are sent once and never again, because they ask about one process.
#[derive(Clone)]
pub struct Endpoint {
    base: Url,
    /// What to call it in an error.
    address: String,
    http: reqwest::Client,
}

impl Endpoint {
    /// The daemon on this machine whose socket is at `path`: `daemon.sock` in its home.
    ///
    /// # Errors
    ///
    /// `invalid_argument` if no HTTP client can be made for it.
    #[cfg(unix)]
    pub fn unix(path: impl Into<std::path::PathBuf>) -> Result<Self> {
        let path = path.into();
        // A ready TLS setup with no roots, so that no time goes into loading certificates.
        #[expect(deprecated, reason = "no handshake is made, so any provider will do")]
        let no_tls = rustls::ClientConfig::builder()
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        let http = reqwest::Client::builder().no_proxy().tls_backend_preconfigured(no_tls);
        let base = Url::parse("http://localhost").map_err(Error::invalid)?;
        Self::new(base, path.display().to_string(), http.unix_socket(path))
    }

    /// The daemon at an `http` or `https` `url`. `token` is the content of `token` in its home.
    ///
    /// This makes `ring` the process's provider for rustls, unless it has one.
    ///
    /// # Errors
    ///
    /// `invalid_argument` for any other URL, one with a user in it, or a token of several lines.
    pub fn tcp(url: &str, token: &str) -> Result<Self> {
        let is_plain =
            |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let base = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            Error::invalid("the URL must be like http://HOST:PORT or https://HOST, with no user")
        })?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::invalid("the token must be one line of text"))?;
        bearer.set_sensitive(true);
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        let _already_there = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        let address = base.to_string();
        Self::new(base, address, http)
    }

    /// The process, version, store and ports of the daemon that listens here.
    ///
    /// # Errors
    ///
    /// [`Error::Unreachable`] if none does.
    pub async fn daemon(&self) -> Result<DaemonInfo> {
        self.send_once(self.request(Method::GET, &["daemon"])?).await
    }

    /// Stops that daemon just after its reply. A repeat would stop the next one.
    ///
    /// # Errors
    ///
    /// [`Error::Unreachable`] if none replies, which a daemon that is stopping already may not.
    pub async fn stop(&self, request: &StopRequest) -> Result<DaemonInfo> {
        self.send_once(self.request(Method::POST, &["daemon", "stop"])?.json(request)).await
    }

    /// A request for the route at `path`, below `/v1`.
    pub(super) fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        // A URL would drop such a segment, and so reach another route.
        if let Some(name) = path.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
            return Err(Error::invalid(format!("{name:?} is not a name or an id")));
        }
        let mut url = self.base.clone();
        let segments =
            url.path_segments_mut().map_err(|()| Error::invalid("the URL takes no path"));
        segments?.pop_if_empty().push("v1").extend(path);
        Ok(self.http.request(method, url))
    }

    fn new(base: Url, address: String, http: ClientBuilder) -> Result<Self> {
        match http.build() {
            Ok(http) => Ok(Self { base, address, http }),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                Err(Error::invalid(format!("cannot set up a connection to {address}: {cause}")))
            }
        }
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<DaemonInfo> {
        let unreachable = |error: reqwest::Error| Error::Unreachable {
            address: self.address.clone(),
            source: error.without_url().into(),
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        if !status.is_success() {
            return Err(Error::from_response(status, &body));
        }
        serde_json::from_slice(&body).map_err(Error::unreadable)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.address).finish()
    }
}
