//! Runs the `downbeat` command under load while killing its processes and filling its disk. Then
//! it compares what clients were told, what agents received and what the store holds.
//!
//! It knows Downbeat only as a user does: by its command line and its HTTP API.

mod check;
mod faults;
mod history;
mod load;
mod rig;
mod round;
mod script;
mod tally;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use clap::Parser;

use self::faults::FaultSet;
use self::rig::sandbox;
use self::tally::Tally;

/// Kill the real binary's processes under load, and check that it keeps its promises
#[derive(Parser)]
#[command(bin_name = "cargo xtask torture")]
struct Options {
    /// How many processes to kill in all
    #[arg(long, default_value_t = 1000)]
    kills: u64,
    /// How many to kill before all must settle and is checked. Each round has a new store.
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u64).range(1..))]
    kills_per_round: u64,
    /// The seed of the first round; each later one takes the next [default: a random one]
    #[arg(long)]
    seed: Option<u32>,
    /// How many daemons to run. Two or more share a PostgreSQL, which is crashed too.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    nodes: u8,
    /// The program to torture
    #[arg(long, value_name = "FILE")]
    downbeat: PathBuf,
}

fn main() -> Result<ExitCode> {
    rig::run_agent_if_asked()?;
    let options = Options::parse();
    if !sandbox::is_entered() {
        return sandbox::run_again_inside();
    }
    let mut seed = u64::from(options.seed.unwrap_or_else(|| fastrand::u32(..)));
    let mut total = Tally::default();
    while total.kills() < options.kills {
        let kills = options.kills_per_round.min(options.kills - total.kills());
        let rig = rig::Rig::new(&options.downbeat, options.nodes)?;
        let (history, mut tally) = round::play(&rig, seed, kills)?;
        tally.add_work(&history);
        println!("seed {seed}, {}: {tally}", FaultSet::of(seed));
        let violations = check::all(&history);
        if !violations.is_empty() {
            violations.iter().for_each(|violation| println!("{violation}"));
            println!("the evidence is in {}", rig.keep_evidence(&history)?.display());
            return Ok(ExitCode::FAILURE);
        }
        total.add(tally);
        seed += 1;
    }
    println!("every promise held: {total}");
    Ok(ExitCode::SUCCESS)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn string(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// One of `choices`, which must not be empty.
fn pick<'a, T>(rng: &mut fastrand::Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}
