//! Measures Downbeat beside its baselines. `docs/performance.md` gives the method.
//!
//! Each part checks that the work was really done, and fails if it was not.

mod bare;
mod changes;
mod follow_up;
mod footprint;
mod latency;
mod plot;
mod postgres;
mod prose;
mod round;
mod sandbox;
mod scale;
mod scratch_home;
mod stream;
mod table;
mod writes;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};

/// Print each figure beside its baseline
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// What to measure; by default everything
    parts: Vec<Part>,
    /// How often a measurement alternates with its baseline
    #[arg(long, default_value_t = 7)]
    rounds: usize,
    /// A folder on the disk to measure
    #[arg(long, default_value = "target")]
    dir: PathBuf,
    /// How many files the repository has in which changes are measured
    #[arg(long, default_value_t = 50_000)]
    files: usize,
    /// A line for the settings of every daemon, such as `snapshots.enabled = false`
    #[arg(long, value_name = "LINE")]
    setting: Vec<String>,
    /// Draw throughput and latency against the number of callers, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// A scratch PostgreSQL database, which is left with about 1 GB of rows
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Writes,
    Stream,
    /// Needs `acpx` on PATH
    FollowUp,
    Latency,
    Scale,
    Footprint,
    Schedules,
    Changes,
    Round,
    /// Needs bubblewrap and Landlock
    Sandbox,
    /// Needs `--postgres`, and `pgbench` on PATH
    Postgres,
}

fn main() -> Result<()> {
    let Options { parts, rounds, dir, files, setting, plot, postgres } = Options::parse();
    let scratch = tempfile::Builder::new().prefix("bench-").tempdir_in(dir.canonicalize()?)?;
    let (scratch, rounds) = (scratch.path(), rounds.max(1));
    scratch_home::share_settings(scratch, &setting)?;
    table::head();
    for &part in
        Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part))
    {
        match part {
            Part::Writes => writes::measure(scratch, rounds, plot.as_deref()),
            Part::Stream => stream::measure(scratch, rounds),
            Part::FollowUp => follow_up::measure(scratch, rounds),
            Part::Latency => latency::measure(scratch),
            Part::Scale => scale::measure(scratch, rounds),
            Part::Footprint => footprint::measure(scratch),
            Part::Schedules => footprint::measure_schedules(scratch),
            Part::Changes => changes::measure(scratch, rounds, files),
            Part::Round => round::measure(scratch, rounds),
            Part::Sandbox => sandbox::measure(scratch, rounds),
            Part::Postgres => match &postgres {
                Some(url) => postgres::measure(url, rounds),
                None if parts.is_empty() => {
                    eprintln!("skipped the PostgreSQL rows; give --postgres URL");
                    continue;
                }
                None => bail!("give --postgres URL"),
            },
        }?;
    }
    Ok(())
}
