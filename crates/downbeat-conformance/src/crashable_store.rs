//! A store wrapper that stops answering at a chosen commit, to simulate a host that is killed.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use downbeat_domain::{Reader, Result};
use downbeat_ports::{Lock, Output, ReadJob, Signals, Store, WriteJob};
use tokio::sync::watch;

/// Called at the end of each transaction, before its commit.
pub(crate) type Observer = Arc<dyn Fn(Reader<'_>) + Send + Sync>;

/// Passes calls on to a [`Store`] until it is cut. After that no call starts, and none returns.
pub(crate) struct CrashableStore {
    inner: Arc<dyn Store>,
    observer: Observer,
    writes_left: AtomicUsize,
    is_cut: watch::Sender<bool>,
}

impl CrashableStore {
    pub(crate) fn new(inner: Arc<dyn Store>, observer: Observer) -> Self {
        Self { inner, observer, writes_left: usize::MAX.into(), is_cut: watch::Sender::new(false) }
    }

    /// Lets `writes` more transactions through, and cuts the link when the next one is asked for.
    pub(crate) fn cut_after(&self, writes: usize) {
        self.writes_left.store(writes, SeqCst);
    }

    /// Returns once the link has been cut.
    pub(crate) async fn wait_until_cut(&self) {
        self.is_cut.subscribe().wait_for(|is_cut| *is_cut).await.expect("the link is borrowed");
    }

    fn is_cut(&self) -> bool {
        *self.is_cut.borrow()
    }
}

#[async_trait]
impl Store for CrashableStore {
    async fn write(&self, lock: Lock, job: WriteJob) -> Result<Output> {
        if self.writes_left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err() {
            self.is_cut.send_replace(true);
            return pending().await;
        }
        let observer = self.observer.clone();
        let job: WriteJob =
            Box::new(move |rows| job(rows).inspect(|_| observer(Reader::new(rows))));
        let output = self.inner.write(lock, job).await;
        if self.is_cut() { pending().await } else { output }
    }

    async fn read(&self, job: ReadJob) -> Result<Output> {
        if self.is_cut() { pending().await } else { self.inner.read(job).await }
    }

    fn signals(&self) -> &Signals {
        self.inner.signals()
    }
}
