//! What an adapter supplies to be tested: a store, and hooks that damage or inspect its raw rows.

use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{Cursor, OperationId, Result};
use downbeat_ports::Store;

/// One store, empty at first, that lives as long as one test. A hook that fails should panic.
///
/// A hook that is added later, here or to [`DurableFixture`], comes with a default that skips the
/// scenarios that need it.
#[async_trait]
pub trait Fixture: Send + Sync {
    /// Takes the store's lock and migrates it, as a starting host does.
    ///
    /// Once the returned store is dropped, the next call must succeed and find the same rows.
    async fn open(&self) -> Result<Arc<dyn Store>>;

    /// From now on, makes the insert of an event that ends an operation fail.
    async fn abort_operation_events(&self);
}

/// A store that outlives its process, and so has a lock, migrations and rows that can be corrupted.
#[async_trait]
pub trait DurableFixture: Fixture {
    /// Deletes the record of the migration that creates the table of operations.
    async fn forget_operations_migration(&self);

    /// Records a migration that this version does not know.
    async fn add_unknown_migration(&self);

    /// The schema and every row, in any form that is equal when they are.
    async fn dump(&self) -> String;

    /// Replaces the stored payload of the operation `id`.
    async fn corrupt_operation(&self, id: &OperationId, payload: &str);

    /// Makes the body of the event at `cursor` one that cannot be decoded.
    async fn corrupt_event(&self, cursor: Cursor);

    /// Makes every record of this kind and with this id one that cannot be decoded.
    async fn corrupt(&self, record: Record, id: &str);

    /// Starts to count the bytes that the store writes.
    async fn start_meter(&self);

    /// Stops counting, and returns the count. A byte that is written twice counts twice.
    async fn stop_meter(&self) -> u64;
}

/// A kind of row that a test can damage. The list is closed, as a fixture must handle each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Record {
    /// A session.
    Session,
    /// A turn.
    Turn,
    /// A message.
    Message,
    /// An interaction.
    Interaction,
}
