//! The store, put together from its writers, its readers and its watch.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{NodeId, Result};
use downbeat_ports::adapter::unavailable;
use downbeat_ports::{Lock, Output, ReadJob, Signals, Store, WriteJob};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::feed::Feed;
use crate::readers::Readers;
use crate::threads::Threads;
use crate::watch::Watch;
use crate::writers::Writers;
use crate::{Address, DatabaseClock};

/// One node's handle on a store in PostgreSQL. It opens up to nine connections.
///
/// A call rides out a database that is away for up to ten seconds, and is `store_unavailable` after
/// that; later calls connect anew. Dropping it blocks until the queued writes are done and the
/// node's lock is free.
pub struct PostgresStore {
    address: Address,
    feed: Arc<Feed>,
    clock: DatabaseClock,
    // Fields drop in order, and the watch holds the node's lock, so it goes last.
    readers: Readers,
    writers: Writers,
    _closing: DropGuard,
    _watch: Threads,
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
        let open = move || Self::start(&address, &node).map_err(address.naming());
        tokio::task::spawn_blocking(open).await.map_err(unavailable)?
    }

    /// The database's time. A host on this store should take its time from here.
    pub fn clock(&self) -> DatabaseClock {
        self.clock.clone()
    }

    fn start(address: &Address, node: &NodeId) -> Result<Self> {
        let watch = Watch::open(address.clone(), node.clone())?;
        let (feed, clock) = (watch.feed.clone(), watch.clock.clone());
        let (readers, writers) = (Readers::start(address)?, Writers::start(address, node, &feed)?);
        let (closing, mut _watch) = (CancellationToken::new(), Threads::default());
        let _closing = closing.clone().drop_guard();
        _watch.spawn("store-watch", move || watch.keep(&closing))?;
        Ok(Self { address: address.clone(), feed, clock, readers, writers, _closing, _watch })
    }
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
