//! The pool of connections that read.

use std::path::Path;
use std::sync::Arc;

use downbeat_domain::Result;
use downbeat_ports::adapter::{catch_panic, unavailable};
use downbeat_ports::{Output, ReadJob};
use r2d2::Pool;
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use scheduled_thread_pool::ScheduledThreadPool;
use tokio::sync::Semaphore;

use crate::condition::Condition;
use crate::connection::{BUSY_TIMEOUT, READ_ONLY, configure_reader, roll_back, run};
use crate::rows::{Cache, SqlRows};

const CONNECTIONS: u32 = 4;

pub(crate) struct Readers {
    pool: Pool<SqliteConnectionManager>,
    /// One for each connection, so that a read waits as a future and not as a blocked thread.
    permits: Arc<Semaphore>,
    condition: Arc<Condition>,
}

impl Readers {
    pub(crate) fn new(path: &Path, condition: Arc<Condition>) -> Self {
        let manager = SqliteConnectionManager::file(path)
            .with_flags(READ_ONLY)
            .with_init(|connection| configure_reader(connection));
        let opener =
            ScheduledThreadPool::builder().num_threads(1).thread_name_pattern("store-pool");
        // Connections open on demand and never expire, so r2d2 starts no timer.
        let pool = Pool::builder()
            .max_size(CONNECTIONS)
            .min_idle(Some(0))
            .idle_timeout(None)
            .max_lifetime(None)
            .test_on_check_out(false)
            .connection_timeout(BUSY_TIMEOUT * 2)
            .thread_pool(Arc::new(opener.build()))
            .build_unchecked(manager);
        Self { pool, permits: Arc::new(Semaphore::new(CONNECTIONS as usize)), condition }
    }

    /// Runs `job` on one snapshot, which is released before the caller has the result.
    pub(crate) async fn read(&self, job: ReadJob) -> Result<Output> {
        let condition = Arc::clone(&self.condition);
        let read = self.with_connection(move |connection| {
            let output = condition.watching(|| {
                run(connection, "BEGIN")?;
                catch_panic(|| job(&SqlRows::new(connection, &mut Cache::default())))
            });
            roll_back(connection);
            output
        });
        read.await
    }

    /// Runs `work` off the async threads. It gets a connection that is open already, if one is free.
    pub(crate) async fn with_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = Arc::clone(&self.permits).acquire_owned().await.map_err(unavailable)?;
        let pool = self.pool.clone();
        let work = move || {
            let _permit = permit;
            work(&*pool.get().map_err(unavailable)?)
        };
        tokio::task::spawn_blocking(work).await.map_err(unavailable)?
    }
}
