//! How long a chunk takes from an agent's write to a reader of the event stream, under load.

use std::io::BufRead;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::bare::BareSqlite;
use crate::site::Site;
use crate::table::{Goal, percentile, rounded, row, timed};

const SESSIONS: usize = 100;
const RATE: usize = 50;
const SECONDS: usize = 20;
const BARE_PAUSE: Duration = Duration::from_millis(10);

pub fn measure(scratch: &Path) -> Result<()> {
    let (site, bare) =
        (Site::new(scratch, "latency")?, BareSqlite::open(&scratch.join("bare-latency.db"))?);
    site.warm(SESSIONS)?;
    let events = site.http("GET /v1/events", "")?;
    let is_over = &AtomicBool::new(false);
    let (chunks, commits) = std::thread::scope(|scope| {
        let commits = scope.spawn(move || {
            let mut waits = Vec::new();
            while !is_over.load(Ordering::Relaxed) {
                waits.push(timed(|| bare.commit())?);
                std::thread::sleep(BARE_PAUSE);
            }
            anyhow::Ok(waits)
        });
        let chunks = scope.spawn(|| delays(events));
        let chunks =
            site.prompt_all(SESSIONS, &format!("paced {RATE} {SECONDS}")).map(|()| chunks.join());
        is_over.store(true, Ordering::Relaxed);
        (chunks, commits.join())
    });
    let panicked = |_| anyhow!("a thread panicked");
    let (chunks, commits) = (chunks?.map_err(panicked)??, commits.map_err(panicked)??);
    ensure!(chunks.len() == SESSIONS * RATE * SECONDS, "only {} chunks came", chunks.len());

    let [ours, bare] = [chunks, commits].map(|waits| percentile(waits, 99));
    let show = |ms| format!("{} ms", rounded(ms));
    let work = "A chunk to a reader, p99, 100 sessions at 50 a second";
    row(work, &show(ours), &show(bare), ours / bare, Goal::AtMost(10.0, 3.0));
    Ok(())
}

/// The age of each chunk as it arrives, in milliseconds, until every turn has ended.
fn delays(events: impl BufRead) -> Result<Vec<f64>> {
    let (mut delays, mut open) = (Vec::new(), SESSIONS);
    for line in events.lines() {
        let (line, now) = (line?, UNIX_EPOCH.elapsed()?.as_nanos());
        let Some(data) = line.strip_prefix("data: ") else { continue };
        let event: Value = serde_json::from_str(data)?;
        if let Some(text) = event["text"].as_str().filter(|_| event["type"] == "text") {
            for written in text.split_whitespace() {
                delays.push(now.saturating_sub(written.parse()?) as f64 / 1e6);
            }
        }
        open -= usize::from(event["type"] == "turn_settled");
        if open == 0 {
            break;
        }
    }
    Ok(delays)
}
