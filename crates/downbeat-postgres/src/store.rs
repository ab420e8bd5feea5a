//! The store, put together from its writers, its readers and its listener.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{NodeId, Result};
use downbeat_ports::adapter::unavailable;
use downbeat_ports::{Lock, Output, ReadJob, Signals, Store, WriteJob};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::connection::Connection;
use crate::feed::Feed;
use crate::listener::Listener;
use crate::readers::Readers;
use crate::rows::index_old_messages;
use crate::threads::Threads;
use crate::writers::Writers;
use crate::{Address, DatabaseClock};

/// One node's handle on a store in PostgreSQL. It opens up to nine connections.
///
/// A call waits for an unreachable database for up to ten seconds, and is `store_unavailable` after
/// that; later calls connect anew. Dropping it blocks until the queued writes are done and the
/// node's lock is free.
pub struct PostgresStore {
    address: Address,
    feed: Arc<Feed>,
    clock: DatabaseClock,
    // Fields drop in order, and the listener holds the node's lock, so it goes last.
    readers: Readers,
    writers: Writers,
    _closing: DropGuard,
    _listener: Threads,
}

impl PostgresStore {
    /// Opens the store at `address` for the node `node`, and brings its schema up to date.
    ///
    /// The database must exist. The store makes the schema `downbeat` there, if there is none.
    ///
    /// # Errors
    /// `store_locked` if another host has it open as this node, `store_too_new` if a later version
    /// has migrated it, and `store_unavailable` if it cannot be reached or refuses the user.
    pub async fn open(address: Address, node: &NodeId) -> Result<Self> {
        let node = node.clone();
        let open = move || Self::start(&address, &node).map_err(address.with_address());
        tokio::task::spawn_blocking(open).await.map_err(unavailable)?
    }

    /// The database's time. A host on this store should take its time from here.
    pub fn clock(&self) -> DatabaseClock {
        self.clock.clone()
    }

    fn start(address: &Address, node: &NodeId) -> Result<Self> {
        let listener = Listener::open(address.clone(), node.clone())?;
        let feed = listener.feed.clone();
        let clock = listener.clock.clone();
        let readers = Readers::start(address)?;
        let writers = Writers::start(address, node, &feed)?;
        let closing = CancellationToken::new();
        let mut listener_thread = Threads::default();
        let _closing = closing.clone().drop_guard();
        let mut indexer = Connection::new(address.clone())?;
        if index_some(&mut indexer, node) {
            let (node, closing) = (node.clone(), closing.clone());
            listener_thread.spawn("store-indexer", move || {
                while !closing.is_cancelled() && index_some(&mut indexer, &node) {}
            })?;
        }
        listener_thread.spawn("store-listener", move || listener.run(&closing))?;
        let address = address.clone();
        Ok(Self { address, feed, clock, readers, writers, _closing, _listener: listener_thread })
    }
}

/// Indexes some messages of an earlier version. Returns whether to go on.
fn index_some(connection: &mut Connection, node: &NodeId) -> bool {
    index_old_messages(connection, node).unwrap_or_else(|error| {
        tracing::warn!(%error, "search finds older messages only by word until the next start");
        false
    })
}

#[async_trait]
impl Store for PostgresStore {
    async fn write(&self, lock: Lock, job: WriteJob) -> Result<Output> {
        self.writers.write(lock, job).await
    }

    async fn read(&self, job: ReadJob) -> Result<Output> {
        self.readers.read(job).await
    }

    fn signals(&self) -> &Signals {
        &self.feed.signals
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("address", &self.address).finish_non_exhaustive()
    }
}
