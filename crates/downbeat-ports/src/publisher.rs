//! The port through which the outbox leaves the host.

use async_trait::async_trait;
use downbeat_domain::Event;

/// Why an event could not be published. It stays pending, and is sent again.
pub type PublishError = Box<dyn std::error::Error + Send + Sync>;

/// Receives the event that ends each operation: in cursor order, and at least once.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Publisher: Send + Sync {
    /// Takes one event. A receiver recognises a repeat by its cursor.
    async fn publish(&self, event: &Event) -> Result<(), PublishError>;
}
