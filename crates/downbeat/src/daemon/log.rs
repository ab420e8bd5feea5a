//! The daemon's log: a file that rotates by size, written from a thread of its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use tracing::Level;

const FILE_BYTES: u64 = 5 << 20;
const WAITING_LINES: usize = 256;

/// Writes out the waiting lines when it is dropped.
pub struct Log {
    lines: SyncSender<Vec<u8>>,
    writer: Option<JoinHandle<()>>,
}

/// Sends this process's traces to `path`. A daemon in the foreground shows them on stderr too.
pub fn start(path: PathBuf, detached: bool) -> Result<Log> {
    let name = path.display().to_string();
    let file = Rotating::open(path, FILE_BYTES, detached);
    let mut file = file.with_context(|| format!("cannot open {name}"))?;
    let (lines, waiting) = mpsc::sync_channel::<Vec<u8>>(WAITING_LINES);
    let writer = std::thread::Builder::new().name("log".into()).spawn(move || {
        for line in waiting.iter().take_while(|line| !line.is_empty()) {
            // A log that cannot be written has nowhere to say so, and must not stop the daemon.
            let _ = file.append(&line);
            if !detached {
                let _ = io::stderr().write_all(&line);
            }
        }
    })?;
    let level = std::env::var("DOWNBEAT_LOG").ok().and_then(|level| level.parse().ok());
    let sender = lines.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(Level::INFO))
        .with_target(false)
        .with_writer(move || Line(sender.clone()));
    tracing::subscriber::set_global_default(subscriber.finish())?;
    Ok(Log { lines, writer: Some(writer) })
}

impl Drop for Log {
    fn drop(&mut self) {
        // An empty line ends the thread. If it has panicked, stderr has said so.
        if self.lines.send(Vec::new()).is_ok() {
            self.writer.take().map(JoinHandle::join);
        }
    }
}

struct Line(SyncSender<Vec<u8>>);

impl Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // While the disk or the terminal is stalled, lines are dropped rather than work held up.
        if !line.is_empty() {
            let _ = self.0.try_send(line.to_vec());
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A file, and the one before it under the same name with `.1`.
struct Rotating {
    path: PathBuf,
    file: File,
    limit: u64,
    /// Whether stderr leads here as well, so that a panic is on record.
    takes_stderr: bool,
}

impl Rotating {
    fn open(path: PathBuf, limit: u64, takes_stderr: bool) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(&path)?;
        if takes_stderr {
            rustix::stdio::dup2_stderr(&file)?;
        }
        Ok(Self { path, file, limit, takes_stderr })
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        if self.file.metadata()?.len() >= self.limit {
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
            *self = Self::open(self.path.clone(), self.limit, self.takes_stderr)?;
        }
        self.file.write_all(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_current_file_and_the_one_before_are_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let mut log = Rotating::open(scratch.path().join("daemon.log"), 4, false).unwrap();
        for line in ["a\n", "b\n", "c\n", "d\n", "e\n"] {
            log.append(line.as_bytes()).unwrap();
        }
        let read = |name| fs::read_to_string(scratch.path().join(name)).unwrap();
        assert_eq!([read("daemon.log.1"), read("daemon.log")], ["c\nd\n", "e\n"]);
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
    }
}
