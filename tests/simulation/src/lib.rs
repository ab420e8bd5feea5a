//! A deterministic simulation of the real host and the real rules.
//!
//! The host runs on one thread, and every call that it makes to a port waits in a queue. One
//! seeded random source decides which call is served next, what goes wrong with it, what clients
//! and agents do, and when time passes. So a seed is a whole history, and it replays exactly.
//!
//! | Module | Its part |
//! |---|---|
//! | `world` | The course of a history: a storm, then a calm in which everything must settle. |
//! | `weather` | How often each fault strikes in one history. |
//! | `process`, `wire` | One life of the host, and its ports. |
//! | `agents`, `clients` | Everybody else. |
//! | `audit` | The invariants, checked at each commit, call and reply. |

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a test fails by panic")]

mod agents;
mod audit;
mod clients;
mod dice;
mod process;
mod weather;
mod wire;
mod world;

use std::collections::BTreeMap;

pub use audit::{Invariant, Violation};

/// How often each notable thing happened: commands, faults and outcomes.
pub type Tally = BTreeMap<String, u64>;

/// Plays the history of `seed`, and counts what happens in it.
///
/// `narrator`, if there is one, gets a line for everything that happens.
pub fn simulate(
    seed: u64,
    tally: &mut Tally,
    narrator: Option<&mut dyn FnMut(String)>,
) -> Result<(), Violation> {
    let narrator = narrator.map(|narrator| narrator as _);
    world::World::new(dice::Dice::new(seed), tally, narrator).play()
}
