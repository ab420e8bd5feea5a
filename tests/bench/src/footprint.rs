//! Memory, and what is done while there is nothing to do, as `/proc` shows them.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::scratch_home::ScratchHome;
use crate::table::{rounded, row};

const IDLE_SESSIONS: usize = 10;
const STREAMING_SESSIONS: usize = 200;
const SCHEDULES: usize = 10_000;
const SECONDS: usize = 15;
/// Longer than threads with no work take to end.
const SETTLING: Duration = Duration::from_secs(12);
const WATCHED: Duration = Duration::from_secs(20);

pub fn measure(scratch: &Path) -> Result<()> {
    let home = ScratchHome::new(scratch, "footprint")?;
    let print = |work, mb: f64| row(work, &format!("{} MB", rounded(mb)), "", mb);
    home.run(&["ls"])?;
    let daemon = home.json(&["daemon", "status"])?["pid"].to_string();
    print("Memory of a daemon just after its first two commands", megabytes(&daemon)?);
    sleep(SETTLING);
    print("Memory of an idle daemon", megabytes(&daemon)?);

    home.warm(IDLE_SESSIONS)?;
    sleep(SETTLING);
    print("Memory of an idle daemon after ten turns", megabytes(&daemon)?);
    let keepers = children(&daemon)?;
    ensure!(keepers.len() == IDLE_SESSIONS, "{} keepers were found", keepers.len());
    let guards = keepers.iter().map(|keeper| children(keeper)).collect::<Result<Vec<_>>>()?;
    let helpers = [keepers, guards.concat()].concat();
    let each =
        helpers.iter().map(|pid| megabytes(pid)).sum::<Result<f64>>()? / IDLE_SESSIONS as f64;
    print("Memory of a keeper with its guard", each);

    let wake_ups = || helpers.iter().chain([&daemon]).map(|pid| wake_ups(pid)).sum::<Result<f64>>();
    let before = wake_ups()?;
    sleep(WATCHED);
    let woken = (wake_ups()? - before).abs();
    row("Wake-ups of all those in 20 idle seconds", &rounded(woken), "", woken);

    home.warm(STREAMING_SESSIONS)?;
    home.prompt_all(STREAMING_SESSIONS, &format!("paced 25 {SECONDS}"))?;
    let mut most = 0_f64;
    for _ in 0..SECONDS {
        sleep(Duration::from_secs(1));
        most = most.max(megabytes(&daemon)?);
    }
    for number in 0..STREAMING_SESSIONS {
        let turn = home.json(&["wait", &format!("s{number}")])?;
        ensure!(turn["text"].as_str().map(str::len) == Some(25 * SECONDS * 40), "text is missing");
    }
    print("Memory of a daemon with 200 streaming sessions", most);
    Ok(())
}

/// A daemon with many schedules, none of which is due.
pub fn measure_schedules(scratch: &Path) -> Result<()> {
    let home = ScratchHome::new(scratch, "schedules")?;
    home.run(&["ls"])?;
    let daemon = home.json(&["daemon", "status"])?["pid"].to_string();
    for number in 0..SCHEDULES {
        let turn = serde_json::json!({ "prompt": "hi", "cwd": home.path });
        let body = serde_json::json!({ "name": format!("n{number}"), "every": "1d", "turn": turn });
        home.http("POST /v1/schedules", &body.to_string())?;
    }
    sleep(SETTLING);
    let before = wake_ups(&daemon)?;
    sleep(WATCHED);
    let woken = (wake_ups(&daemon)? - before).abs();
    let stored = home.json(&["schedule", "ls"])?.as_array().map(Vec::len);
    ensure!(stored == Some(SCHEDULES), "{stored:?} schedules are stored");
    let work = "Wake-ups in 20 idle seconds with 10,000 schedules";
    row(work, &rounded(woken), "", woken);
    Ok(())
}

/// The proportional set size, which shares out the pages of the program among its processes.
fn megabytes(pid: &str) -> Result<f64> {
    Ok(field(&fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?, "Pss:")? * 1024.0 / 1e6)
}

fn wake_ups(pid: &str) -> Result<f64> {
    of_threads(pid, "status")?.iter().map(|status| field(status, "voluntary_ctxt_switches:")).sum()
}

fn children(pid: &str) -> Result<Vec<String>> {
    let is_child = |other: &String| {
        let status = fs::read_to_string(format!("/proc/{other}/status")).unwrap_or_default();
        field(&status, "PPid:").is_ok_and(|parent| parent.to_string() == pid)
    };
    let names =
        fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(is_child).collect())
}

fn of_threads(pid: &str, file: &str) -> Result<Vec<String>> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?;
    threads.map(|thread| Ok(fs::read_to_string(thread?.path().join(file))?)).collect()
}

fn field(text: &str, name: &str) -> Result<f64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value.with_context(|| format!("there is no {name}"))?.parse()?)
}
