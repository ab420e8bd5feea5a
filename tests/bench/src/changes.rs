//! Turns in large repositories, beside `git status`; and what their snapshots cost on disk.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::scratch_home::{ScratchHome, output};
use crate::table::{Rounds, rounded, row, timed};

const FILES_IN_A_FOLDER: usize = 100;
const SMALL_TURNS: u32 = 100;
/// What a turn may add on disk beside twice its changed bytes: trees, a commit and its mark.
const BYTES_FOR_A_TURN: f64 = 16384.0;
/// What the benchmarks' agent appends to a file.
const CHANGED_BYTES: f64 = 5.0;

pub fn measure(scratch: &Path, rounds: usize, files: usize) -> Result<()> {
    let home = ScratchHome::new(scratch, &format!("changes-{files}"))?;
    let settings = home.path.join("config.toml");
    fs::write(&settings, fs::read_to_string(&settings)? + "\nsnapshots.timeout = '10m'")?;
    let repository = scratch.join(format!("repository-{files}"));
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "gc.auto=0"]);
        output(git.args(arguments).current_dir(&repository)).map(drop)
    };
    let edit = |session: &str, folder: &Path| {
        let mut run = home.command(&["run", "--session", session, "append 0/0"]);
        output(run.current_dir(folder))?;
        let patch = home.run(&["diff", session, "--turn", "last"])?;
        ensure!(patch.ends_with("\n+line\n") && patch.matches("\n+line").count() == 1, "{patch}");
        Ok(())
    };

    populate(&repository, files)?;
    git(&["init", "-q"])?;
    let add = timed(|| git(&["add", "-A"]))?;
    git(&["commit", "-qm", "all"])?;
    let first = timed(|| edit("first", &repository))?;
    print_once(&format!("The first turn in {files} files, beside `git add`"), first, add);

    let status = || timed(|| git(&["status", "--porcelain"]));
    status()?;
    let warm = || {
        // As between real turns, so that the last edit is no longer too recent to be trusted.
        std::thread::sleep(Duration::from_millis(50));
        timed(|| edit("first", &repository))
    };
    let work = format!("A warm turn and its diff in {files} files, beside `git status`");
    Rounds::take(rounds, warm, status)?.print(&work, "ms");

    let second = scratch.join(format!("worktree-{files}"));
    let checkout = timed(|| git(&["worktree", "add", "-q", &second.to_string_lossy()]))?;
    let first = timed(|| edit("second", &second))?;
    print_once("The first turn in a second worktree, beside making that", first, checkout);

    let size = || -> Result<f64> {
        let du = || output(Command::new("du").arg("-sk").arg(home.path.join("snapshots")));
        // It fails if the daemon's repacking removes a file at that moment.
        let printed = du().or_else(|_| du())?;
        Ok(printed.split_whitespace().next().unwrap_or_default().parse::<f64>()? * 1024.0)
    };
    let before = size()?;
    (0..SMALL_TURNS).try_for_each(|_| edit("first", &repository))?;
    let added = (size()? - before) / f64::from(SMALL_TURNS);
    let allowed = 2.0 * CHANGED_BYTES + BYTES_FOR_A_TURN;
    let work = format!("Disk that each of {SMALL_TURNS} small turns adds there");
    let show = |bytes| format!("{} bytes", rounded(bytes));
    row(&work, &show(added), &show(allowed), added / allowed);
    Ok(())
}

/// Makes `files` different files of about 1 kB.
fn populate(repository: &Path, files: usize) -> Result<()> {
    for number in 0..files {
        let folder = repository.join((number / FILES_IN_A_FOLDER).to_string());
        fs::create_dir_all(&folder)?;
        let text: String =
            (0..40).map(|line| format!("let value_{line} = {number} + {line};\n")).collect();
        fs::write(folder.join((number % FILES_IN_A_FOLDER).to_string()), text)?;
    }
    Ok(())
}

fn print_once(work: &str, measured: f64, baseline: f64) {
    let show = |ms| format!("{} ms", rounded(ms));
    row(work, &show(measured), &show(baseline), measured / baseline);
}
