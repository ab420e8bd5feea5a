//! The port through which the host learns that its store is in trouble.

use async_trait::async_trait;
use downbeat_domain::StoreFault;

/// Knows whether a store can be written. With one, a host stops agents even when it cannot.
#[async_trait]
pub trait StoreMonitor: Send + Sync {
    /// What is wrong with the store now, if anything is known to be. It must be quick.
    async fn fault(&self) -> Option<StoreFault>;
}
