//! The whole kit against the in-memory store.

use std::sync::Arc;

use downbeat_conformance::Fixture;
use downbeat_domain::Result;
use downbeat_memory::MemoryStore;
use downbeat_ports::Store;

#[derive(Default)]
struct InMemory(Arc<MemoryStore>);

#[async_trait::async_trait]
impl Fixture for InMemory {
    async fn open(&self) -> Result<Arc<dyn Store>> {
        Ok(self.0.clone())
    }

    async fn abort_operation_events(&self) {
        self.0.fail_appends(|event| event.body.ended_operation().is_some());
    }
}

downbeat_conformance::conformance!(volatile InMemory::default());
downbeat_conformance::schedule_conformance!(volatile InMemory::default());
downbeat_conformance::upkeep_conformance!(volatile InMemory::default());
