//! Holds what a power cut has left to what clients were told before it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::Data;
use crate::load::lander::git;
use crate::load::readers::cursor_of;
use crate::load::{Load, within};
use crate::rig::Request;
use crate::{items, lock, string};

/// How long a daemon gets to put right what git had half done.
const REPAIR_TIMEOUT: Duration = Duration::from_secs(60);
/// A start that a loaded machine makes too slow is tried again.
const STARTS: usize = 3;

/// What must be in the user's folders, since Downbeat has said that it is.
#[derive(Default)]
pub struct Acknowledged {
    /// The text of each file, and what put it there.
    pub files: BTreeMap<PathBuf, (Data, String)>,
    /// The subjects of the commits that have landed.
    pub commits: Vec<String>,
    /// Where they land, once it has been made.
    pub repository: Option<PathBuf>,
}

pub(super) struct Inspector<'a> {
    load: &'a Load<'a>,
    /// How many events the reader had got at the last cut.
    seen: usize,
    /// The log, as far as it has been compared with those.
    log: Vec<Value>,
    /// The turns whose snapshots have been read after a cut.
    read: BTreeSet<String>,
    /// The user's repository, if `git fsck` failed in it after the last cut.
    unsound: Option<PathBuf>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(load: &'a Load<'a>) -> Self {
        Self { load, seen: 0, log: Vec::new(), read: BTreeSet::new(), unsound: None }
    }

    /// Looks at the user's folders, before any daemon has started.
    pub(super) fn inspect_disk(&mut self) -> Result<()> {
        self.seen = lock(&self.load.history).readers.first().map_or(0, Vec::len);
        let acknowledged = lock(&self.load.acknowledged);
        for (path, (data, text)) in &acknowledged.files {
            let found = fs::read_to_string(path);
            if found.as_ref().ok() != Some(text) {
                self.lost(*data, format!("{} holds {found:?}, not {text:?}", path.display()));
            }
        }
        let Some(repository) = &acknowledged.repository else { return Ok(()) };
        match git(repository, "log --format=%s") {
            Ok(log) => {
                let is_lost = |commit: &&String| !log.lines().any(|line| line == *commit);
                for commit in acknowledged.commits.iter().filter(is_lost) {
                    self.lost(Data::Land, format!("the branch lacks {commit}"));
                }
            }
            Err(error) => self.lost(Data::Land, format!("{error:#}")),
        }
        self.unsound = git(repository, "fsck --no-dangling").err().map(|_| repository.clone());
        Ok(())
    }

    /// Starts a daemon, and asks it for what was seen before the cut.
    pub(super) fn inspect_daemon(&mut self) -> Result<()> {
        let node = &self.load.rig.nodes[0];
        if self.has_found_a_loss() {
            return Ok(());
        }
        if let Err(error) = (1..STARTS).fold(node.start(), |ran, _| ran.or_else(|_| node.start())) {
            self.lost(Data::Store, format!("no daemon starts: {error:#}"));
            return Ok(());
        }
        self.inspect_log()?;
        self.inspect_snapshots()?;
        if let Some(repository) = self.unsound.take() {
            let fsck = || git(&repository, "fsck --no-dangling");
            if !within(REPAIR_TIMEOUT, || Ok(self.has_found_a_loss() || fsck().is_ok()))?
                && let Err(error) = fsck()
            {
                self.lost(Data::Land, format!("{error:#}"));
            }
        }
        Ok(())
    }

    /// Has the next inspection read the older snapshots too, which may have been repacked since.
    pub(super) fn inspect_all_snapshots_again(&mut self) {
        self.read.clear();
    }

    fn inspect_log(&mut self) -> Result<()> {
        let known = self.log.len();
        let after = self.log.last().map_or(0, cursor_of);
        let request = Request::get(&format!("events?after={after}&follow=false"));
        self.log
            .extend(request.events(&self.load.rig.nodes[0])?.take(self.seen.saturating_sub(known)));
        let history = lock(&self.load.history);
        let seen = history.readers.iter().take(1).flatten().take(self.seen).enumerate();
        let lost = seen.skip(known).find(|&(at, event)| self.log.get(at) != Some(event));
        let lost = lost.map(|(_, event)| format!("a reader saw {event}, which the log lacks"));
        drop(history);
        lost.into_iter().for_each(|loss| self.lost(Data::Store, loss));
        Ok(())
    }

    /// Has the daemon make the diff of each turn, which reads both of its snapshots.
    fn inspect_snapshots(&mut self) -> Result<()> {
        for event in self.log.iter().filter(|event| event["type"] == "turn_changes") {
            let (session, turn) = (string(&event["session"]), string(&event["turn"]));
            let error = string(&event["changes_error"]);
            if error.contains("pruned") || error.contains("damaged") {
                self.lost(Data::Snapshots, format!("{turn} has no changes: {error}"));
            }
            let Some(files @ 1..) = event["changes"]["files"].as_u64() else { continue };
            if !self.read.insert(turn.to_owned()) {
                continue;
            }
            let path = format!("sessions/{session}/changes?turn={turn}&hunks=true");
            let (status, diff) = Request::get(&path).send(&self.load.rig.nodes[0])?;
            if status != 200 || items(&diff["files"]).len() as u64 != files {
                let loss = format!("{turn} changed {files} files, and its diff is {status} {diff}");
                self.lost(Data::Snapshots, loss);
            }
        }
        Ok(())
    }

    fn has_found_a_loss(&self) -> bool {
        !lock(&self.load.history).losses.is_empty()
    }

    fn lost(&self, data: Data, detail: String) {
        lock(&self.load.history).losses.push((data, detail));
    }
}
