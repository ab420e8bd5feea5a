//! Builds the description of each library's API, as rustdoc's JSON.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root, run};
use crate::checkout::{Checkout, cache};

/// A folder with a JSON file for each library.
pub struct ApiDocs {
    folder: PathBuf,
}

impl ApiDocs {
    /// Builds them with `cargo`, whose target folder is `target`.
    pub fn build(cargo: impl Fn(&str) -> Command, target: &Path) -> Result<Self> {
        let folder = target.join("doc");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        run(cargo("doc --quiet --workspace --locked --no-deps --lib --exclude released-api")
            .env("RUSTDOC", root().join("xtask/rustdoc-json.sh")))?;
        Ok(Self { folder })
    }

    /// Those of `commit`. They are built once for each version of the toolchain.
    pub fn of_commit(commit: &str) -> Result<Self> {
        let version = String::from_utf8(cargo("--version").output()?.stdout)?;
        let version = version.split(' ').nth(1).context("cargo gave no version")?;
        let cached = Self { folder: cache()?.join(format!("api-{commit}-{version}")) };
        if !cached.folder.exists() {
            let checkout = Checkout::of_commit(commit)?;
            let target = checkout.folder().join("target");
            let built = Self::build(|arguments| checkout.cargo(arguments), &target)?;
            fs::create_dir_all(cache()?)?;
            // The folder appears whole or not at all.
            let partial = tempfile::tempdir_in(cache()?)?;
            for library in published_libraries(checkout.folder())? {
                fs::copy(built.file(&library), partial.path().join(format!("{library}.json")))?;
            }
            fs::rename(partial.keep(), &cached.folder)?;
        }
        Ok(cached)
    }

    /// The crate name of each library, in order.
    pub fn libraries(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let file = entry?.file_name();
            names.extend(file.to_string_lossy().strip_suffix(".json").map(str::to_owned));
        }
        ensure!(!names.is_empty(), "{} is empty; delete it", self.folder.display());
        names.sort();
        Ok(names)
    }

    pub fn file(&self, library: &str) -> PathBuf {
        self.folder.join(format!("{library}.json"))
    }
}

/// The crate names of the libraries in `crates/`.
fn published_libraries(workspace: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(workspace.join("crates"))? {
        let entry = entry?;
        if entry.path().join("src/lib.rs").exists() {
            names.push(entry.file_name().to_string_lossy().replace('-', "_"));
        }
    }
    Ok(names)
}
