//! The daemon's clock, whose long sleeps follow the wall clock.
//!
//! Ordinary timers stand still while a laptop is suspended, and ignore a clock that is set forward.
//! A run for 3am would then be late by as long as the lid was closed.

use std::time::Duration;

use async_trait::async_trait;
use downbeat_domain::Timestamp;
use downbeat_host::SystemClock;
use downbeat_ports::Clock;

/// The longest sleep that is left to an ordinary timer.
const SHORT_SLEEP: Duration = Duration::from_secs(60);
/// How a longer one begins. Most are dropped sooner, and a wall timer costs several system calls.
const FIRST_SLEEP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct WallClock(SystemClock);

#[async_trait]
impl Clock for WallClock {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    async fn sleep_until(&self, time: Timestamp) {
        if time.since(self.now()) > SHORT_SLEEP {
            tokio::time::sleep(FIRST_SLEEP).await;
        }
        while time.since(self.now()) > SHORT_SLEEP {
            if let Err(error) = wall_timer(time).await {
                tracing::debug!(%error, "the clock is looked at each minute instead");
                tokio::time::sleep(SHORT_SLEEP).await;
            }
        }
        self.0.sleep_until(time).await;
    }
}

/// Returns when the wall clock shows `time`, however it gets there.
#[cfg(target_os = "linux")]
async fn wall_timer(time: Timestamp) -> std::io::Result<()> {
    use rustix::time::{
        self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
    };
    use tokio::net::unix::pipe::Receiver;

    let timer = time::timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC)?;
    let it_value = Timespec { tv_sec: time.millis() / 1000, tv_nsec: 0 };
    let once = Itimerspec { it_interval: Timespec::default(), it_value };
    time::timerfd_settime(&timer, TimerfdTimerFlags::ABSTIME, &once)?;
    // It is no pipe, but it becomes readable as one does, and is never read.
    Receiver::from_owned_fd_unchecked(timer)?.readable().await
}

#[cfg(not(target_os = "linux"))]
async fn wall_timer(_: Timestamp) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_wall_timer_rings_for_a_time_that_has_come_and_not_for_one_to_come() {
        let now = WallClock::default().now();
        tokio::select! {
            biased;
            rang = wall_timer(now + Duration::MAX) => panic!("it rang early: {rang:?}"),
            rang = wall_timer(now) => rang.unwrap(),
        }
    }
}
