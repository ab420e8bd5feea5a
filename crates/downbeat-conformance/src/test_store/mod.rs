//! A blocking client of a store, so that a scenario reads as a list of steps.

mod reads;
mod writes;

use std::sync::{Arc, LazyLock};

use downbeat_domain::{Reader, Result, Rows, Timestamp, Tx};
use downbeat_ports::{Lock, Store};
use tokio::runtime::Runtime;

use crate::Fixture;
use crate::terms::ms;

/// Runs `future` on the one runtime that stores and fixtures under test share.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
    });
    RUNTIME.block_on(future)
}

/// A store at one moment. A method that returns no `Result` panics if its call fails.
#[derive(Clone)]
pub struct TestStore {
    store: Arc<dyn Store>,
    now: Timestamp,
}

impl TestStore {
    /// `store` at the time 1.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, now: ms(1) }
    }

    /// The store of `fixture` at the time 1.
    #[track_caller]
    pub fn open(fixture: &dyn Fixture) -> Self {
        Self::new(block_on(fixture.open()).unwrap())
    }

    /// The same store at the time `millis`.
    #[must_use]
    pub fn at(&self, millis: i64) -> Self {
        Self { now: ms(millis), ..self.clone() }
    }

    /// The store itself.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Applies `rules` to a copy of `input`, as one transaction.
    pub fn write<I: Clone + Send + 'static, T: Send + 'static>(
        &self,
        input: &I,
        rules: impl Fn(&mut Tx<'_>, &I) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let input = input.clone();
        self.transact(Lock::Store, move |tx| rules(tx, &input))
    }

    /// Writes rows with no rule in between, as one transaction.
    pub fn write_rows<I: Clone + Send + 'static>(
        &self,
        input: &I,
        job: impl Fn(&mut dyn Rows, &I) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let input = input.clone();
        let job = move |rows: &mut dyn Rows| job(rows, &input).map(|()| Box::new(()) as _);
        block_on(self.store.write(Lock::Store, Box::new(job))).map(drop)
    }

    /// Asks `query` about a copy of `input`.
    pub fn try_read<I: Clone + Send + 'static, T: Send + 'static>(
        &self,
        input: &I,
        query: impl FnOnce(Reader<'_>, &I) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let input = input.clone();
        block_on(self.store.query(move |read| query(read, &input)))
    }

    /// Like [`TestStore::try_read`], for a query that must succeed.
    #[track_caller]
    pub fn read<I: Clone + Send + 'static, T: Send + 'static>(
        &self,
        input: &I,
        query: impl FnOnce(Reader<'_>, &I) -> Result<T> + Send + 'static,
    ) -> T {
        self.try_read(input, query).unwrap()
    }

    /// Runs `call`, and fails if the log grew meanwhile.
    #[track_caller]
    pub fn without_events<T>(&self, call: impl FnOnce() -> T) -> T {
        let head = self.head();
        let output = call();
        assert_eq!(self.events_after(head), [], "the call should have changed nothing");
        output
    }

    fn transact<T: Send + 'static>(
        &self,
        lock: impl Into<Lock>,
        rules: impl Fn(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        block_on(self.store.transact(lock, self.now, rules))
    }
}
