//! One round: load with faults, a wait until all has settled, and an audit of the store.

use std::sync::atomic::Ordering;
use std::thread::{self, ScopedJoinHandle, sleep};
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use serde_json::Value;

use crate::faults::{self, FaultSet};
use crate::history::{History, Reply, Turn};
use crate::load::readers::cursor_of;
use crate::load::{
    Client, Load, POLL_INTERVAL, attendant, goals, lander, readers, scheduler, undoer, users,
    within,
};
use crate::rig::process::{self, Role};
use crate::rig::{Request, Rig};
use crate::tally::Tally;
use crate::{check, items, lock, string};

type Job = fn(Client) -> Result<()>;

/// The clients of a round.
pub struct Cast {
    /// These start work, and stop when the faults do.
    pub users: &'static [Job],
    /// These go on until the audit is over.
    pub observers: &'static [Job],
}

const USERS: [Job; 9] = [
    scheduler::keep_a_schedule,
    goals::pursue,
    lander::land,
    undoer::undo_and_redo,
    users::over_http,
    users::over_http,
    users::over_http,
    users::over_http,
    users::at_the_command_line,
];
const OBSERVERS: [Job; 4] =
    [attendant::attend, readers::over_http, readers::over_http, readers::at_the_command_line];
/// Long enough for a loaded machine. Only a round that fails waits this long.
const TIMEOUT: Duration = Duration::from_secs(120);

pub fn play(rig: &Rig, seed: u64, kills: u64) -> Result<(History, Tally)> {
    let (cast, fault_set) = (Cast { users: &USERS, observers: &OBSERVERS }, FaultSet::of(seed));
    let (mut history, tally) =
        play_with(rig, seed, &cast, |load, rng| faults::inject(load, fault_set, kills, rng))?;
    history.agents_were_spared = fault_set == FaultSet::Hosts;
    Ok((history, tally))
}

/// Has `cast` work while `inject` runs.
pub fn play_with(
    rig: &Rig,
    seed: u64,
    cast: &Cast,
    inject: impl FnOnce(&Load, Rng) -> Result<Tally>,
) -> Result<(History, Tally)> {
    let (load, mut rng) = (&Load::new(rig), Rng::with_seed(seed));
    let is_over = || load.is_over.load(Ordering::Relaxed);
    let note_failure = |done: Result<()>| {
        if let (Err(error), false) = (done, is_over()) {
            lock(&load.history).replies.push(Reply::Unexpected(format!("{error:#}")));
        }
    };
    let tally = thread::scope(|scope| {
        let mut start = |&job: &Job| {
            let client = load.client(&mut rng);
            scope.spawn(move || note_failure(job(client)))
        };
        let users = Vec::from_iter(cast.users.iter().map(&mut start));
        let onlookers = Vec::from_iter(cast.observers.iter().map(&mut start));
        for node in &rig.nodes {
            scope.spawn(move || {
                while !is_over() {
                    note_failure(node.ensure_daemon());
                    sleep(POLL_INTERVAL);
                }
            });
        }
        let tally = inject(load, rng.fork());
        load.is_winding_down.store(true, Ordering::Relaxed);

        let are_done = |clients: &[ScopedJoinHandle<()>]| clients.iter().all(|it| it.is_finished());
        note_failure(expect(load, "the users to finish", || Ok(is_over() || are_done(&users))));

        let auditor = load.client(&mut rng);
        let audit = [scope.spawn(move || note_failure(audit(load, auditor)))];
        // Every wait of the audit has a limit, but a daemon that never answers has none.
        note_failure(expect_within(load, 4 * TIMEOUT, "a daemon", || Ok(are_done(&audit))));
        load.is_over.store(true, Ordering::Relaxed);
        while !(are_done(&users) && are_done(&onlookers) && are_done(&audit)) {
            rig.nodes.iter().for_each(|node| node.crash());
            sleep(POLL_INTERVAL);
        }
        tally
    })?;
    let mut history = std::mem::take(&mut *lock(&load.history));
    (history.received, history.finished) = (rig.received(), rig.finished()?);
    Ok((history, tally))
}

/// Waits until all is at rest, and reads the store.
fn audit(load: &Load, mut auditor: Client) -> Result<()> {
    let is_at_rest = |session: &Value| {
        session["active_turn"].is_null()
            && session["queued"] == 0
            && session["agent_running"] == false
    };
    expect(load, "every session to come to rest", || {
        Ok(auditor.sessions()?.iter().all(is_at_rest)
            && check::open_operations(&lock(&load.history).readers[0]).is_empty())
    })?;
    let mut strays = Vec::new();
    within(TIMEOUT, || {
        strays = leftovers(load.rig)?;
        Ok(strays.is_empty())
    })?;
    lock(&load.history).strays.extend(strays);

    // A new daemon knows only what is in the store.
    load.rig.nodes.iter().for_each(|node| node.crash());
    let turns = stored_turns(load, &mut auditor)?;
    let log =
        Vec::from_iter(Request::get("events?after=0&follow=false").events(&load.rig.nodes[0])?);
    let head = log.last().map(cursor_of);
    expect(load, "the readers to catch up", || {
        Ok(lock(&load.history).readers.iter().all(|read| read.last().map(cursor_of) >= head))
    })?;
    let mut history = lock(&load.history);
    (history.turns, history.log) = (turns, log);
    drop(history);
    load.rig.nodes[0].run_doctor()
}

/// An idle agent is shut down, so all that may be left is daemons and their clients.
fn leftovers(rig: &Rig) -> Result<Vec<String>> {
    let processes = process::all().into_iter();
    let processes = processes.filter(|it| !matches!(it.role, Role::Daemon | Role::Client));
    let mut left = Vec::from_iter(processes.map(|process| process.to_string()));
    for node in &rig.nodes {
        left.extend(node.keeper_folders()?.iter().map(|name| format!("the keeper folder {name}")));
    }
    Ok(left)
}

fn stored_turns(load: &Load, auditor: &mut Client) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for session in auditor.sessions()? {
        let whole = auditor.send_expecting_success(&Request::get(&format!(
            "sessions/{}",
            string(&session["id"])
        )))?;
        turns.extend(items(&whole["turns"]).iter().map(|turn| stored(turn, &whole)));
    }
    // A session does not list the prompts that were removed from its queue.
    let replies = lock(&load.history).replies.clone();
    for reply in replies {
        if let Reply::Accepted { session, turn, .. } = reply
            && !turns.iter().any(|known| known.id == turn)
            && let (200, turn) = auditor
                .send_with_retries(&Request::get(&format!("sessions/{session}/turns/{turn}")))?
        {
            turns.push(stored(&turn, &Value::Null));
        }
    }
    Ok(turns)
}

fn stored(turn: &Value, session: &Value) -> Turn {
    Turn {
        id: string(&turn["id"]).into(),
        parent: session["parent_turn"].as_str().map(Into::into),
        prompt: string(&turn["prompt"]).into(),
        phase: string(&turn["phase"]).into(),
        outcome: string(&turn["outcome"]).into(),
        error: string(&turn["error"]["code"]).into(),
    }
}

fn expect(load: &Load, what: &str, holds: impl FnMut() -> Result<bool>) -> Result<()> {
    expect_within(load, TIMEOUT, what, holds)
}

fn expect_within(
    load: &Load,
    limit: Duration,
    what: &str,
    holds: impl FnMut() -> Result<bool>,
) -> Result<()> {
    if !within(limit, holds)? {
        lock(&load.history).overdue.push(what.into());
    }
    Ok(())
}
