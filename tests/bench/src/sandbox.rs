//! An agent's start and a follow-up in each kind of sandbox, beside the same with none.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::scratch_home::ScratchHome;
use crate::table::{self, percentile, rounded, timed};

pub fn measure(scratch: &Path, rounds: usize) -> Result<()> {
    for mechanism in ["bubblewrap", "landlock"] {
        let home = ScratchHome::new(scratch, mechanism)?;
        let file = home.path.join("config.toml");
        let settings = fs::read_to_string(&file)?;
        fs::write(file, format!("{settings}\nsandbox.mechanism = '{mechanism}'"))?;
        let folder = scratch.join(format!("{mechanism}-folder"));
        fs::create_dir(&folder)?;
        let folder = folder.to_string_lossy();
        let turn = |session: &str, level: &str| {
            let run = ["run", "--session", session, "--cwd", &folder, "--sandbox", level, "hi"];
            ensure!(home.run(&run)?.trim() == "ok", "no answer came");
            Ok(())
        };

        let sessions = Cell::new(0);
        let start = |level: &str| {
            let session = format!("s{}", sessions.replace(sessions.get() + 1));
            let took = timed(|| turn(&session, level))?;
            ensure!(home.json(&["show", &session])?["sandbox"] == level, "it was not {level}");
            home.run(&["close", &session])?;
            Ok(took)
        };
        let follow_up = |level: &str| timed(|| turn(level, level));
        compare(&format!("An agent's start under {mechanism}"), rounds, start)?;
        compare(&format!("A follow-up under {mechanism}"), rounds, follow_up)?;
    }
    Ok(())
}

/// Prints the milliseconds that the sandbox adds to `work`, which takes a level and times itself.
fn compare(what: &str, rounds: usize, work: impl Fn(&str) -> Result<f64>) -> Result<()> {
    let round = |_| Ok([work("workspace")?, work("off")?]);
    // The first warms up.
    let taken = (0..=rounds * 3).map(round).collect::<Result<Vec<_>>>()?.split_off(1);
    let median = |pick: fn(&[f64; 2]) -> f64| percentile(taken.iter().map(pick), 50);
    let show = |value| format!("{} ms", rounded(value));
    let (confined, free) = (show(median(|pair| pair[0])), show(median(|pair| pair[1])));
    table::row(&format!("{what}, ms added"), &confined, &free, median(|pair| pair[0] - pair[1]));
    Ok(())
}
