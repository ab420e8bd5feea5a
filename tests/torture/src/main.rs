//! Runs the `downbeat` command under load while killing its processes and filling its disk. Then
//! it compares what clients were told, what agents received and what the store holds. With
//! `--power-cuts` it cuts the machine's power instead.
//!
//! It knows Downbeat only as a user does: by its command line and its HTTP API.

mod check;
mod faults;
mod history;
mod load;
mod power;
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
use self::history::History;
use self::rig::disk::FileSystem;
use self::rig::{Rig, sandbox};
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
    /// Cut the power this many times instead, which discards all that was not synced. Needs root.
    #[arg(long, value_name = "CUTS", conflicts_with_all = ["kills", "kills_per_round", "nodes"])]
    power_cuts: Option<u64>,
    /// Take out these syncs, one kind at a time, and fail unless power cuts find that [default: all]
    #[arg(long, num_args = 0.., value_name = "SYNCS", conflicts_with_all = ["kills", "nodes", "power_cuts"])]
    planted: Option<Vec<power::Data>>,
    /// What the disk has whose power is cut. The rounds take each in turn.
    #[arg(long, value_delimiter = ',', default_value = "ext4,btrfs")]
    file_system: Vec<FileSystem>,
    /// The program to torture
    #[arg(long, value_name = "FILE")]
    downbeat: PathBuf,
}

fn main() -> Result<ExitCode> {
    rig::run_agent_if_asked()?;
    let options = Options::parse();
    if !sandbox::is_entered() {
        return sandbox::run_again_inside(
            options.power_cuts.is_some() || options.planted.is_some(),
        );
    }
    let mut seed = u64::from(options.seed.unwrap_or_else(|| fastrand::u32(..)));
    if let Some(planted) = &options.planted {
        return power::run_planted(&options.downbeat, options.file_system[0], planted, seed);
    }
    if let Some(cuts) = options.power_cuts {
        return power::run(&options.downbeat, &options.file_system, cuts, seed);
    }
    let mut total = Tally::default();
    while total.kills() < options.kills {
        let kills = options.kills_per_round.min(options.kills - total.kills());
        let rig = Rig::new(&options.downbeat, options.nodes)?;
        let (history, mut tally) = round::play(&rig, seed, kills)?;
        tally.add_work(&history);
        println!("seed {seed}, {}: {tally}", FaultSet::of(seed));
        if !passes(&rig, &history)? {
            return Ok(ExitCode::FAILURE);
        }
        total.add(tally);
        seed += 1;
    }
    println!("every promise held: {total}");
    Ok(ExitCode::SUCCESS)
}

/// Checks a round. If it has broken a promise, says how, and keeps the evidence.
fn passes(rig: &Rig, history: &History) -> Result<bool> {
    let violations = check::all(history);
    if !violations.is_empty() {
        violations.iter().for_each(|violation| println!("{violation}"));
        println!("the evidence is in {}", rig.keep_evidence(history)?.display());
    }
    Ok(violations.is_empty())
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
