//! Writing to stdout and stderr, and reading keys.
//!
//! Text is put together with its colours, which are taken out again for a stream that shows none.
//! Whatever an agent or another user wrote goes through [`clean`] first.

mod capture;
pub mod clean;
mod editor;
mod keyboard;
mod keys;
pub mod markdown;
mod pager;
pub mod paint;
mod screen;
mod surface;
mod table;
mod tui;
mod wrap;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;
use serde::Serialize;
use tokio::io::Interest;
use tokio::net::unix::pipe;

pub use self::capture::captured;
pub use self::editor::Editor;
pub use self::keyboard::Keyboard;
pub use self::keys::{Key, Press};
pub use self::pager::page;
pub use self::screen::Screen;
pub use self::surface::Size;
pub use self::table::Table;
pub use self::tui::{Hangup, Tui};
pub use self::wrap::{cut, wrap};

/// Whoever read stdout has gone, as `head` does. The command ends silently.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct OutputClosed;

/// One of the two output streams.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        static FOUND: LazyLock<[bool; 2]> =
            LazyLock::new(|| [io::stdout().is_terminal(), io::stderr().is_terminal()]);
        FOUND[self as usize]
    }

    /// How many columns it has, if it is a terminal that says so.
    pub fn width(self) -> Option<usize> {
        self.size().map(|size| size.ws_col.into())
    }

    fn size(self) -> Option<rustix::termios::Winsize> {
        let size = match self {
            Self::Out => rustix::termios::tcgetwinsize(io::stdout()),
            Self::Err => rustix::termios::tcgetwinsize(io::stderr()),
        };
        size.ok().filter(|size| size.ws_col > 0)
    }

    fn has_colour(self) -> bool {
        static CHOICE: LazyLock<[ColorChoice; 2]> = LazyLock::new(|| {
            [AutoStream::choice(&io::stdout()), AutoStream::choice(&io::stderr())]
        });
        CHOICE[self as usize] != ColorChoice::Never
    }

    /// `painted`, with its colours only if this stream shows them.
    fn adapt(self, painted: &str) -> Cow<'_, str> {
        if self.has_colour() { painted.into() } else { console::strip_ansi_codes(painted) }
    }

    fn write(self, text: &str) -> Result<()> {
        self.write_bytes(text.as_bytes())
    }

    fn write_bytes(self, bytes: &[u8]) -> Result<()> {
        if capture::keep(bytes) {
            return Ok(());
        }
        if self == Self::Err {
            // There is nowhere to say that stderr failed, and the result does not depend on it.
            drop(io::stderr().write_all(bytes));
            return Ok(());
        }
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Ok(()) => Ok(()),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(OutputClosed.into()),
            Err(error) => Err(anyhow::Error::new(error).context("cannot write to stdout")),
        }
    }
}

/// Whether another job of the shell has `terminal`.
fn is_in_background(terminal: impl std::os::fd::AsFd) -> bool {
    rustix::termios::tcgetpgrp(terminal).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// Writes lines of the result.
pub fn print(painted: impl Display) -> Result<()> {
    Stream::Out.write(&Stream::Out.adapt(&format!("{painted}\n")))
}

/// Writes part of the result byte for byte, except that a terminal gets no control sequences.
pub fn print_verbatim(text: &str) -> Result<()> {
    match Stream::Out.is_terminal() {
        true => Stream::Out.write(&clean::text(text)),
        false => Stream::Out.write(text),
    }
}

/// Writes a result that may not be text. It is not for a terminal.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    Stream::Out.write_bytes(bytes)
}

/// Writes one JSON value: on one line, or indented on a terminal.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut json = match Stream::Out.is_terminal() {
        true => serde_json::to_string_pretty(value)?,
        false => serde_json::to_string(value)?,
    };
    json.push('\n');
    print_json_lines(&json)
}

/// Writes text that is JSON already.
pub fn print_json_lines(json: &str) -> Result<()> {
    Stream::Out.write(&json_for_stdout(json))
}

/// Writes lines for the person to stderr, so that stdout holds only the result.
pub fn print_stderr(painted: impl Display) {
    // Writing to stderr never fails.
    drop(Stream::Err.write(&Stream::Err.adapt(&format!("{painted}\n"))));
}

/// Returns once stdout is a pipe without a reader, which a silent stream would never notice.
pub async fn output_closed() -> OutputClosed {
    match io::stdout().as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd_unchecked)
    {
        Ok(stdout) if stdout.ready(Interest::ERROR).await.is_ok() => OutputClosed,
        // A file cannot be watched, and has no reader to lose.
        _ => std::future::pending().await,
    }
}

fn json_for_stdout(json: &str) -> Cow<'_, str> {
    if Stream::Out.is_terminal() { clean::json(json).into() } else { json.into() }
}
