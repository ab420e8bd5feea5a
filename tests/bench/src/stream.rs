//! Streamed text: how long it takes to store and print, and how much room it takes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use downbeat_conformance::{block_on, terms};
use downbeat_domain::{Agent, NewSession, Outcome, Phase};
use downbeat_host::SystemClock;
use downbeat_ports::{Clock, Store};
use downbeat_sqlite::SqliteStore;
use serde_json::{Value, json};

use crate::prose::prose;
use crate::scratch_home::{ScratchHome, agent};
use crate::table::{Rounds, rounded, row, timed};

const CHUNK_BYTES: usize = 40;
const CHUNKS: usize = 20_000;
const CHUNKS_PER_MESSAGE: usize = 100;

pub fn measure(scratch: &Path, rounds: usize) -> Result<()> {
    let (text, file) = (prose(1, CHUNKS * CHUNK_BYTES), scratch.join("text"));
    fs::write(&file, &text)?;
    let (home, prompt, agent) =
        (ScratchHome::new(scratch, "stream")?, format!("file {}", file.display()), agent()?);
    home.run(&["ls"])?;
    let is_whole = |said: String| {
        ensure!(said.trim_end() == text.trim_end(), "the text did not come through whole");
        Ok(())
    };
    let through_downbeat = || timed(|| is_whole(home.run(&["run", &prompt])?));
    let taken = Rounds::take(rounds, through_downbeat, || {
        timed(|| is_whole(bare_client(&agent, &prompt)?))
    })?;
    for session in home.json(&["ls"])?.as_array().context("no list")? {
        let stored = home.json(&["show", session["id"].as_str().context("no id")?])?;
        is_whole(stored["turns"][0]["text"].as_str().unwrap_or_default().into())?;
    }
    taken.print("20,000 chunks through `downbeat run`", "ms");

    home.run(&["daemon", "stop"])?;
    print_size(
        "Store size, chunks in a burst",
        &home.path.join("downbeat.db"),
        rounds * text.len(),
    )?;
    let file = scratch.join("size.db");
    let stored = store_singly(&file)?;
    print_size("Store size, each chunk stored alone", &file, stored)
}

fn print_size(work: &str, store: &Path, text_bytes: usize) -> Result<()> {
    let log = fs::metadata(store.with_extension("db-wal")).map_or(0, |file| file.len());
    let [size, text] = [(fs::metadata(store)?.len() + log) as f64, text_bytes as f64];
    let show = |bytes| format!("{} MB", rounded(bytes / 1e6));
    row(work, &show(size), &show(text), size / text);
    Ok(())
}

/// Starts the agent, sends it `prompt`, and returns what it says. It stores nothing.
fn bare_client([program, arguments @ ..]: &[String; 3], prompt: &str) -> Result<String> {
    let mut agent = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut stdin = agent.stdin.take().context("no stdin")?;
    let mut lines = BufReader::new(agent.stdout.take().context("no stdout")?).lines();
    let mut said = String::new();
    let params = json!({ "prompt": [{ "type": "text", "text": prompt }] });
    for method in ["initialize", "session/new", "session/prompt"] {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        stdin.write_all(format!("{request}\n").as_bytes())?;
        for line in &mut lines {
            let message: Value = serde_json::from_str(&line?)?;
            let Some(text) = message["params"]["update"]["content"]["text"].as_str() else { break };
            said.push_str(text);
        }
    }
    drop(stdin);
    // As with `downbeat run`, the agent's exit is not waited for.
    std::thread::spawn(move || agent.wait());
    Ok(said)
}

/// Stores turns whose chunks are never joined, as from a slow model. Returns the bytes of text.
fn store_singly(file: &Path) -> Result<usize> {
    const TURNS: usize = 500;
    let store: &dyn Store = &SqliteStore::open(file)?;
    let session = terms::session("session");
    let new = NewSession::new(session.clone(), Agent::named("claude"), "/project");
    block_on(
        store.transact(&session, SystemClock::default().now(), move |tx| tx.create_session(&new)),
    )?;
    for number in 0..TURNS {
        let (turn, message) =
            (terms::turn("session", &format!("turn-{number}")), format!("answer-{number}"));
        let text = prose(number as u64, CHUNKS_PER_MESSAGE * CHUNK_BYTES);
        block_on(store.transact(&session, SystemClock::default().now(), move |tx| {
            tx.apply_report(&turn.session, &terms::entered(&turn, Phase::Running))?;
            for start in (0..text.len()).step_by(CHUNK_BYTES) {
                tx.apply_report(
                    &turn.session,
                    &terms::said(&turn, &message, &text[start..][..CHUNK_BYTES]),
                )?;
            }
            tx.apply_report(&turn.session, &terms::ended(&turn, Outcome::Completed))
        }))?;
    }
    ensure!(store.signals().head().0 as usize > TURNS * CHUNKS_PER_MESSAGE, "chunks were joined");
    Ok(TURNS * CHUNKS_PER_MESSAGE * CHUNK_BYTES)
}
