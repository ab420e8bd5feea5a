//! `cargo xtask torture`

use anyhow::Result;

use crate::cargo::{cargo, root, run};

/// Kill the real binary's processes under load, and check that it keeps its promises
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Torture {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Torture {
    pub fn run(self) -> Result<()> {
        // A debug build, so that an overflow or a broken assertion does not go unseen.
        run(&mut cargo("build --locked --package downbeat"))?;
        let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
        let downbeat = root().join(target).join("debug/downbeat");
        run(cargo("run --locked --package torture --example torture -- --downbeat")
            .arg(downbeat)
            .args(self.arguments))
    }
}
