//! `cargo xtask semver`
//!
//! cargo-semver-checks compares the rustdoc of each library with that of the release. It looks at
//! one crate at a time, so it takes an item that moved to another crate and is re-exported for a
//! removed one. The package `released-api` checks for removals instead: it names every item of the
//! release, and must compile.

mod lints;
mod paths;
mod planted;
mod rustdoc;

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use self::rustdoc::ApiDocs;
use crate::cargo::{build_dir, cargo, root};
use crate::checkout::{RELEASE, commit_id};

const PATHS_FILE: &str = "tests/released-api/src/paths.rs";

/// Check that the libraries' API has only grown since the release
#[derive(clap::Args)]
pub struct Semver {
    /// Show that the check can fail, on a copy of the workspace with planted breaks
    #[arg(long)]
    planted: bool,
    /// After a release, write its list of public paths to `tests/released-api`
    #[arg(long, conflicts_with = "planted")]
    write_paths: bool,
}

impl Semver {
    pub fn run(self) -> Result<()> {
        let release = ApiDocs::of_commit(&commit_id(RELEASE)?)?;
        let paths = paths::render(&release)?;
        if self.write_paths {
            return Ok(fs::write(root().join(PATHS_FILE), paths)?);
        }
        let committed = fs::read_to_string(root().join(PATHS_FILE))?;
        ensure!(committed == paths, "{PATHS_FILE} is not the list of {RELEASE}; never edit it");
        if self.planted {
            return planted::check(&release);
        }

        let in_workspace = |arguments: &str| {
            let mut command = cargo(arguments);
            command.env("CARGO_TARGET_DIR", build_dir().join("semver"));
            command.env("CARGO_BUILD_BUILD_DIR", build_dir());
            command
        };
        let current = ApiDocs::build(in_workspace, &build_dir().join("semver"))?;
        let mut breaks = Vec::from_iter(missing_paths(in_workspace)?);
        for library in release.libraries()? {
            breaks.extend(lints::breaks(&library, &release, &current)?);
        }
        ensure!(breaks.is_empty(), "the API breaks that of {RELEASE}:\n\n{}", breaks.join("\n"));
        println!("no library breaks the API of {RELEASE}");
        Ok(())
    }
}

/// The compiler's errors, if `released-api` does not compile.
fn missing_paths(cargo: impl Fn(&str) -> Command) -> Result<Option<String>> {
    let output =
        cargo("check --quiet --workspace --locked --lib --message-format short").output()?;
    Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned()))
}
