//! Rounds in which the power is cut, again and again, under the home and the user's folders.

mod cuts;
mod inspect;
mod planted;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;

pub use self::cuts::{Moment, Trigger};
pub use self::inspect::Acknowledged;
pub use self::planted::Data;
use crate::check;
use crate::history::History;
use crate::load::{attendant, lander, readers, undoer, users};
use crate::rig::Rig;
use crate::rig::disk::FileSystem;
use crate::round::{self, Cast};
use crate::tally::Tally;

/// A round ends with a wait until all is at rest, and an audit of its whole history.
const CUTS_PER_ROUND: u64 = 20;
/// How many cuts a missing sync may survive.
const CUTS_PER_PLANTED: u64 = 5;

/// None of them runs the command, which would start a daemon while the power is off.
const CAST: Cast = Cast {
    users: &[lander::land, undoer::undo_and_redo, users::over_http, users::over_http],
    observers: &[attendant::attend, readers::over_http],
};

/// Cuts the power `cuts` times, on each of `file_systems` in turn.
pub fn run(
    downbeat: &Path,
    file_systems: &[FileSystem],
    cuts: u64,
    first_seed: u64,
) -> Result<ExitCode> {
    let mut total = Tally::default();
    for (seed, &file_system) in (first_seed..).zip(file_systems.iter().cycle()) {
        let cuts = CUTS_PER_ROUND.min(cuts - total.cuts());
        if cuts == 0 {
            break;
        }
        let rig = Rig::on_disk(downbeat, file_system, None)?;
        let (history, tally) = play(&rig, seed, cuts, None)?;
        println!("seed {seed}, on {file_system:?}: {tally}");
        if !crate::passes(&rig, &history)? {
            return Ok(ExitCode::FAILURE);
        }
        total.add(tally);
    }
    println!("every promise held: {total}");
    Ok(ExitCode::SUCCESS)
}

/// Takes out the syncs of each of `planted`, or of every kind, and fails unless that is found.
pub fn run_planted(
    downbeat: &Path,
    file_system: FileSystem,
    planted: &[Data],
    seed: u64,
) -> Result<ExitCode> {
    for &data in if planted.is_empty() { Data::value_variants() } else { planted } {
        let scratch = tempfile::tempdir()?;
        let library = data.library_without_syncs(scratch.path())?;
        let rig = Rig::on_disk(downbeat, file_system, Some(library))?;
        let (history, tally) = play(&rig, seed, CUTS_PER_PLANTED, Some(data.moment()))?;
        let Some((_, loss)) = history.losses.iter().find(|(lost, _)| *lost == data) else {
            check::all(&history).iter().for_each(|violation| println!("{violation}"));
            println!("{data:?} was not synced, and that was not found: {tally}");
            return Ok(ExitCode::FAILURE);
        };
        println!("{data:?} was not synced, and cut {} found it: {loss}", tally.cuts());
    }
    println!("every missing sync was found");
    Ok(ExitCode::SUCCESS)
}

fn play(rig: &Rig, seed: u64, cuts: u64, only_at: Option<Moment>) -> Result<(History, Tally)> {
    let (history, mut tally) =
        round::play_with(rig, seed, &CAST, |load, rng| cuts::inject(load, cuts, only_at, rng))?;
    tally.add_work(&history);
    Ok((history, tally))
}
