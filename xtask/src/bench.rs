//! `cargo xtask bench`

use std::process::Command;

use anyhow::Result;

use crate::cargo::{cargo, root, run};

/// Measure a release build beside its baselines
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Bench {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        run(&mut cargo("build --release --locked --package downbeat --package downbeat-bench"))?;
        let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
        let bench = root().join(target).join("release/downbeat-bench");
        run(Command::new(bench).args(self.arguments).current_dir(root()))
    }
}
