//! Listening, and stopping.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::{Listener, ListenerExt};
use downbeat_app::App;
use downbeat_domain::{ErrorCode, Result, Timestamp};
use downbeat_git::GitWorkspaces;
use downbeat_host::{Host, SystemClock};
use downbeat_ports::{Clock, Platform};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::frames::Frames;
use crate::metrics::Metrics;
use crate::pass::Tickets;
use crate::{guard, notifiers, routes, tools};
use downbeat_api::DaemonInfo;

/// How long requests that are under way get to finish once the server stops.
const DRAIN: Duration = Duration::from_secs(1);
/// Holds the address that a client asked for, so that it comes back after a restart.
const PORT_FILE: &str = "port";

/// How a [`Server`] is set up.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServerOptions {
    /// A private folder for worktrees and the server's few small files.
    pub state_dir: PathBuf,
    /// What a request over TCP must present.
    pub token: String,
    /// The program's version.
    pub version: String,
    /// When the program's file was written.
    pub built_at: Timestamp,
    /// What to call the store. It must hold no password.
    pub store: String,
}

impl ServerOptions {
    /// A server that keeps its files in `state_dir`, and wants `token` over TCP.
    pub fn new(state_dir: PathBuf, token: String) -> Self {
        let (version, built_at, store) = Default::default();
        Self { state_dir, token, version, built_at, store }
    }
}

/// Serves a host over HTTP. Clones share it.
#[derive(Clone)]
pub struct Server(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    app: App,
    pub(crate) options: ServerOptions,
    pub(crate) metrics: Metrics,
    pub(crate) frames: Frames,
    pub(crate) tickets: Tickets,
    pub(crate) started_at: Timestamp,
    pub(crate) stopping: CancellationToken,
    listening: Mutex<Vec<SocketAddr>>,
    tasks: TaskTracker,
}

impl Server {
    /// Starts following the log for notifications, running schedules and emptying the trash.
    /// Nothing listens yet.
    ///
    /// A host that was built with no workspaces gets git's, in the folder `state_dir`.
    pub async fn start(host: Host, platform: Arc<dyn Platform>, options: ServerOptions) -> Self {
        host.default_workspaces(Arc::new(GitWorkspaces::new(&options.state_dir)));
        let server = Self(Arc::new(Shared {
            app: App::new(host, platform),
            options,
            metrics: Metrics::default(),
            frames: Frames::default(),
            tickets: Tickets::default(),
            started_at: SystemClock::default().now(),
            stopping: CancellationToken::new(),
            listening: Mutex::default(),
            tasks: TaskTracker::new(),
        }));
        for notifier in notifiers::built_in(&server.0.options.state_dir) {
            let notifications = server.app().notifications(notifier).await;
            let stopping = server.0.stopping.clone();
            server.0.tasks.spawn(stopping.run_until_cancelled_owned(notifications.run()));
        }
        let schedules = server.app().clone().run_schedules();
        server.0.tasks.spawn(server.0.stopping.clone().run_until_cancelled_owned(schedules));
        let trash = server.app().clone().run_trash();
        server.0.tasks.spawn(server.0.stopping.clone().run_until_cancelled_owned(trash));
        server
    }

    /// Serves whoever can reach `listener`, with no token: its folder must be private.
    pub fn serve_unix(&self, listener: UnixListener) {
        self.serve(
            listener,
            routes::router(self).merge(tools::router(self, tools::Caller::Unconfined)),
        );
    }

    /// Serves only agents' tools on `listener`. Each call needs its session's
    /// [`sandbox_tools_key`](crate::sandbox_tools_key), so this socket can be opened to a sandbox.
    pub fn serve_tools(&self, listener: UnixListener) {
        self.serve(listener, tools::router(self, tools::Caller::Sandbox));
    }

    /// Serves on the TCP `address`, where each request needs the token. Returns what was bound.
    ///
    /// A bare port number means loopback.
    pub async fn listen(&self, address: &str) -> Result<SocketAddr> {
        self.bind(&mut *self.0.listening.lock().await, address).await
    }

