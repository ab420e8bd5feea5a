//! The port through which the host keeps its record.

use std::any::Any;

use async_trait::async_trait;
use downbeat_domain::{
    ErrorCode, NodeId, ReadRows, Reader, Result, Rows, SessionKey, Timestamp, Tx,
};

use crate::Signals;

/// What a job returns. The store hands it back untouched.
pub type Output = Box<dyn Any + Send>;
/// The body of a transaction. It has no effect but on the rows, so it may be run again.
pub type WriteJob = Box<dyn Fn(&mut dyn Rows) -> Result<Output> + Send>;
/// The body of a read.
pub type ReadJob = Box<dyn FnOnce(&dyn ReadRows) -> Result<Output> + Send>;

/// What a transaction needs exclusive access to. A store may always lock more.
///
/// Treat a variant that you do not know as [`Lock::Store`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lock {
    /// The tree that holds this session, or that it is about to be the root of.
    Tree(SessionKey),
    /// The record of one node.
    Node(NodeId),
    /// The outbox, to take events out of it.
    Outbox,
    /// Everything.
    Store,
}

impl From<&SessionKey> for Lock {
    fn from(session: &SessionKey) -> Self {
        Self::Tree(session.clone())
    }
}

/// Runs transactions over rows. It knows no rule: those are the methods of [`Tx`] and [`Reader`].
///
/// Callers use the typed `transact` and `query` of `dyn Store`.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Store: Send + Sync {
    /// Runs `job` as one transaction, and returns once that is durable.
    ///
    /// If the job fails, nothing changes. Concurrent calls act as if run one after the other. A
    /// caller that drops the future does not tear the transaction, and [`Store::signals`] still
    /// announces its events.
    async fn write(&self, lock: Lock, job: WriteJob) -> Result<Output>;

    /// Runs `job` on one consistent state that holds every commit acknowledged so far.
    async fn read(&self, job: ReadJob) -> Result<Output>;

    /// Where the store announces its commits.
    fn signals(&self) -> &Signals;

    /// Clears what is left of deleted rows from the store's files, and gives back their space.
    ///
    /// Its cost follows what was deleted, and other calls go on meanwhile.
    async fn release_space(&self) -> Result<()> {
        Ok(())
    }
}

impl dyn Store + '_ {
    /// Applies `rules` at the time `now`, as one transaction.
    pub async fn transact<T: Send + 'static>(
        &self,
        lock: impl Into<Lock>,
        now: Timestamp,
        rules: impl Fn(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let job: WriteJob = Box::new(move |rows| Ok(Box::new(rules(&mut Tx::new(rows, now))?)));
        typed(self.write(lock.into(), job).await?)
    }

    /// Asks `query` of one consistent state.
    pub async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        typed(self.read(Box::new(move |rows| Ok(Box::new(query(Reader::new(rows))?)))).await?)
    }
}

fn typed<T: 'static>(output: Output) -> Result<T> {
    let mixed_up = |_| ErrorCode::Internal.because("the store returned another job's output");
    output.downcast().map(|value| *value).map_err(mixed_up)
}
