//! `cargo xtask bench`

use std::process::Command;

use anyhow::Result;

use crate::cargo::{build_dir, cargo, root, run};
use crate::checkout::{Checkout, RELEASE, commit_id};

const BUILD: &str = "build --release --locked --package downbeat --package downbeat-bench";
const PROGRAM: &str = "release/downbeat-bench";

/// Measure a release build beside its baselines
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Bench {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        run(&mut cargo(BUILD))?;
        let mut bench = Command::new(build_dir().join(PROGRAM));
        if self.arguments.iter().any(|argument| argument == "--against-release") {
            let release = Checkout::of_commit(&commit_id(RELEASE)?)?;
            run(&mut release.cargo(BUILD))?;
            bench.arg("--release-program").arg(release.folder().join("target").join(PROGRAM));
        }
        run(bench.args(self.arguments).current_dir(root()))
    }
}
