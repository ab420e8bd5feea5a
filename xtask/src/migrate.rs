//! `cargo xtask migrate`

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root};

const TEMPLATE: &str = "\
-- Say what this changes, and why. It must be able to run again on a schema that already has it,
-- and it is never edited once released.
";
/// The file that an adapter includes to embed its migrations.
const LIST: &str = "list.rs";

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
    /// A SQLite file, or a postgres:// URL
    store: String,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        match self {
            Self::New { name } => {
                for folder in migration_folders()? {
                    println!("{}", add(&folder, &name)?.display());
                }
                Ok(())
            }
            Self::Status(store) => store.ask("status"),
            Self::Apply(store) => store.ask("apply"),
        }
    }
}

impl Store {
    /// Has the adapter's own example do `action`.
    fn ask(self, action: &str) -> Result<()> {
        let (adapter, store) = match self.store.contains("://") {
            true => ("postgres", PathBuf::from(self.store)),
            false => ("sqlite", std::path::absolute(self.store)?),
        };
        let example = format!("--package downbeat-{adapter} --example migrate_{adapter}");
        let mut command = cargo(&format!("run --quiet --locked {example} -- {action}"));
        ensure!(command.env("DOWNBEAT_STORE", store).status()?.success(), "{action} failed");
        Ok(())
    }
}

fn migration_folders() -> Result<Vec<PathBuf>> {
    let crates = fs::read_dir(root().join("crates"))?.collect::<Result<Vec<_>, _>>()?;
    Ok(crates.iter().map(|it| it.path().join("migrations")).filter(|it| it.is_dir()).collect())
}

/// Writes the next migration in `folder`, and lists it.
fn add(folder: &Path, name: &str) -> Result<PathBuf> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "name a migration with a-z, 0-9 and _, such as add_labels"
    );
    let file = folder.join(format!("{:04}_{name}.sql", names(folder)?.len() + 1));
    fs::write(&file, TEMPLATE).with_context(|| format!("cannot write {}", file.display()))?;
    fs::write(folder.join(LIST), list(folder)?)?;
    Ok(file)
}

fn list(folder: &Path) -> Result<String> {
    let mut list = "// Written by `cargo xtask migrate new`.\n&[\n".to_owned();
    for (version, name) in (1..).zip(names(folder)?) {
        let file = format!("{version:04}_{name}.sql");
        writeln!(list, "    Script::new({version}, {name:?}, include_str!({file:?})),")?;
    }
    Ok(list + "]\n")
}

/// The names of the migrations in `folder`, which must be numbered from 1 with no gap or repeat.
fn names(folder: &Path) -> Result<Vec<String>> {
    let mut stems = Vec::new();
    for file in fs::read_dir(folder)? {
        stems.extend(file?.file_name().to_string_lossy().strip_suffix(".sql").map(str::to_owned));
    }
    stems.sort();
    let name = |(version, stem): (u32, &String)| {
        let name = stem.strip_prefix(&format!("{version:04}_")).map(str::to_owned);
        name.with_context(|| format!("{stem} in {} should be number {version}", folder.display()))
    };
    (1..).zip(&stems).map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_migration_of_the_workspace_is_listed() {
        let folders = migration_folders().unwrap();
        assert!(!folders.is_empty());
        for folder in folders {
            assert_eq!(fs::read_to_string(folder.join(LIST)).unwrap(), list(&folder).unwrap());
        }
    }

    #[test]
    fn a_new_migration_gets_the_next_number_and_is_listed() {
        let folder = tempfile::tempdir().unwrap();
        add(folder.path(), "first").unwrap();
        assert_eq!(add(folder.path(), "labels").unwrap(), folder.path().join("0002_labels.sql"));
        let list = fs::read_to_string(folder.path().join(LIST)).unwrap();
        assert!(list.contains(r#"(2, "labels", include_str!("0002_labels.sql"))"#), "{list}");
    }

    #[test]
    fn a_bad_name_or_a_number_used_twice_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["", "../up", "Two words"] {
            assert!(add(folder.path(), name).is_err(), "{name}");
        }
        for file in ["0001_mine.sql", "0001_yours.sql"] {
            fs::write(folder.path().join(file), "").unwrap();
        }
        assert!(add(folder.path(), "next").unwrap_err().to_string().contains("number 2"));
    }
}
