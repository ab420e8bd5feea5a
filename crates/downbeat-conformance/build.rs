//! Makes the tests in `spec/` run on any store.
//!
//! Those files are links to the workspace's own tests on SQLite, so the two cannot drift apart, and
//! `cargo package` copies them in. Each test's SQLite file becomes a parameter. Nothing else changes,
//! and every line keeps its number.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const SUITES: [&str; 2] = ["host_cancel_reconciliation", "store_operations"];
/// The first line of every test's body.
const SQLITE_FIXTURE: &str = "    let database = SqliteFile::default();";
/// The tests that need more than a `Fixture`.
const DURABLE_ONLY: [&str; 1] = ["migration_reruns_without_its_row"];

fn main() -> Result<(), Box<dyn Error>> {
    for suite in SUITES {
        let source = format!("spec/{suite}.rs");
        println!("cargo::rerun-if-changed={source}");
        let scenarios = for_any_store(&fs::read_to_string(&source)?)
            .map_err(|problem| format!("{source}: {problem}"))?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{suite}.rs")), scenarios)?;
    }
    Ok(())
}

/// Turns each `#[tokio::test]` of `source` into a blocking function that takes a fixture.
fn for_any_store(source: &str) -> Result<String, String> {
    let mut output = String::new();
    let mut lines = source.lines();
    while let Some(line) = lines.next() {
        if line.starts_with("#[tokio::test") {
            let signature = lines.next().unwrap_or_default();
            let name = test_name(signature).ok_or(format!("`{signature}` is not a test"))?;
            if lines.next() != Some(SQLITE_FIXTURE) {
                return Err(format!("{name} must start with `{}`", SQLITE_FIXTURE.trim()));
            }
            let fixture = if DURABLE_ONLY.contains(&name) { "DurableFixture" } else { "Fixture" };
            output += &format!(
                "pub fn {name}(database: &dyn {fixture}) {{\n    \
                     crate::block_on({name}_steps(database)).unwrap() }}\n\
                 async fn {name}_steps(database: &dyn {fixture}) -> Result<()> {{"
            );
        } else if !is_for_the_test_crate(line) {
            output += line;
        }
        output.push('\n');
    }
    Ok(output)
}

fn test_name(signature: &str) -> Option<&str> {
    signature.strip_prefix("async fn ")?.strip_suffix("() -> Result<()> {")
}

fn is_for_the_test_crate(line: &str) -> bool {
    ["//!", "#![", "use downbeat_tests::"].iter().any(|start| line.starts_with(start))
}
