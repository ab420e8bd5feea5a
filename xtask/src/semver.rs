//! `cargo xtask semver`

use anyhow::Result;

use crate::cargo::{cargo, require, run};

/// Check that the libraries' API has only grown since a commit
#[derive(clap::Args)]
pub struct Semver {
    /// The commit, branch or tag to compare with
    #[arg(value_name = "REF")]
    baseline: String,
}

impl Semver {
    pub fn run(self) -> Result<()> {
        require("semver-checks")?;
        // Judged as a minor release, so that a new version number excuses no break.
        run(cargo("semver-checks --workspace --release-type minor --baseline-rev")
            .arg(self.baseline))
    }
}
