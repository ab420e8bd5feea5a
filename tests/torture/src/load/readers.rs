//! Clients that follow the log, and come back with their cursor whenever they lose it.

use std::io::{BufRead, BufReader};
use std::sync::atomic::Ordering;
use std::thread::sleep;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Client, POLL_INTERVAL};
use crate::history::Reply;
use crate::rig::{Request, process};
use crate::script::COMMAND_MARK;
use crate::{lock, string};

/// Reads server-sent events, and hangs up now and then.
pub fn over_http(mut reader: Client) -> Result<()> {
    let place = reader.register();
    while !reader.is_over() {
        let request = Request::get("events").header("Last-Event-ID", reader.cursor(place));
        let events = request.events(reader.any_node()).into_iter().flatten();
        for event in events.take(reader.rng.usize(1..500)) {
            if event["type"] == "turn_settled" && event["outcome"] == "canceled" {
                reader.look_for_commands_of(string(&event["turn"]));
            }
            reader.take(place, event);
        }
        sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// Reads what `downbeat watch` prints.
pub fn at_the_command_line(mut reader: Client) -> Result<()> {
    let place = reader.register();
    while !reader.is_over() {
        let after = reader.cursor(place).to_string();
        let mut watch = reader.any_node().command(&["watch", "--after", &after]).spawn()?;
        let lines = BufReader::new(watch.stdout.take().context("`watch` has no stdout")?).lines();
        let printed = lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
        printed.filter(|line| line["cursor"].is_u64()).for_each(|event| reader.take(place, event));
        watch.wait()?;
        sleep(POLL_INTERVAL);
    }
    Ok(())
}

impl Client<'_> {
    /// Returns the place of this reader's events in the history.
    fn register(&self) -> usize {
        let readers = &mut lock(&self.load.history).readers;
        readers.push(Vec::new());
        readers.len() - 1
    }

    fn cursor(&self, place: usize) -> u64 {
        lock(&self.load.history).readers[place].last().map_or(0, cursor_of)
    }

    fn take(&self, place: usize, event: Value) {
        self.load.progress.fetch_max(cursor_of(&event), Ordering::Relaxed);
        let read = &mut lock(&self.load.history).readers[place];
        // A session whose worktree cannot be made, as on a full disk, leaves the log again.
        if event["type"] == "session_removed" {
            read.retain(|earlier| earlier["session"] != event["session"]);
        }
        read.push(event);
    }

    /// From the moment that a turn is canceled, none of its commands may be alive.
    fn look_for_commands_of(&self, canceled: &str) {
        let history = &mut *lock(&self.load.history);
        let script = history.replies.iter().find_map(|reply| match reply {
            Reply::Accepted { script, turn, .. } if turn == canceled => Some(script.as_str()),
            _ => None,
        });
        let Some(script) = script else { return };
        for process in process::all() {
            if process.variable(COMMAND_MARK) == Some(script) {
                history.strays.push(format!("{process} ran on after {script} was canceled"));
            }
        }
    }
}

pub fn cursor_of(event: &Value) -> u64 {
    event["cursor"].as_u64().unwrap_or_default()
}
