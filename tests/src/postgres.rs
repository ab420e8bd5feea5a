//! A PostgreSQL store in a scratch database.

use std::sync::Arc;

use downbeat_conformance::terms::id;
use downbeat_conformance::{TestStore, block_on};
use downbeat_postgres::PostgresStore;
use scratch_postgres::Database;

/// Opens and migrates the store in `database`.
pub fn open_postgres(database: &Database) -> TestStore {
    let address = database.url().parse().unwrap();
    TestStore::new(Arc::new(block_on(PostgresStore::open(address, &id("test"))).unwrap()))
}
