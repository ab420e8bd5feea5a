//! The database's time, which is the same on every node.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use downbeat_domain::Timestamp;
use downbeat_ports::Clock;

/// The clock is left alone while it is this close, so that it does not jitter back and forth.
const TOLERANCE: Duration = Duration::from_millis(50);

/// A [`Clock`] that follows the database's, whatever this machine's own says.
///
/// It runs on the machine's monotonic clock, and is set whenever it is found to be off.
#[derive(Debug, Clone)]
pub struct DatabaseClock(Arc<Mutex<Reading>>);

/// The database's `time`, and the local instant `at` which the reply arrived.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) time: Timestamp,
    pub(crate) at: Instant,
    pub(crate) round_trip: Duration,
}

impl Reading {
    fn time_at(&self, instant: Instant) -> Timestamp {
        self.time + instant.saturating_duration_since(self.at)
    }
}

impl DatabaseClock {
    pub(crate) fn new(reading: Reading) -> Self {
        Self(Arc::new(Mutex::new(reading)))
    }

    /// Sets the clock if `reading` proves it wrong. A slow round trip proves little.
    pub(crate) fn correct(&self, reading: Reading) {
        let mut anchor = self.anchor();
        let shown = anchor.time_at(reading.at);
        let is_behind = reading.time.since(shown) > TOLERANCE;
        let is_ahead = shown.since(reading.time) > TOLERANCE + reading.round_trip;
        if is_behind || is_ahead {
            *anchor = reading;
        }
    }

    fn anchor(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Clock for DatabaseClock {
    fn now(&self) -> Timestamp {
        self.anchor().time_at(Instant::now())
    }

    async fn sleep_until(&self, time: Timestamp) {
        while self.now() < time {
            tokio::time::sleep(time.since(self.now())).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_set_only_by_a_reading_that_proves_it_wrong() {
        let start = Instant::now();
        let reading = |time, after, round_trip| Reading {
            time: Timestamp::from_millis(time),
            at: start + Duration::from_millis(after),
            round_trip: Duration::from_millis(round_trip),
        };
        for (said, round_trip, shown) in [
            (11_020, 1, 11_000),
            (10_980, 1, 11_000),
            (10_500, 600, 11_000),
            (10_500, 1, 10_500),
            (90_000, 600, 90_000),
        ] {
            let clock = DatabaseClock::new(reading(10_000, 0, 1));
            let later = reading(said, 1000, round_trip);
            clock.correct(later);
            assert_eq!(clock.anchor().time_at(later.at).millis(), shown, "{said}, {round_trip}");
        }
    }
}
