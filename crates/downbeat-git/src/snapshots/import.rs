//! Writes trees and commits through `git fast-import`, which reads only the folders that change.

use downbeat_domain::{Result, SnapshotId};

use super::process::Process;
use super::store::Scratch;
use super::tree::{Content, Mode, Note, Placeholder, Version};
use crate::error::failed;

/// Nothing in a commit depends on when it was made, so the same content gives the same id.
const COMMIT: &str = "commit refs/import\nmark :1\ncommitter Downbeat <> 0 +0000\n";

/// A tree that is being edited.
pub(super) struct Import {
    process: Process,
}

impl Import {
    /// Starts from the tree `base`, or from an empty one.
    pub(super) fn start(scratch: &Scratch<'_>, base: Option<&str>) -> Result<Self> {
        // Its deltas are against whichever file came last. Upkeep finds better ones.
        let mut command = scratch.git(["fast-import", "--quiet", "--done", "--depth=0"]);
        let mut process = Process::start(&mut command)?;
        process.write(format!("{COMMIT}data 0\n").as_bytes())?;
        if let Some(tree) = base {
            process.write(format!("M 040000 {tree} \"\"\n").as_bytes())?;
        }
        Ok(Self { process })
    }

    pub(super) fn put_bytes(&mut self, path: &[u8], mode: Mode, bytes: &[u8]) -> Result<()> {
        self.command(&format!("M {} inline", mode.octal()), path)?;
        self.data(bytes)
    }

    pub(super) fn put(&mut self, path: &[u8], version: &Version) -> Result<()> {
        match &version.content {
            Content::Stored(id) => self.command(&format!("M {} {id}", version.mode.octal()), path),
            Content::Merged(bytes) => self.put_bytes(path, version.mode, bytes),
        }
    }

    pub(super) fn put_placeholder(&mut self, path: &[u8], kind: Placeholder) -> Result<()> {
        self.command(&format!("M 160000 {}", kind.id()), path)
    }

    /// Removes a file, or a folder with all that is in it.
    pub(super) fn remove(&mut self, path: &[u8]) -> Result<()> {
        self.command("D", path)
    }

    pub(super) fn clear(&mut self) -> Result<()> {
        self.process.write(b"deleteall\n")
    }

    /// The id of the tree as it now is.
    pub(super) fn tree(&mut self) -> Result<String> {
        self.process.write(b"ls \"\"\n")?;
        let line = self.process.read_line()?;
        let id = line.strip_prefix("040000 tree ").map(str::to_owned);
        id.ok_or_else(|| failed(format!("git fast-import gave no tree, but {line:?}")))
    }

    /// Ends the import with a snapshot of the tree as it now is.
    pub(super) fn commit(mut self, note: &Note) -> Result<SnapshotId> {
        let message = serde_json::to_vec(note).map_err(|error| failed(error.to_string()))?;
        // A message comes before a commit's files, so the note takes a second commit.
        self.process.write(format!("\n{COMMIT}").as_bytes())?;
        self.data(&message)?;
        self.process.write(b"\nget-mark :1\n")?;
        let id = SnapshotId::new(self.process.read_line()?);
        self.finish().map(|()| id)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        // The branch is emptied again, so that no ref is written.
        self.process.write(b"reset refs/import\ndone\n")?;
        self.process.finish().map(drop)
    }

    fn command(&mut self, command: &str, path: &[u8]) -> Result<()> {
        let mut line = format!("{command} \"").into_bytes();
        for &byte in path {
            match byte {
                b'"' | b'\\' => line.extend([b'\\', byte]),
                b'\n' => line.extend(b"\\n"),
                _ => line.push(byte),
            }
        }
        line.extend(b"\"\n");
        self.process.write(&line)
    }

    fn data(&mut self, bytes: &[u8]) -> Result<()> {
        self.process.write(format!("data {}\n", bytes.len()).as_bytes())?;
        self.process.write(bytes)?;
        self.process.write(b"\n")
    }
}
