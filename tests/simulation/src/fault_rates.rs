//! How often each fault occurs.
//!
//! Each history switches on its own subset. One with every fault at once seldom gets far enough to
//! meet the rare states.

use std::time::Duration;

use downbeat_host::Config;

use crate::random::Random;

/// Each figure is a number of times in a thousand. The default has no faults.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FaultRates {
    /// Of writes: the host dies just before or just after the commit.
    pub crash: u32,
    /// Of store calls: it fails, at once, halfway or after its commit.
    pub store: u32,
    /// Of runtime and publisher calls: it or its reply is lost, repeated or out of sequence.
    pub link: u32,
    /// Of all calls and replies: it is held up for as much as a minute.
    pub stall: u32,
    /// Of steps: the clock jumps, forward or back.
    pub clock: u32,
    /// Of steps: an agent or its keeper dies.
    pub death: u32,
    /// Of steps: a keeper hangs, or wakes up.
    pub freeze: u32,
    /// Of steps: the row of an open operation is corrupted.
    pub corruption: u32,
    /// Of agents: it fails to start, or does not stop when asked.
    pub misbehavior: u32,
}

impl FaultRates {
    pub fn new(random: &mut Random) -> Self {
        if random.chance(50) {
            return Self::default();
        }
        let mut rate = |most| if random.chance(500) { random.within(1..=most) } else { 0 };
        Self {
            crash: rate(60),
            store: rate(120),
            link: rate(300),
            stall: rate(60),
            clock: rate(20),
            death: rate(10),
            freeze: rate(8),
            corruption: rate(3),
            misbehavior: rate(700),
        }
    }
}

/// The host's settings. Low limits are reached in short histories.
pub fn config(random: &mut Random) -> Config {
    let mut config = Config::default();
    config.timing.attempt_cap = random.one_of([2, 3, 10]);
    config.timing.idle_timeout = Duration::from_secs(random.one_of([20, 600]));
    config.tree.depth = random.one_of([2, 4]);
    config.snapshots.enabled = random.chance(500);
    config
}