    /// Opens again the port that a client once asked for, if there was one.
    pub async fn reopen_port(&self) -> Result<()> {
        match tokio::fs::read_to_string(self.0.options.state_dir.join(PORT_FILE)).await {
            Ok(address) => self.listen(address.trim()).await.map(drop),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(io_error("the remembered port cannot be read", &error)),
        }
    }

    /// Returns once a client has asked the server to stop.
    pub async fn stop_requested(&self) {
        self.0.stopping.cancelled().await;
    }

    /// Stops listening, ends the streams, and gives other requests a moment to finish.
    pub async fn shutdown(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        if tokio::time::timeout(DRAIN, self.0.tasks.wait()).await.is_err() {
            tracing::info!("some requests were still under way; their clients will retry");
        }
    }

    pub(crate) fn app(&self) -> &App {
        &self.0.app
    }

    pub(crate) fn host(&self) -> &Host {
        self.0.app.host()
    }

    /// Makes sure that a TCP port is open, now and after a restart.
    pub(crate) async fn open_port(&self, address: Option<&str>) -> Result<SocketAddr> {
        let mut listening = self.0.listening.lock().await;
        if let (None, Some(&open)) = (address, listening.first()) {
            return Ok(open);
        }
        let bound = self.bind(&mut listening, address.unwrap_or("0")).await?;
        let file = self.0.options.state_dir.join(PORT_FILE);
        let saved = tokio::fs::write(file, bound.to_string()).await;
        saved.map_err(|error| io_error("the port cannot be remembered", &error))?;
        Ok(bound)
    }

    pub(crate) async fn info(&self) -> DaemonInfo {
        let ServerOptions { version, built_at, store, .. } = self.0.options.clone();
        let listening = self.0.listening.lock().await.iter().map(SocketAddr::to_string).collect();
        let mut info =
            DaemonInfo::new(std::process::id(), version, built_at, self.0.started_at, store);
        info.listening = listening;
        info.store_fault = self.host().store_fault().await;
        info
    }

    async fn bind(&self, listening: &mut Vec<SocketAddr>, text: &str) -> Result<SocketAddr> {
        let refused = |why: &dyn std::fmt::Display| {
            ErrorCode::InvalidArgument.because(format!("cannot listen on {text:?}: {why}"))
        };
        let address = parse_address(text)?;
        if listening.contains(&address) {
            return Ok(address);
        }
        let listener = TcpListener::bind(address).await.map_err(|error| refused(&error))?;
        let bound = listener.local_addr().map_err(|error| refused(&error))?;
        let listener = listener.tap_io(|stream| {
            if let Err(error) = stream.set_nodelay(true) {
                tracing::debug!(%error, "a connection will buffer small writes");
            }
        });
        self.serve(listener, guard::around(routes::router(self), self, bound.ip()));
        listening.push(bound);
        Ok(bound)
    }

    fn serve<L: Listener<Addr: std::fmt::Debug>>(&self, listener: L, router: Router) {
        let stopped = self.0.stopping.clone().cancelled_owned();
        // Given the router itself, axum would copy every route for each connection.
        let service = router.into_make_service();
        self.0.tasks.spawn(async move {
            if let Err(error) = axum::serve(listener, service).with_graceful_shutdown(stopped).await
            {
                tracing::error!(%error, "a listener failed");
            }
        });
    }
}

/// Reads an IP address with a port. A port alone, or after `localhost`, means loopback.
#[doc(hidden)]
pub fn parse_address(text: &str) -> Result<SocketAddr> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let loopback = port.parse().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    loopback.or(text.parse()).map_err(|_| {
        let advice = "give a port, or an IP address and a port such as 127.0.0.1:7770";
        ErrorCode::InvalidArgument.because(format!("cannot listen on {text:?}: {advice}"))
    })
}

fn io_error(what: &str, error: &io::Error) -> downbeat_domain::Error {
    ErrorCode::Io.because(format!("{what}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::parse_address;

    #[test]
    fn an_address_without_a_host_is_loopback() {
        for text in ["7770", ":7770", "localhost:7770", "127.0.0.1:7770"] {
            assert_eq!(parse_address(text).ok(), "127.0.0.1:7770".parse().ok(), "{text}");
        }
        assert_eq!(parse_address("[::1]:0").ok(), "[::1]:0".parse().ok());
        assert_eq!(parse_address("box.example:80").ok(), None);
    }
}
