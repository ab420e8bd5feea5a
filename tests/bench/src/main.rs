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
mod release;
mod round;
mod sandbox;
mod scale;
mod scratch_home;
mod slow_disk;
mod stream;
mod table;
mod writes;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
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
    /// Have the last release as the baseline, in the parts that it has
    #[arg(long, conflicts_with = "plot")]
    against_release: bool,
    /// A second scratch database, for the release
    #[arg(long, value_name = "URL", requires = "against_release", requires = "postgres")]
    release_postgres: Option<String>,
    /// The release's benchmark, which xtask builds
    #[arg(long, hide = true, required_if_eq("against_release", "true"))]
    release_program: Option<PathBuf>,
    /// Leave out the rows that the release lacks
    #[arg(long, hide = true)]
    as_release: bool,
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

impl Part {
    fn is_in_release(self) -> bool {
        !matches!(self, Self::Schedules | Self::Changes | Self::Round | Self::Sandbox)
    }
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    options.rounds = options.rounds.max(1);
    let scratch =
        tempfile::Builder::new().prefix("bench-").tempdir_in(options.dir.canonicalize()?)?;
    scratch_home::share_settings(scratch.path(), &options.setting)?;
    if !options.as_release {
        let benches = [Some(std::env::current_exe()?), options.release_program.clone()];
        benches.iter().flatten().try_for_each(|bench| scratch_home::evict_program(bench))?;
    }
    let mut parts = options.parts.clone();
    if parts.is_empty() {
        parts.extend(Part::value_variants());
        parts.retain(|part| part.is_in_release() || !options.against_release);
        if options.postgres.is_none() {
            eprintln!("skipped the PostgreSQL rows; give --postgres URL");
            parts.retain(|part| *part != Part::Postgres);
        }
    }
    table::head(if options.against_release { "The release" } else { "Baseline" });
    parts.into_iter().try_for_each(|part| match &options.release_program {
        Some(program) => options.compare(part, scratch.path(), program),
        None => options.measure(part, scratch.path()),
    })
}

impl Options {
    fn measure(&self, part: Part, scratch: &Path) -> Result<()> {
        let Self { rounds, files, as_release, .. } = *self;
        match part {
            Part::Writes => writes::measure(scratch, rounds, self.plot.as_deref(), !as_release),
            Part::Stream => stream::measure(scratch, rounds),
            Part::FollowUp => follow_up::measure(scratch, rounds),
            Part::Latency => latency::measure(scratch, rounds),
            Part::Scale => scale::measure(scratch, rounds),
            Part::Footprint => footprint::measure(scratch),
            Part::Schedules => footprint::measure_schedules(scratch),
            Part::Changes => changes::measure(scratch, rounds, files),
            Part::Round => round::measure(scratch, rounds),
            Part::Sandbox => sandbox::measure(scratch, rounds),
            Part::Postgres => {
                postgres::measure(self.postgres.as_ref().context("give --postgres URL")?, rounds)
            }
        }
    }

    fn compare(&self, part: Part, scratch: &Path, program: &Path) -> Result<()> {
        let name = part.to_possible_value().filter(|_| part.is_in_release());
        let name = name.context("the release has no such part")?;
        let mut ours = release::benchmark(&std::env::current_exe()?, scratch, name.get_name());
        let mut theirs = release::benchmark(program, scratch, name.get_name());
        ours.arg("--as-release").args(self.setting.iter().flat_map(|line| ["--setting", line]));
        if part == Part::Postgres {
            let urls = self.postgres.as_ref().zip(self.release_postgres.as_ref());
            let (url, other) = urls.context("give --postgres URL and --release-postgres URL")?;
            ours.args(["--postgres", url]);
            theirs.args(["--postgres", other]);
        }
        release::compare(self.rounds, ours, theirs)
    }
}
