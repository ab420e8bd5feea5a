//! Shows that the simulation can fail. The working tree is never touched.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::bugs::BUGS;
use crate::cargo::{cargo, root};

/// The simulation's exit status when an invariant is broken.
const VIOLATED: i32 = 3;
const SHOWN_CHARS: usize = 90;

pub fn each_bug(only: &[String], from: u64, histories: u64) -> Result<()> {
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|text| name.contains(text));
    let bugs = Vec::from_iter(BUGS.iter().filter(|bug| is_wanted(bug.name)));
    ensure!(!bugs.is_empty(), "no bug has such a name");
    let copy = root().join("target/planted");
    let (mut missed, mut last_seed) = (Vec::new(), from);
    for bug in &bugs {
        mirror(root(), &copy).context("cannot copy the workspace")?;
        let file = copy.join(bug.file);
        fs::write(&file, bug.planted_in(&fs::read_to_string(&file)?)?)?;
        match first_violation(&copy, from, histories)? {
            Some((seed, evidence)) => {
                println!("caught  {}\n        seed {seed}: {evidence}", bug.name);
                last_seed = last_seed.max(seed);
            }
            None => {
                println!("MISSED  {}", bug.name);
                missed.push(bug.name);
            }
        }
    }
    ensure!(missed.is_empty(), "no history exposed: {}", missed.join("; "));

    // A fault that is there anyway would pass for each of the bugs.
    mirror(root(), &copy)?;
    if let Some((seed, evidence)) = first_violation(&copy, from, last_seed - from + 1)? {
        bail!("seed {seed} fails with no bug planted: {evidence}");
    }
    println!("all {} bugs are caught, and the same seeds pass without them", bugs.len());
    Ok(())
}

fn first_violation(workspace: &Path, from: u64, count: u64) -> Result<Option<(u64, String)>> {
    // Unoptimised, because each bug takes longer to build than to find.
    let output = cargo(&format!("run --quiet --package downbeat-simulation -- {from} {count}"))
        .current_dir(workspace)
        .env("CARGO_TARGET_DIR", workspace.join("target"))
        .output()
        .context("cannot run cargo")?;
    if output.status.success() {
        return Ok(None);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.code() == Some(VIOLATED), "the simulation did not run:\n{stderr}");
    let stdout = String::from_utf8_lossy(&output.stdout);
    let (seed, evidence) = stdout
        .strip_prefix("seed ")
        .and_then(|rest| rest.split_once(": "))
        .with_context(|| format!("the simulation named no seed: {stdout}"))?;
    Ok(Some((seed.parse()?, evidence.trim().chars().take(SHOWN_CHARS).collect())))
}

/// Makes `to` hold the sources in `from`. A file that is equal is left, so it is not built again.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let is_source = !matches!(name.to_str(), Some("target" | "node_modules" | ".git"));
        if is_source && kind.is_dir() {
            mirror(&entry.path(), &to.join(name))?;
        } else if is_source && kind.is_file() {
            let (content, copy) = (fs::read(entry.path())?, to.join(name));
            if !fs::read(&copy).is_ok_and(|copied| copied == content) {
                fs::write(copy, content)?;
            }
        }
    }
    Ok(())
}
