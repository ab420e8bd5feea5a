//! The typed client: one method for each route.
//!
//! # Invariant: the death of the daemon fails no request, and repeats no effect
//!
//! A request whose connection breaks is sent again once a daemon is back. So every request must
//! be harmless to repeat: it carries an idempotency key, or names exactly what it acts on.

mod again;
mod call;
mod changes;
mod daemon;
mod endpoint;
mod error;
mod events;
mod goal;
mod imports;
mod land;
mod options;
mod questions;
mod race;
mod report;
mod schedules;
mod sessions;
mod turns;
mod upkeep;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use downbeat_domain::{ClientRequestId, WorkspaceId};

pub use self::endpoint::Endpoint;
pub use self::error::{Error, Result};
pub use self::events::LogEntry;

/// How often in a row a request or a stream may lose its connection before it gives up.
const MAX_DISCONNECTS: u32 = 30;

/// A client of one workspace of one daemon. Clones share their connections.
///
/// A `session` argument is a name, an id or a unique prefix of an id.
///
/// A request whose connection breaks is sent again, with the same key, when a daemon is back.
/// Any method can fail with an [`Error`] of the connection, and with the code `not_found` if what
/// it names does not exist. Each lists the further codes that are its own.
#[derive(Clone)]
pub struct Client {
    endpoint: Endpoint,
    launcher: Option<Arc<dyn Launcher>>,
    workspace: WorkspaceId,
    /// How many requests are waiting for the daemon to come back.
    reconnecting: Arc<AtomicUsize>,
}

/// Starts the daemon for a [`Client`] that finds none. The `downbeat` command has one.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Returns once a daemon answers, and starts one if none does.
    ///
    /// # Errors
    ///
    /// [`Error::not_started`], which the client's caller gets as it is.
    async fn start(&self) -> Result<()>;

    /// The same, after a connection was lost. It should wait, and start nothing, if somebody
    /// stopped the daemon on purpose.
    ///
    /// # Errors
    ///
    /// As for [`Launcher::start`].
    async fn restart(&self) -> Result<()> {
        self.start().await
    }
}

impl Client {
    /// Connects to a running daemon. If that later goes away, a request waits about 15 seconds
    /// for the next one.
    ///
    /// # Errors
    ///
    /// [`Error::Unreachable`] if nothing answers at `endpoint`.
    pub async fn connect(endpoint: Endpoint, workspace: WorkspaceId) -> Result<Self> {
        Self::new(endpoint, workspace, None).await
    }

    /// Connects to a daemon that `launcher` starts, now and whenever it has died.
    ///
    /// # Errors
    ///
    /// Those of [`Launcher::start`].
    pub async fn launch(
        endpoint: Endpoint,
        workspace: WorkspaceId,
        launcher: Arc<dyn Launcher>,
    ) -> Result<Self> {
        Self::new(endpoint, workspace, Some(launcher)).await
    }

    /// Whether it has lost the daemon, and waits for the next one.
    pub fn is_reconnecting(&self) -> bool {
        self.reconnecting.load(Ordering::Relaxed) > 0
    }

    async fn new(
        endpoint: Endpoint,
        workspace: WorkspaceId,
        launcher: Option<Arc<dyn Launcher>>,
    ) -> Result<Self> {
        let client = Self { endpoint, launcher, workspace, reconnecting: Arc::default() };
        client.ensure_daemon().await?;
        Ok(client)
    }

    async fn ensure_daemon(&self) -> Result<()> {
        match &self.launcher {
            Some(launcher) => launcher.start().await,
            None => match self.endpoint.daemon().await {
                Err(error @ Error::Unreachable { .. }) => Err(error),
                // Something answers. If it refuses, the first request says so.
                _ => Ok(()),
            },
        }
    }

    /// Waits for a daemon, after the connection was lost for the `disconnects`th time in a row.
    async fn reconnect(&self, disconnects: u32, cause: error::Cause) -> Result<()> {
        if disconnects > MAX_DISCONNECTS {
            return Err(Error::Disconnected { source: cause });
        }
        let _counted = Counted::new(&self.reconnecting);
        tokio::time::sleep(call::backoff(disconnects)).await;
        match &self.launcher {
            Some(launcher) => launcher.restart().await,
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("endpoint", &self.endpoint)
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}

/// A random request id. Store it before you send it, and a retry is harmless even after your own
/// program has crashed.
pub fn new_request_id() -> ClientRequestId {
    ClientRequestId::labeled("auto", uuid::Uuid::new_v4().simple())
}

/// Adds one to a counter for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
