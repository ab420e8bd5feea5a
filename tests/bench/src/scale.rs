//! Everyday commands on a large store, beside the same on one a tenth of its size.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use downbeat_conformance::{block_on, terms};
use downbeat_domain::{Agent, NewSession, Outcome, Phase, SessionId, SessionKey, Tx, WorkspaceId};
use downbeat_host::SystemClock;
use downbeat_ports::{Clock, Lock, Store};
use downbeat_sqlite::SqliteStore;
use serde_json::Value;

use crate::prose::prose;
use crate::scratch_home::ScratchHome;
use crate::table::{Rounds, timed};

const SESSIONS: usize = 10_000;
const EVENTS_PER_SESSION: usize = 100;
const SESSIONS_PER_COMMIT: usize = 100;
const TURNS_PER_SESSION: usize = 4;

type Work = fn(&ScratchHome) -> Result<f64>;

pub fn measure(scratch: &Path, rounds: usize) -> Result<()> {
    let (large, small) = (filled(scratch, SESSIONS)?, filled(scratch, SESSIONS / 10)?);
    Rounds::take(rounds, || purge(&large), || purge(&small))?
        .print("Written by a purge of one short session, 1,000,000 events", "kB");
    let works: [(&str, Work); 4] = [
        ("A new turn", |home| timed(|| home.follow_up("s0"))),
        ("`ls`", list),
        ("The first page of a transcript", first_page),
        ("Start-up", start_up),
    ];
    for (name, work) in works {
        let taken = Rounds::take(rounds * 7, || work(&large), || work(&small))?;
        taken.print(&format!("{name}, 1,000,000 events"), "ms");
    }
    Ok(())
}

fn list(home: &ScratchHome) -> Result<f64> {
    timed(|| {
        ensure!(home.run(&["ls"])?.contains("s0"), "the newest session is not listed");
        Ok(())
    })
}

/// How many kilobytes the daemon writes to erase a new session with one line in it.
fn purge(home: &ScratchHome) -> Result<f64> {
    let counts = format!("/proc/{}/io", home.json(&["daemon", "status"])?["pid"]);
    let written = || -> Result<f64> {
        let counts = std::fs::read_to_string(&counts)?;
        let bytes = counts.lines().find_map(|line| line.strip_prefix("wchar: "));
        Ok(bytes.context("there is no wchar")?.parse()?)
    };
    home.follow_up("short")?;
    home.run(&["close", "short"])?;
    let before = written()?;
    home.run(&["rm", "short", "--purge"])?;
    Ok((written()? - before) / 1000.0)
}

fn first_page(home: &ScratchHome) -> Result<f64> {
    timed(|| {
        let page: Value =
            serde_json::from_reader(home.http("GET /v1/sessions/old-500/messages", "")?)?;
        ensure!(
            page["messages"].as_array().map(Vec::len) == Some(TURNS_PER_SESSION),
            "a short page"
        );
        Ok(())
    })
}

/// From the start of `serve` until it is ready.
fn start_up(home: &ScratchHome) -> Result<f64> {
    home.run(&["daemon", "stop"])?;
    let mut serve = home.command(&["serve", "--listen", "0"]);
    let mut daemon = None;
    let taken = timed(|| {
        let daemon = daemon.insert(serve.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let mut lines = BufReader::new(daemon.stdout.as_mut().context("no stdout")?).lines();
        lines.next().context("the daemon did not start")?.map(drop).map_err(Into::into)
    })?;
    home.run(&["daemon", "stop"])?;
    daemon.context("no daemon")?.wait()?;
    Ok(taken)
}

/// A home whose store has `sessions` old ones, and one warm one.
fn filled(scratch: &Path, sessions: usize) -> Result<ScratchHome> {
    let home = ScratchHome::new(scratch, &format!("scale-{sessions}"))?;
    {
        let store: &dyn Store = &SqliteStore::open(home.path.join("downbeat.db"))?;
        for first in (0..sessions).step_by(SESSIONS_PER_COMMIT) {
            block_on(store.transact(Lock::Store, SystemClock::default().now(), move |tx| {
                (first..first + SESSIONS_PER_COMMIT).try_for_each(|number| add_session(tx, number))
            }))?;
        }
        let events = store.signals().head().0 as usize;
        ensure!(events >= sessions * EVENTS_PER_SESSION, "only {events} events are stored");
    }
    home.warm(1).map(|()| home)
}

fn add_session(tx: &mut Tx<'_>, number: usize) -> downbeat_domain::Result<()> {
    let name = format!("old-{number}");
    let key = SessionKey::new(&WorkspaceId::default(), &SessionId::derived([name.as_str()]));
    let mut new = NewSession::new(key.clone(), Agent::named("claude"), "/project");
    new.name = Some(name.parse()?);
    tx.create_session(&new)?;
    for turn in 0..TURNS_PER_SESSION {
        let (turn, message) =
            (key.turn(&terms::id(&format!("turn-{turn}"))), format!("answer-{turn}"));
        tx.apply_report(&key, &terms::entered(&turn, Phase::Running))?;
        // The turn's and the message's own events make up the rest.
        for chunk in 4..EVENTS_PER_SESSION / TURNS_PER_SESSION {
            tx.apply_report(
                &key,
                &terms::said(&turn, &message, &prose((number * 100 + chunk) as u64, 40)),
            )?;
        }
        tx.apply_report(&key, &terms::ended(&turn, Outcome::Completed))?;
    }
    Ok(())
}
