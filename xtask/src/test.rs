//! `cargo xtask test`

use std::fmt;
use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::cargo::cargo;

/// Run every test and doc test, and add up the results
#[derive(clap::Args)]
pub struct Test {
    /// Run only the tests whose name holds this
    name: Option<String>,
    /// Also run the tests that need other programs, which `.ci/run` sets up
    #[arg(long)]
    include_ignored: bool,
}

impl Test {
    pub fn run(self) -> Result<()> {
        let mut tests = cargo("test --workspace --locked --no-fail-fast --")
            .args(self.include_ignored.then_some("--include-ignored"))
            .args(self.name)
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run cargo")?;
        let output = BufReader::new(tests.stdout.take().context("cargo has no output")?);
        let mut tally = Tally::default();
        for line in output.split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            writeln!(io::stdout(), "{line}")?;
            tally.read(&line);
        }
        let status = tests.wait()?;
        writeln!(io::stdout(), "{tally}")?;
        ensure!(status.success(), "the tests did not build or did not pass");
        ensure!(tally.passed > 0, "no test ran");
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    passed: u64,
    failed: u64,
    skipped: u64,
}

impl Tally {
    /// Adds the counts in `line`, if it is the one with which a test program ends.
    fn read(&mut self, line: &str) {
        let Some(result) = line.strip_prefix("test result: ") else { return };
        let words: Vec<_> = result.split(' ').collect();
        for pair in words.windows(2) {
            match (pair[0].parse::<u64>(), pair[1]) {
                (Ok(count), "passed;") => self.passed += count,
                (Ok(count), "failed;") => self.failed += count,
                (Ok(count), "ignored;") => self.skipped += count,
                _ => {}
            }
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_results_of_all_programs_are_added_up() {
        let mut tally = Tally::default();
        tally.read("test result: ok. 6 passed; 0 failed; 2 ignored; 0 measured; 9 filtered out");
        tally.read("a test that prints 100 passed; is not counted");
        tally.read("test result: FAILED. 1 passed; 3 failed; 0 ignored; 0 measured");
        assert_eq!(tally.to_string(), "7 passed, 3 failed, 2 skipped");
    }
}
