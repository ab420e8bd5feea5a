//! A client that has an agent edit files, edits them too, and then undoes and redoes the turn.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Client;
use crate::history::Reply;
use crate::rig::Request;
use crate::string;

/// Enough for a kill to come in the middle of an undo.
const FILES: usize = 150;

pub fn undo_and_redo(mut user: Client) -> Result<()> {
    for number in 0.. {
        if user.load.is_winding_down.load(Ordering::Relaxed) {
            break;
        }
        let session = format!("undo{number}");
        let folder = user.load.rig.project(&session)?;
        write_all(&folder, "start\n1\n2\n3\n")?;
        // If an undo happened twice, it would take this turn back too.
        if !(user.edit(&session, &folder, "s/1/one/")?
            && user.edit(&session, &folder, "s/start/agent/")?)
        {
            continue;
        }
        let mut expected = "agent\none\n2\n3\nuser\n";
        write_all(&folder, expected)?;
        for step in 0..6 {
            let (kind, result) = match expected.starts_with("agent") {
                true => ("undo", "start\none\n2\n3\nuser\n"),
                false => ("redo", "agent\none\n2\n3\nuser\n"),
            };
            let request = Request::post(&format!("sessions/{session}/{kind}"), &json!({}));
            let (status, body) =
                user.send_with_retries(&request.header("Idempotency-Key", step))?;
            match (status, string(&body["error"]["code"])) {
                (200, _) => expected = result,
                // It could not be planned, as on a full disk.
                (409, "subject_state") => {}
                _ => bail!("the {kind} of {session} got {status} {body}"),
            }
            check_all(&folder, expected).map_err(|error| error.context(format!("after {body}")))?;
            user.note(Reply::Undo { is_done: status == 200 });
        }
    }
    Ok(())
}

impl Client<'_> {
    /// Has an agent run `sed` on every file. Returns whether it did, and both snapshots were taken.
    fn edit(&mut self, session: &str, folder: &Path, sed: &str) -> Result<bool> {
        let body =
            json!({ "prompt": format!("[[run sed -i {sed} *]] [[say done]]"), "cwd": folder });
        let request = Request::post(&format!("sessions/{session}/turns"), &body);
        let turn = self.send_expecting_success(&request.header("Idempotency-Key", sed))?;
        let wait = Request::get(&format!("sessions/{session}/wait?turn={}", string(&turn["id"])));
        let mut turn = Value::Null;
        while turn.is_null() {
            turn = self.send_expecting_success(&wait)?["turn"].take();
        }
        let expected = json!({ "files": FILES, "added": FILES, "removed": FILES });
        // The command may have been killed, or its writes may have failed.
        Ok(turn["outcome"] == "completed" && turn["changes"] == expected)
    }
}

fn write_all(folder: &Path, text: &str) -> Result<()> {
    Ok((0..FILES).try_for_each(|file| fs::write(folder.join(file.to_string()), text))?)
}

fn check_all(folder: &Path, expected: &str) -> Result<()> {
    let mut count = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let text = fs::read_to_string(&path)?;
        ensure!(text == expected, "{} holds {text:?}, not {expected:?}", path.display());
        count += 1;
    }
    ensure!(count == FILES, "{} holds {count} files", folder.display());
    Ok(())
}
