//! The port through which the host tells the time.

use async_trait::async_trait;
use downbeat_domain::Timestamp;

/// The time, and the timers that follow it. Every timeout in the host goes through this.
///
/// A method that is added later comes with a default.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Clock: Send + Sync {
    /// The present.
    fn now(&self) -> Timestamp;

    /// Returns once [`Clock::now`] has reached `time`.
    async fn sleep_until(&self, time: Timestamp);
}
