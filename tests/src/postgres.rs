//! A PostgreSQL store in a scratch database.

use std::sync::Arc;

use downbeat_conformance::terms::id;
use downbeat_conformance::{TestStore, block_on};
use downbeat_postgres::PostgresStore;

/// Opens and migrates the store at `url`.
pub fn open_postgres(url: &str) -> TestStore {
    let address = url.parse().unwrap();
    TestStore::new(Arc::new(block_on(PostgresStore::open(address, &id("test"))).unwrap()))
}
