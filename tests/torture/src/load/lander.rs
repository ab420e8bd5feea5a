//! A client that has agents work in worktrees, and lands each on a branch that is checked out.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::thread::sleep;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Client, POLL_INTERVAL};
use crate::history::Reply;
use crate::rig::Request;
use crate::string;

pub fn land(mut user: Client) -> Result<()> {
    let project = user.load.rig.project("landed")?;
    git(&project, "init -q")?;
    git(&project, "config user.name a")?;
    git(&project, "config user.email a@example.org")?;
    fs::write(project.join("notes"), "committed")?;
    git(&project, "add notes")?;
    git(&project, "commit -qm start")?;
    fs::write(project.join("notes"), "uncommitted")?;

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
    /// Has an agent make the file `session` in a new worktree. Returns whether it did.
    fn work_in_a_worktree(&mut self, session: &str, project: &Path) -> Result<bool> {
        let prompt = format!("[[run touch {session}]] [[say done]]");
        let body = json!({ "prompt": prompt, "cwd": project, "worktree": true });
        let request = Request::post(&format!("sessions/{session}/turns"), &body);
        let (200, turn) = self.send_to_own_node(&request.header("Idempotency-Key", "work"))? else {
            return Ok(false);
        };
        let wait = Request::get(&format!("sessions/{session}/wait?turn={}", string(&turn["id"])));
        let mut turn = Value::Null;
        while turn.is_null() {
            turn = self.send_expecting_success(&wait)?["turn"].take();
        }
        Ok(turn["outcome"] == "completed")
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

fn git(folder: &Path, arguments: &str) -> Result<String> {
    let output = Command::new("git").args(arguments.split(' ')).current_dir(folder).output()?;
    ensure!(output.status.success(), "git {arguments}: {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}
