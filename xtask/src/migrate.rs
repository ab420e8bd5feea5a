//! `cargo xtask migrate`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root, run};

const TEMPLATE: &str = "\
-- Say what this changes, and why. It must be able to run again on a schema that already has it,
-- and it is never edited once released.
";

/// Add a migration, or see or apply those that a store lacks
#[derive(clap::Subcommand)]
pub enum Migrate {
    /// Add an empty migration to every store adapter
    New {
        /// What it does, such as `add_labels`
        name: String,
    },
    /// List the migrations, and whether a store has each
    Status(Store),
    /// Bring a store up to date, as a host does when it starts
    Apply(Store),
}

#[derive(clap::Args)]
pub struct Store {
    /// A SQLite file
    store: String,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        match self {
            Self::New { name } => {
                for file in add_to_adapters(&root().join("crates"), &name)? {
                    println!("{}", file.display());
                }
                Ok(())
            }
            Self::Status(store) => store.ask("status"),
            Self::Apply(store) => store.ask("apply"),
        }
    }
}

impl Store {
    /// Has the adapter's own `migrate` example do `action`.
    fn ask(self, action: &str) -> Result<()> {
        run(cargo("run --quiet --locked --package downbeat-sqlite --example migrate --")
            .arg(action)
            .env("DOWNBEAT_STORE", std::path::absolute(self.store)?))
    }
}

/// Writes the next migration of each crate that has migrations.
fn add_to_adapters(crates: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "name a migration with a-z, 0-9 and _, such as add_labels"
    );
    let mut added = Vec::new();
    for adapter in fs::read_dir(crates)? {
        let folder = adapter?.path().join("migrations");
        if folder.is_dir() {
            let file = folder.join(format!("{:04}_{name}.sql", last_version(&folder)? + 1));
            fs::write(&file, TEMPLATE)
                .with_context(|| format!("cannot write {}", file.display()))?;
            added.push(file);
        }
    }
    added.sort();
    Ok(added)
}

fn last_version(folder: &Path) -> Result<u32> {
    let mut last = 0;
    for file in fs::read_dir(folder)? {
        let name = file?.file_name();
        let version = name.to_str().and_then(|name| name.split_once('_')?.0.parse().ok());
        last = last.max(version.unwrap_or(0));
    }
    Ok(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_adapter_gets_its_own_next_number() {
        let crates = tempfile::tempdir().unwrap();
        let at = |path: &str| crates.path().join(path);
        for file in ["a/migrations/0009_x.sql", "b/migrations/0001_x.sql", "c/src/lib.rs"] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
        }
        let added = add_to_adapters(crates.path(), "labels").unwrap();
        assert_eq!(added, [at("a/migrations/0010_labels.sql"), at("b/migrations/0002_labels.sql")]);
        assert!(added.iter().all(|file| file.is_file()));
    }

    #[test]
    fn a_name_that_is_no_plain_word_is_refused() {
        let crates = tempfile::tempdir().unwrap();
        for name in ["", "../up", "Two words"] {
            assert!(add_to_adapters(crates.path(), name).is_err(), "{name}");
        }
    }
}
