//! A client that has agents work in worktrees, and lands each on a branch that is checked out.

use std::fs;
use std::path::{Path, PathBuf};

use std::process::Command;
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Client, POLL_INTERVAL};
use crate::history::Reply;
use crate::power::{Data, Moment};
use crate::rig::{Request, disk};
use crate::{lock, string};

pub fn land(mut user: Client) -> Result<()> {
    let (load, rig) = (user.load, user.load.rig);
    let project = user.make_repository()?;
    for number in 0.. {
        if user.load.is_winding_down.load(Ordering::Relaxed) {
            break;
        }
        let session = format!("land{number}");
        if !user.work_in_a_worktree(&session, &project)? {
            continue;
        }
        let body = json!({ "message": session, "check": format!("test -e {session}") });
        let request = Request::post(&format!("sessions/{session}/land"), &body);
        let (status, reply) = user.send_to_own_node(&request.header("Idempotency-Key", "land"))?;
        if rig.has_power_cuts() {
            ensure!(reply["moved"] == true, "landing {session} got {status} {reply}");
            let mut acknowledged = lock(&load.acknowledged);
            acknowledged.files.insert(project.join(&session), (Data::Land, format!("{session}\n")));
            acknowledged.commits.push(session.clone());
            drop(acknowledged);
            load.trigger.reach(Moment::AfterLanding);
            user.check_nothing_is_left_half_done(&session, &project)?;
        }

        let _powered = rig.powered();
        let commits = git(&project, "log --format=%s")?.lines().filter(|it| *it == session).count();
        let is_true = match status {
            200 => commits == usize::from(reply["moved"] == true),
            // The check or git was killed, or could not write.
            409 => commits == 0,
            // It says that it does not know.
            500 => commits <= 1,
            _ => false,
        };
        ensure!(is_true, "landing {session} made {commits} commits, and got {status} {reply}");
        let changes = git(&project, "status --porcelain")?;
        ensure!(changes == " M notes\n", "after {reply} the checkout has {changes:?}");
        user.note(Reply::Land { is_done: commits == 1 });
    }
    Ok(())
}

impl Client<'_> {
    /// A repository with one commit and one uncommitted edit.
    fn make_repository(&self) -> Result<PathBuf> {
        let rig = self.load.rig;
        let _powered = rig.powered();
        let project = rig.project("landed")?;
        git(&project, "init -q --template=")?;
        git(&project, "config user.name a")?;
        git(&project, "config user.email a@example.org")?;
        for file in ["notes", "latest"] {
            fs::write(project.join(file), "committed")?;
        }
        git(&project, "add notes latest")?;
        git(&project, "commit -qm start")?;
        fs::write(project.join("notes"), "uncommitted")?;
        if rig.has_power_cuts() {
            git(&project, &format!("config core.hooksPath {}", rig.folder().display()))?;
            disk::walk(&project)?.iter().try_for_each(|path| disk::sync(path))?;
            project.ancestors().take(2).try_for_each(disk::sync)?;
            let mut acknowledged = lock(&self.load.acknowledged);
            acknowledged.files.insert(project.join("notes"), (Data::Land, "uncommitted".into()));
            acknowledged.repository = Some(project.clone());
        }
        Ok(project)
    }

    /// Has an agent make the file `session` in a new worktree, and edit another. Returns whether it
    /// did. After a power cut it tries again, which shows whether the worktree has survived.
    fn work_in_a_worktree(&mut self, session: &str, project: &Path) -> Result<bool> {
        let files = format!("{session} latest");
        let prompt = format!("[[run echo {session} | tee {files} && sync {files} .]] [[say done]]");
        let mut body = json!({ "prompt": prompt, "cwd": project, "worktree": true });
        for attempt in 0.. {
            let turn = self.run_turn(session, &body, attempt)?;
            if turn["outcome"] == "completed" || !self.load.rig.has_power_cuts() {
                return Ok(turn["outcome"] == "completed");
            }
            let was_cut = turn["outcome"] == "interrupted"
                || turn["error"]["code"] == "execution_status_unknown";
            ensure!(was_cut, "the work of {session} ended with {turn}");
            body = json!({ "prompt": prompt });
        }
        Ok(false)
    }

    /// The session's worktree has followed its landing, and no lock is left from before a cut.
    fn check_nothing_is_left_half_done(&mut self, session: &str, project: &Path) -> Result<()> {
        let found = self.send_expecting_success(&Request::get(&format!("sessions/{session}")))?;
        let worktree = Path::new(string(&found["cwd"]));
        let _powered = self.load.rig.powered();
        let changes = git(worktree, "status --porcelain")?;
        ensure!(changes.is_empty(), "the landed worktree of {session} has {changes:?}");
        ensure!(git(worktree, "rev-parse HEAD")? == git(project, "rev-parse HEAD")?);
        // Git's maintenance goes on in the background, so a cut may have come since the landing.
        for file in self.load.rig.git_locks()?.iter().filter(|it| !it.ends_with("maintenance.lock"))
        {
            let written = file.metadata().and_then(|it| it.modified());
            ensure!(written.ok() != Some(SystemTime::UNIX_EPOCH), "{} is left", file.display());
        }
        Ok(())
    }

    /// Returns the turn once it has ended, or else the refusal.
    fn run_turn(&mut self, session: &str, body: &Value, attempt: u32) -> Result<Value> {
        let request = Request::post(&format!("sessions/{session}/turns"), body);
        let (status, turn) = self.send_to_own_node(&request.header("Idempotency-Key", attempt))?;
        if status != 200 {
            return Ok(turn);
        }
        let wait = Request::get(&format!("sessions/{session}/wait?turn={}", string(&turn["id"])));
        let mut turn = Value::Null;
        while turn.is_null() {
            turn = self.send_expecting_success(&wait)?["turn"].take();
        }
        Ok(turn)
    }

    /// Only the node that has a worktree can land it, so all of them are the first one's.
    fn send_to_own_node(&self, request: &Request) -> Result<(u16, Value)> {
        while !self.is_over() {
            match request.send(&self.load.rig.nodes[0]) {
                Ok((503, _)) | Err(_) => sleep(POLL_INTERVAL),
                Ok(verdict) => return Ok(verdict),
            }
        }
        bail!("no verdict on {request:?}")
    }
}

pub fn git(folder: &Path, arguments: &str) -> Result<String> {
    let mut git = Command::new("git");
    // Or `status` would replace the index with one that is not synced.
    git.env("GIT_OPTIONAL_LOCKS", "0");
    let output = git.args(arguments.split(' ')).current_dir(folder).output()?;
    ensure!(output.status.success(), "git {arguments}: {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}
