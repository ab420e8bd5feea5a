//! A client that has an agent edit files, edits them too, and then undoes and redoes the turn.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Client;
use crate::history::Reply;
use crate::power::{Data, Moment};
use crate::rig::Request;
use crate::rig::disk::write_synced;
use crate::{lock, string};

/// Enough for a kill to come in the middle of an undo.
const FILES: usize = 150;
/// Fewer, since each is synced and a cut must be cheap.
const FILES_UNDER_POWER_CUTS: usize = 20;

pub fn undo_and_redo(mut user: Client) -> Result<()> {
    let (load, rig) = (user.load, user.load.rig);
    for number in 0.. {
        if user.load.is_winding_down.load(Ordering::Relaxed) {
            break;
        }
        let session = format!("undo{number}");
        let powered = rig.powered();
        let folder = rig.project(&session)?;
        user.write_all(&folder, "start\n1\n2\n3\n")?;
        drop(powered);
        // If an undo happened twice, it would take this turn back too.
        if !(user.edit(&session, &folder, "s/1/one/")?
            && user.edit(&session, &folder, "s/start/agent/")?)
        {
            continue;
        }
        let mut expected = "agent\none\n2\n3\nuser\n";
        let powered = rig.powered();
        user.write_all(&folder, expected)?;
        drop(powered);
        for step in 0..6 {
            let (kind, result) = match expected.starts_with("agent") {
                true => ("undo", "start\none\n2\n3\nuser\n"),
                false => ("redo", "agent\none\n2\n3\nuser\n"),
            };
            // A file system that recovers may touch the folder, which a late snapshot takes for
            // somebody's edit. An undo is then rightly in doubt.
            let body = json!({ "force": rig.has_power_cuts() && kind == "undo" });
            let request = Request::post(&format!("sessions/{session}/{kind}"), &body);
            lock(&load.acknowledged).files.retain(|path, _| !path.starts_with(&folder));
            let (status, body) =
                user.send_with_retries(&request.header("Idempotency-Key", step))?;
            match (status, string(&body["error"]["code"])) {
                (200, _) => expected = result,
                // It could not be planned, as on a full disk.
                (409, "subject_state") if !rig.has_power_cuts() => {}
                _ => bail!("the {kind} of {session} got {status} {body}"),
            }
            let files = user.files(&folder).map(|path| (path, (Data::Undo, expected.to_owned())));
            lock(&load.acknowledged).files.extend(files);
            load.trigger.reach(Moment::AfterUndo);
            let _powered = rig.powered();
            check_all(&folder, expected, user.file_count())
                .map_err(|error| error.context(format!("after {body}")))?;
            user.note(Reply::Undo { is_done: status == 200 });
        }
    }
    Ok(())
}

impl Client<'_> {
    /// Has an agent run `sed` on every file. Returns whether it did, and both snapshots were taken.
    fn edit(&mut self, session: &str, folder: &Path, sed: &str) -> Result<bool> {
        let save = if self.load.rig.has_power_cuts() { " && sync * ." } else { "" };
        let prompt = format!("[[run sed -i {sed} *{save}]] [[say done]]");
        let body = json!({ "prompt": prompt, "cwd": folder });
        let request = Request::post(&format!("sessions/{session}/turns"), &body);
        let turn = self.send_expecting_success(&request.header("Idempotency-Key", sed))?;
        let wait = Request::get(&format!("sessions/{session}/wait?turn={}", string(&turn["id"])));
        let mut turn = Value::Null;
        while turn.is_null() {
            turn = self.send_expecting_success(&wait)?["turn"].take();
        }
        let count = self.file_count();
        let expected = json!({ "files": count, "added": count, "removed": count });
        // The command may have been killed, or its writes may have failed.
        Ok(turn["outcome"] == "completed" && turn["changes"] == expected)
    }

    fn file_count(&self) -> usize {
        if self.load.rig.has_power_cuts() { FILES_UNDER_POWER_CUTS } else { FILES }
    }

    fn files(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        (0..self.file_count()).map(|file| folder.join(file.to_string()))
    }

    fn write_all(&self, folder: &Path, text: &str) -> Result<()> {
        self.files(folder).try_for_each(|path| match self.load.rig.has_power_cuts() {
            true => write_synced(&path, text),
            false => Ok(fs::write(path, text)?),
        })
    }
}

fn check_all(folder: &Path, expected: &str, files: usize) -> Result<()> {
    let mut count = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let text = fs::read_to_string(&path)?;
        ensure!(text == expected, "{} holds {text:?}, not {expected:?}", path.display());
        count += 1;
    }
    ensure!(count == files, "{} holds {count} files", folder.display());
    Ok(())
}
