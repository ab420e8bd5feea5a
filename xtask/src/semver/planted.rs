//! Shows that both halves of the check can fail. The working tree is never touched.

use std::fs;

use anyhow::{Result, ensure};

use super::rustdoc::ApiDocs;
use super::{lints, missing_paths};
use crate::checkout::Checkout;

pub fn check(release: &ApiDocs) -> Result<()> {
    let copy = Checkout::of_working_tree("planted-breaks")?;
    let cargo = |arguments: &str| copy.cargo(arguments);

    // Every path still exists, so only a lint can find this one.
    let health = "#[derive(Debug, Clone, PartialEq, Eq)]\n#[non_exhaustive]\npub struct Health";
    let without_clone = health.replace("Clone, ", "");
    plant(&copy, "crates/downbeat-sqlite/src/check.rs", health, &without_clone)?;
    let docs = ApiDocs::build(cargo, &copy.folder().join("target"))?;
    let found = lints::breaks("downbeat_sqlite", release, &docs)?.concat();
    ensure!(found.contains("derive_trait_impl_removed"), "missed a lost `Clone`: {found}");
    println!("caught  a struct that is no longer `Clone`");

    // The lint for this one is replaced, so only `released-api` can find it.
    plant(&copy, "crates/downbeat-sqlite/src/lib.rs", "{Health, ", "{")?;
    let found = missing_paths(cargo)?.unwrap_or_default();
    ensure!(found.contains("downbeat_sqlite::Health"), "missed a lost export: {found}");
    println!("caught  a struct that is no longer exported");
    Ok(())
}

fn plant(copy: &Checkout, file: &str, sound: &str, broken: &str) -> Result<()> {
    let path = copy.folder().join(file);
    let source = fs::read_to_string(&path)?;
    ensure!(source.contains(sound), "{file} no longer holds {sound:?}");
    Ok(fs::write(path, source.replacen(sound, broken, 1))?)
}
