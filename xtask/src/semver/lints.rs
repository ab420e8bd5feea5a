//! Runs cargo-semver-checks on one library.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use super::rustdoc::ApiDocs;
use crate::cargo::{cargo, run};
use crate::checkout::cache;

/// Pinned, because its report is parsed and it must know the toolchain's rustdoc format.
const VERSION: &str = "0.51.0";
/// Its exit status when a lint fails.
const LINT_FAILED: i32 = 100;
const FAILURE_HEADING: &str = "--- failure ";
/// The lints that take a re-export from another crate for a removal. `released-api` replaces them.
const REPLACED_LINTS: [&str; 6] = [
    "enum_missing",
    "function_missing",
    "module_missing",
    "pub_module_level_const_missing",
    "struct_missing",
    "trait_missing",
];

/// The report of each lint by which `current` breaks the API that `library` had in `release`.
pub fn breaks(library: &str, release: &ApiDocs, current: &ApiDocs) -> Result<Vec<String>> {
    let mut command = Command::new(install_if_missing()?);
    // Judged as a minor release, so that a new version number excuses no break.
    command.args(["semver-checks", "--color", "never", "--release-type", "minor"]);
    command.arg("--baseline-rustdoc").arg(release.file(library));
    command.arg("--current-rustdoc").arg(current.file(library));
    let output = command.output()?;
    match output.status.code() {
        Some(0) => Ok(Vec::new()),
        Some(LINT_FAILED) => {
            let failures = failures_in(&String::from_utf8_lossy(&output.stdout))?;
            Ok(failures.iter().map(|failure| format!("{library}: {failure}")).collect())
        }
        _ => bail!("cannot check {library}: {}", String::from_utf8_lossy(&output.stderr)),
    }
}

/// The sections of a failed run's `report`, less those of the replaced lints.
fn failures_in(report: &str) -> Result<Vec<String>> {
    ensure!(report.contains(FAILURE_HEADING), "this report names no lint:\n{report}");
    let is_replaced = |section: &&str| {
        section.split_once(':').is_some_and(|(lint, _)| REPLACED_LINTS.contains(&lint))
    };
    let sections = report.split(FAILURE_HEADING).skip(1);
    Ok(sections.filter(|section| !is_replaced(section)).map(str::to_owned).collect())
}

fn install_if_missing() -> Result<PathBuf> {
    let folder = cache()?.join(format!("cargo-semver-checks-{VERSION}"));
    let program = folder.join("bin/cargo-semver-checks");
    if !program.exists() {
        // Unoptimised, which its own profile is not: optimising takes far longer than all its runs.
        run(cargo(&format!("install --locked --debug cargo-semver-checks@{VERSION} --root"))
            .arg(&folder)
            .args(["--config", "profile.dev.debug=false"])
            .args(["--config", r#"profile.dev.package."*".opt-level=0"#])
            .env("CARGO_INCREMENTAL", "0"))?;
    }
    Ok(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_replaced_lints_are_dropped_from_a_report() {
        let report = "\n--- failure struct_missing: moved ---\nA\n\
                      --- failure struct_pub_field_missing: gone ---\nB\n";
        assert_eq!(failures_in(report).unwrap(), ["struct_pub_field_missing: gone ---\nB\n"]);
        assert!(failures_in("a report in another format").is_err());
    }
}
