//! How long a chunk takes from an agent's write to a reader of the event stream, under load.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::bare::BareSqlite;
use crate::scratch_home::ScratchHome;
use crate::table::{Rounds, percentile, timed};

const SESSIONS: usize = 100;
const RATE: usize = 50;
const SECONDS: usize = 20;
const BARE_PAUSE: Duration = Duration::from_millis(10);

/// How long something took that began `at`, in nanoseconds since 1970.
struct Sample {
    at: u128,
    ms: f64,
}

pub fn measure(scratch: &Path, rounds: usize) -> Result<()> {
    let home = ScratchHome::new(scratch, "latency")?;
    let bare = &mut BareSqlite::open(&scratch.join("bare-latency.db"))?;
    home.warm(SESSIONS)?;
    let rounds = (0..rounds).map(|_| round(&home, bare)).collect::<Result<Vec<_>>>()?;
    for (index, when) in ["while all 100 send", "with their starts and ends"].iter().enumerate() {
        Rounds(rounds.iter().map(|round| round[index]).collect())
            .print(&format!("A chunk to a reader, p99, {when}"), "ms");
    }
    Ok(())
}

/// The p99 of a chunk and of a bare commit: while all agents send, and from first to last.
fn round(home: &ScratchHome, bare: &mut BareSqlite) -> Result<[[f64; 2]; 2]> {
    // A turn is not at rest before its closing snapshot.
    (0..SESSIONS).try_for_each(|number| home.run(&["wait", &format!("s{number}")]).map(drop))?;
    let events = home.http("GET /v1/events", "")?;
    let is_over = &AtomicBool::new(false);
    let (chunks, commits) = std::thread::scope(|scope| {
        let commits = scope.spawn(move || {
            let mut waits = Vec::new();
            while !is_over.load(Ordering::Relaxed) {
                let at = UNIX_EPOCH.elapsed()?.as_nanos();
                waits.push(Sample { at, ms: timed(|| bare.commit())? });
                std::thread::sleep(BARE_PAUSE);
            }
            anyhow::Ok(waits)
        });
        let chunks = scope.spawn(|| delays(events));
        let chunks =
            home.prompt_all(SESSIONS, &format!("paced {RATE} {SECONDS}")).map(|()| chunks.join());
        is_over.store(true, Ordering::Relaxed);
        (chunks, commits.join())
    });
    let panicked = |_| anyhow!("a thread panicked");
    let (chunks, commits) = (chunks?.map_err(panicked)??, commits.map_err(panicked)??);
    let last_start = chunks.values().filter_map(|its| Some(its.first()?.at)).max();
    let first_end = chunks.values().filter_map(|its| Some(its.last()?.at)).min();
    let all_sending = last_start.unwrap_or_default()..=first_end.unwrap_or_default();
    let chunks = Vec::from_iter(chunks.into_values().flatten());
    ensure!(chunks.len() == SESSIONS * RATE * SECONDS, "only {} chunks came", chunks.len());

    Ok([all_sending, 0..=u128::MAX].map(|period| {
        [&chunks, &commits].map(|samples| {
            percentile(samples.iter().filter(|it| period.contains(&it.at)).map(|it| it.ms), 99)
        })
    }))
}

/// The age of each chunk as it arrives, by session, until every turn has ended.
fn delays(events: impl BufRead) -> Result<HashMap<String, Vec<Sample>>> {
    let (mut delays, mut open) = (HashMap::<_, Vec<_>>::new(), SESSIONS);
    for line in events.lines() {
        let (line, now) = (line?, UNIX_EPOCH.elapsed()?.as_nanos());
        let Some(data) = line.strip_prefix("data: ") else { continue };
        let event: Value = serde_json::from_str(data)?;
        if let Some(text) = event["text"].as_str().filter(|_| event["type"] == "text") {
            let samples = delays.entry(event["session"].to_string()).or_default();
            for written in text.split_whitespace() {
                let at = written.parse()?;
                samples.push(Sample { at, ms: now.saturating_sub(at) as f64 / 1e6 });
            }
        }
        open -= usize::from(event["type"] == "turn_settled");
        if open == 0 {
            break;
        }
    }
    Ok(delays)
}
