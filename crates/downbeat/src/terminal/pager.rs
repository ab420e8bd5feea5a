//! Showing a long result a screen at a time.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Stream;

/// Writes `painted` to the terminal through `PAGER`, or through `less`.
///
/// It is written directly if that is set to nothing, or is not installed.
pub fn page(painted: &str) -> Result<()> {
    let text = Stream::Out.adapt(painted);
    if super::capture::is_on() {
        return Stream::Out.write(&text);
    }
    let line = std::env::var("PAGER").unwrap_or_else(|_| "less".to_owned());
    let words = shlex::split(&line).unwrap_or_default();
    let Some((program, arguments)) = words.split_first() else { return Stream::Out.write(&text) };
    let mut command = Command::new(program);
    // As in git: keep the colours, and leave at once if it all fits on the screen.
    command.env("LESS", std::env::var_os("LESS").unwrap_or_else(|| "FRX".into()));
    let mut pager = match command.args(arguments).stdin(Stdio::piped()).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Stream::Out.write(&text),
        pager => pager.with_context(|| format!("cannot run the pager {program}"))?,
    };
    // Ctrl-C is the pager's. If it ended this process, the shell would share the terminal with it.
    let _ignored = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let written = pager.stdin.take().map_or(Ok(()), |mut pipe| pipe.write_all(text.as_bytes()));
    pager.wait()?;
    match written {
        // The person has left the pager early.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to the pager"),
    }
}
