//! A clock that a test moves by hand.

use std::time::Duration;

use async_trait::async_trait;
use downbeat_domain::Timestamp;
use downbeat_ports::Clock;
use tokio::sync::watch;

/// A [`Clock`] that stands still until it is set.
#[derive(Debug)]
pub struct ManualClock {
    now: watch::Sender<Timestamp>,
}

impl ManualClock {
    /// A clock that shows `now`.
    pub fn new(now: Timestamp) -> Self {
        Self { now: watch::Sender::new(now) }
    }

    /// Jumps to `now`, forward or back, and wakes the sleepers whose time has come.
    pub fn set(&self, now: Timestamp) {
        self.now.send_replace(now);
    }

    /// Moves forward by `duration`.
    pub fn advance(&self, duration: Duration) {
        self.now.send_modify(|now| *now = *now + duration);
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.now.borrow()
    }

    async fn sleep_until(&self, time: Timestamp) {
        self.now.subscribe().wait_for(|now| *now >= time).await.expect("the clock is borrowed");
    }
}
