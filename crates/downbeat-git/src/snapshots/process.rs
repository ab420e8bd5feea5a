//! A git command that is fed and read as a stream, from a thread that may block.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use downbeat_domain::{Error, ErrorCode, Result};

use crate::error::failed;
use crate::git::GIT_TIMEOUT;

/// The most that one command may print.
const OUTPUT_BYTES: u64 = 256 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// A running git command. It is killed when it is dropped, or after [`GIT_TIMEOUT`].
pub(super) struct Process {
    name: String,
    child: Arc<Mutex<Child>>,
    input: Option<BufWriter<ChildStdin>>,
    output: BufReader<ChildStdout>,
    /// Dropping this ends the thread that keeps the time limit.
    _watchdog: mpsc::Sender<()>,
}

impl Process {
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let mut words = command.get_args().map(|word| word.to_string_lossy());
        let name = words.find(|word| !word.contains('=') && !word.starts_with('-'));
        let name = format!("git {}", name.unwrap_or_default());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => failed("snapshots need git, which is not on PATH"),
            _ => failed(format!("cannot run {name}: {error}")),
        })?;
        let input = child.stdin.take().map(|pipe| BufWriter::with_capacity(BUFFER_BYTES, pipe));
        let output = child.stdout.take().ok_or_else(|| failed(format!("{name} has no output")))?;
        let child = Arc::new(Mutex::new(child));
        let (_watchdog, is_dropped) = mpsc::channel();
        let process = Self { name, child, input, output: BufReader::new(output), _watchdog };
        let child = process.child.clone();
        let watchdog = std::thread::Builder::new().spawn(move || {
            if is_dropped.recv_timeout(GIT_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                end(&child);
            }
        });
        watchdog.map_err(|error| failed(format!("cannot start a thread: {error}")))?;
        Ok(process)
    }

    /// Runs `command` on `input`, and returns what it prints.
    pub(super) fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
        let mut process = Self::start(command)?;
        let pipe = process.input.take().filter(|_| !input.is_empty());
        std::thread::scope(|scope| {
            // If git stops reading, its status says why.
            pipe.map(|mut pipe| scope.spawn(move || pipe.write_all(input)));
            process.finish()
        })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.input.as_mut().map_or(Ok(()), |input| input.write_all(bytes));
        written.map_err(|error| self.failure(error))
    }

    /// Sends what has been written, and reads one line of the answer, without its newline.
    pub(super) fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        let flushed = self.input.as_mut().map_or(Ok(()), Write::flush);
        match flushed.and_then(|()| self.output.read_line(&mut line)) {
            Ok(0) => Err(self.failure("it ended early")),
            Ok(_) => Ok(line.trim_end().to_owned()),
            Err(error) => Err(self.failure(error)),
        }
    }

    pub(super) fn read_exact(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.output.read_exact(&mut bytes).map_err(|error| self.failure(error))?;
        Ok(bytes)
    }

    /// Ends the input, and returns the rest of the output. Any status but 0 is an error.
    pub(super) fn finish(mut self) -> Result<Vec<u8>> {
        let output = self.rest()?;
        match self.wait() {
            Ok(status) if status.success() => Ok(output),
            Ok(status) => Err(self.failure(status)),
            Err(error) => Err(self.failure(error)),
        }
    }

    /// Like [`Process::finish`], for a command that says "no" by its status.
    pub(super) fn finish_or_decline(mut self) -> Result<Option<Vec<u8>>> {
        let output = self.rest()?;
        match self.wait() {
            Ok(status) if status.code().is_some() => Ok(status.success().then_some(output)),
            Ok(status) => Err(self.failure(status)),
            Err(error) => Err(self.failure(error)),
        }
    }

    /// Git has closed its output by now, so this does not keep the watchdog out for long.
    fn wait(&self) -> io::Result<ExitStatus> {
        locked(&self.child).wait()
    }

    fn rest(&mut self) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        let flushed = self.input.take().map_or(Ok(()), |mut input| input.flush());
        match flushed.and_then(|()| (&mut self.output).take(OUTPUT_BYTES).read_to_end(&mut output))
        {
            Ok(length) if length as u64 == OUTPUT_BYTES => {
                let limit = OUTPUT_BYTES >> 20;
                let message = format!("the changes are larger than {limit} MiB; name some paths");
                Err(ErrorCode::LimitExceeded.because(message))
            }
            Ok(_) => Ok(output),
            Err(error) => Err(self.failure(error)),
        }
    }

    /// The error to give: what git said, or else `cause`.
    fn failure(&mut self, cause: impl std::fmt::Display) -> Error {
        end(&self.child);
        let said = locked(&self.child).stderr.take().and_then(|pipe| io::read_to_string(pipe).ok());
        match said.as_deref().and_then(|said| said.lines().next()) {
            Some(said) => failed(format!("{} failed: {said}", self.name)),
            None => failed(format!("{} failed: {cause}", self.name)),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        end(&self.child);
    }
}

fn end(child: &Mutex<Child>) {
    let mut child = locked(child);
    if let Err(error) = child.kill().and_then(|()| child.wait()) {
        tracing::debug!(%error, "git could not be ended");
    }
}

fn locked(child: &Mutex<Child>) -> MutexGuard<'_, Child> {
    child.lock().unwrap_or_else(PoisonError::into_inner)
}
