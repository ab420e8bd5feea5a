//! The real time.

use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use downbeat_domain::Timestamp;
use downbeat_ports::Clock;

/// The operating system's clock, with tokio's timers.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    async fn sleep_until(&self, time: Timestamp) {
        // Timers do not follow the wall clock, which may be set back meanwhile.
        while self.now() < time {
            tokio::time::sleep(time.since(self.now())).await;
        }
    }
}
