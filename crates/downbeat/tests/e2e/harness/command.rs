//! One run of a program: to its end, or watched while it goes on.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{patiently, process};

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.summary());
        self
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout\n{}", self.summary());
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr\n{}", self.summary());
        self
    }

    /// The one JSON value on stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(value) = serde_json::from_str(&self.stdout) else {
            panic!("stdout is not one JSON value\n{}", self.summary());
        };
        value
    }

    /// The JSON value on each line of stdout.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let events: Result<_, _> = self.stdout.lines().map(serde_json::from_str).collect();
        let Ok(events) = events else { panic!("a line is not JSON\n{}", self.summary()) };
        events
    }

    fn summary(&self) -> String {
        let end = |text: &str| {
            text[text.floor_char_boundary(text.len().saturating_sub(3000))..].to_owned()
        };
        format!("--- stdout\n{}\n--- stderr\n{}", end(&self.stdout), end(&self.stderr))
    }
}

/// A program that has been started. Dropping it kills it.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Starts `command` with `input` on stdin. Its output goes to files in `scratch`.
    pub(super) fn start(mut command: Command, input: &[u8], scratch: &Path) -> Self {
        let mut stdin: File = tempfile::tempfile_in(scratch).unwrap();
        stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(scratch).unwrap());
        command.stdin(stdin).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        process::signal(self.pid(), signal);
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until stdout holds `text`, and returns all of it so far.
    #[track_caller]
    pub fn until_it_prints(&mut self, text: &str) -> String {
        self.until(text, |so_far| so_far.stdout)
    }

    /// Waits until stderr holds `text`, and returns all of it so far.
    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) -> String {
        self.until(text, |so_far| so_far.stderr)
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let ended = patiently(|| (!self.is_running()).then_some(()));
        let ran = self.so_far();
        assert!(ended.is_some(), "it never ended\n{}", ran.summary());
        ran
    }

    #[track_caller]
    fn until(&mut self, text: &str, stream: fn(Ran) -> String) -> String {
        patiently(|| (!self.is_running() || stream(self.so_far()).contains(text)).then_some(()));
        let output = stream(self.so_far());
        assert!(output.contains(text), "{text:?} never came\n{}", self.so_far().summary());
        output
    }

    fn so_far(&mut self) -> Ran {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Ran { code, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
