//! A whole command that prompts a warm agent, beside the same with `acpx`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::scratch_home::{ScratchHome, agent, output};
use crate::table::{Rounds, timed};

pub fn measure(scratch: &Path, rounds: usize) -> Result<()> {
    let (home, agent) = (ScratchHome::new(scratch, "follow-up")?, agent()?.join(" "));
    let acpx = |arguments: &[&str]| {
        let mut acpx = Command::new("acpx");
        acpx.args(["--agent", &agent, "--format", "quiet"]).args(arguments);
        output(acpx.env("HOME", &home.path).current_dir(&home.path))
    };
    let baseline = || {
        ensure!(acpx(&["prompt", "hi"])?.trim() == "ok", "acpx gave no answer");
        Ok(())
    };
    acpx(&["sessions", "new"])?;
    let taken = baseline().and_then(|()| home.warm(1)).and_then(|()| {
        Rounds::take(rounds * 3, || timed(|| home.follow_up("s0")), || timed(baseline))
    });
    acpx(&["sessions", "close"])?;
    taken?.print("A follow-up prompt, whole command", "ms");
    Ok(())
}
