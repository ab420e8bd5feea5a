//! This build beside the last release: each runs its own benchmark, and they take turns.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::scratch_home::output;
use crate::table::Rounds;

/// What Downbeat took in one row of a table.
#[derive(Debug, PartialEq)]
struct Row<'a> {
    work: &'a str,
    value: f64,
    unit: &'a str,
}

/// A benchmark that measures `part` once in `scratch`.
pub fn benchmark(program: &Path, scratch: &Path, part: &str) -> Command {
    let mut command = Command::new(program);
    command.args([part, "--rounds", "1", "--dir"]).arg(scratch);
    command
}

/// Prints each row that both benchmarks have.
pub fn compare(rounds: usize, mut ours: Command, mut release: Command) -> Result<()> {
    let tables = (0..rounds).map(|_| Ok([output(&mut ours)?, output(&mut release)?]));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let mut has_any = false;
    for Row { work, unit, .. } in rows(&tables[0][0]) {
        let value = |table| Some(rows(table).find(|row| row.work == work)?.value);
        let pairs = tables.iter().map(|[ours, release]| Some([value(ours)?, value(release)?]));
        if let Some(pairs) = pairs.collect() {
            Rounds(pairs).print(work, unit);
            has_any = true;
        }
    }
    ensure!(has_any, "the release has none of the rows of {ours:?}");
    Ok(())
}

fn rows(table: &str) -> impl Iterator<Item = Row<'_>> {
    table.lines().filter_map(|line| {
        let mut cells = line.split('|').skip(1).map(str::trim);
        let (work, measured) = (cells.next()?, cells.next()?);
        let (value, unit) = measured.split_once(' ').unwrap_or((measured, ""));
        Some(Row { work, value: value.parse().ok()?, unit })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_without_its_head() {
        let table =
            "| Work | Downbeat |\n|---|--:|\n| Writes | 12.5 /s | 3 /s |\n| Wake-ups | 0 | |";
        assert_eq!(
            Vec::from_iter(rows(table)),
            [
                Row { work: "Writes", value: 12.5, unit: "/s" },
                Row { work: "Wake-ups", value: 0.0, unit: "" }
            ]
        );
    }
}
