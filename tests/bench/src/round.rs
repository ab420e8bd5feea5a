//! A round of a goal in a small repository, beside a follow-up prompt there.
//!
//! Both go over HTTP, so that neither includes a client's start. In both the agent edits one file.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::scratch_home::{ScratchHome, output};
use crate::table::{Rounds, timed};

const FILES: usize = 100;
/// How many turns one measurement is the mean of.
const TURNS: u32 = 20;
const EDIT: &str = "append 0";

pub fn measure(scratch: &Path, rounds: usize) -> Result<()> {
    let home = ScratchHome::new(scratch, "round")?;
    let repository = scratch.join("small-repository");
    fs::create_dir(&repository)?;
    (0..FILES).try_for_each(|name| fs::write(repository.join(name.to_string()), "line\n"))?;
    for arguments in [["init", "-q"], ["add", "-A"]] {
        output(Command::new("git").args(arguments).current_dir(&repository))?;
    }
    output(home.command(&["run", "--session", "s", EDIT]).current_dir(&repository))?;

    let run = |body: &Value| -> Result<Value> {
        home.http("POST /v1/sessions/s/turns", &body.to_string())?;
        Ok(serde_json::from_reader(home.http("GET /v1/sessions/s/wait?timeout_ms=60000", "")?)?)
    };
    // The check costs a shell's start, always fails, and asks for the next edit.
    let goal = json!({ "until": format!("echo {EDIT}; false"), "budget": { "max_turns": TURNS } });
    let goal = || {
        let ended = run(&json!({ "prompt": EDIT, "goal": goal }))?;
        ensure!(ended["goal"]["changes"]["added"] == TURNS, "not every round was run: {ended}");
        Ok(())
    };
    let follow_up = |_| {
        let ended = run(&json!({ "prompt": EDIT }))?;
        ensure!(ended["turn"]["changes"]["added"] == 1, "the prompt made no edit: {ended}");
        Ok(())
    };
    let of_one = |millis: f64| millis / f64::from(TURNS);
    let measured = || {
        let taken = timed(goal)?;
        // A paused goal would hold the prompts back.
        home.http("POST /v1/sessions/s/goal/cancel", "{}")?;
        Ok(of_one(taken))
    };
    let baseline = || timed(|| (0..TURNS).try_for_each(follow_up)).map(of_one);
    let work = format!("A goal's round in {FILES} files, beside a follow-up prompt there");
    Rounds::take(rounds, measured, baseline)?.print(&work, "ms");
    Ok(())
}
