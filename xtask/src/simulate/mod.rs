//! `cargo xtask simulate`

mod bugs;
mod plant;

use anyhow::Result;

use crate::cargo::{cargo, run};

/// Play random histories of the real host, with faults, and check every invariant
#[derive(clap::Args)]
pub struct Simulate {
    /// How many histories to play
    #[arg(long, default_value_t = 10_000)]
    histories: u64,
    /// The seed of the first; the others follow it
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Play this one seed, and print all that happens in it
    #[arg(long, value_name = "SEED", conflicts_with_all = ["histories", "from"])]
    replay: Option<u64>,
    /// Plant each of a list of bugs in a copy of the code, and see that a history exposes it
    #[arg(long, conflicts_with = "replay")]
    planted: bool,
    /// Plant only the bugs whose name holds one of these
    #[arg(long, value_name = "TEXT", requires = "planted")]
    only: Vec<String>,
}

impl Simulate {
    pub fn run(self) -> Result<()> {
        let Self { histories, from, replay, planted, only } = self;
        if planted {
            return plant::each_bug(&only, from, histories);
        }
        let seeds = replay.map_or(format!("{from} {histories}"), |seed| seed.to_string());
        run(cargo("run --locked --profile simulation --package downbeat-simulation --")
            .args(seeds.split(' ')))
    }
}
