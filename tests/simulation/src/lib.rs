//! A deterministic simulation of the real host and the real rules.
//!
//! The host runs on one thread, and every call that it makes to a port waits in a queue. One
//! seeded random source decides which call is served next, what goes wrong with it, what clients
//! and agents do, and when time passes. So a seed is a whole history, and it replays exactly.
//!
//! | Module | Its part |
//! |---|---|
//! | `world` | Runs a history: a phase with faults, then one in which everything must settle. |
//! | `side_run` | Tries a restore and a full disk on copies of a history, which goes on without them. |
//! | `fault_rates` | How often each fault occurs in one history. |
//! | `process`, `ports` | One run of the host, from start to crash, and its ports. |
//! | `agents`, `clients` | Simulated agents and clients. |
//! | `folder` | The files that agents write, and their snapshots. |
//! | `audit` | The invariants, checked at each commit, call and reply. |

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a test fails by panic")]

mod agents;
mod audit;
mod clients;
mod fault_rates;
mod folder;
mod ports;
mod process;
mod random;
mod schedules;
mod side_run;
mod world;

use std::collections::BTreeMap;

pub use audit::{Invariant, Violation};

/// How often each notable thing happened: commands, faults and outcomes.
pub type Tally = BTreeMap<String, u64>;

/// Plays the history of `seed`, and counts what happens in it.
///
/// `tracer`, if there is one, gets a line for everything that happens.
pub fn simulate(
    seed: u64,
    tally: &mut Tally,
    tracer: Option<&mut dyn FnMut(String)>,
) -> Result<(), Violation> {
    let tracer = tracer.map(|tracer| tracer as _);
    world::World::new(random::Random::new(seed), tally, tracer).play()
}
