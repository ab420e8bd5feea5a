//! What a daemon that is being replaced passes on to the next one.
//!
//! A client that wants a new daemon writes a [`Handover::Asked`], and then asks the old one to stop.
//! That replies in the same file with its TCP address. One that a service manager runs does not
//! exit: it becomes the client's program, so the manager keeps its process. A daemon of an earlier
//! release ignores the file, and the client then starts the next as it always has.

use std::fs;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::files::{Files, remove_if_present};
use crate::home::write_private;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handover {
    /// The daemon `pid` is to be replaced by `program`.
    Asked { pid: u32, program: PathBuf },
    /// It has stopped. With `in_place`, it starts the next one itself.
    Answered { listen: Option<String>, in_place: bool },
}

impl Handover {
    /// The handover under way. A file that cannot be read is none.
    pub fn read(files: &Files) -> Option<Self> {
        serde_json::from_slice(&fs::read(path(files)).ok()?).ok()
    }

    pub fn write(&self, files: &Files) -> Result<()> {
        let path = path(files);
        write_private(&path, &serde_json::to_string(self)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn clear(files: &Files) -> io::Result<()> {
        remove_if_present(path(files))
    }
}

fn path(files: &Files) -> PathBuf {
    files.home().dir().join("handover.json")
}
