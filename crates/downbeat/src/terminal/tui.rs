//! The terminal, taken over by `chat` or `top`, and given back on every way out.

use std::io::{self, IsTerminal};

use anyhow::Result;
use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, KeyboardEnhancementFlags,
    PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::terminal::{Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, terminal};
use futures_util::future::select_all;
use rustix::process;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::keys::{Press, Reader};
use super::surface::{Size, Surface};
use super::{Stream, output_closed};
use crate::exit::Refusal;

/// The terminal has closed, or a signal has said to leave.
#[derive(Debug, thiserror::Error)]
#[error("the terminal is gone")]
pub struct Hangup;

pub struct Tui {
    reader: Reader,
    surface: Surface,
    endings: Vec<Signal>,
    is_full_screen: bool,
}

impl Tui {
    /// Refuses unless a person can type and see. `instead` is the command for a script.
    pub fn require(as_json: bool, instead: &str) -> Result<(), Refusal> {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        match io::stdin().is_terminal() && Stream::Out.is_terminal() && !is_dumb && !as_json {
            true => Ok(()),
            false => Err(Refusal::invalid(format!(
                "this command needs a terminal, and prints no JSON; in a script use `{instead}`"
            ))),
        }
    }

    pub fn take() -> Result<Self> {
        let tui = Self {
            endings: endings()?,
            reader: Reader::start()?,
            surface: Surface::new(Stream::Out.has_colour()),
            is_full_screen: false,
        };
        tui.enter()?;
        Ok(tui)
    }

    pub fn size(&self) -> Size {
        let (columns, rows) = Stream::Out.size().map_or((80, 24), |it| (it.ws_col, it.ws_row));
        Size { width: usize::from(columns.max(2)) - 1, height: rows.max(1).into() }
    }

    /// The keys that arrive next, or none after a resize. It fails with [`Hangup`].
    pub async fn keys(&mut self) -> Result<Vec<Press>> {
        let ending = select_all(self.endings.iter_mut().map(|it| Box::pin(it.recv())));
        tokio::select! {
            keys = self.reader.next() => Ok(keys.map_err(|_| Hangup)?),
            _ = ending => Err(Hangup.into()),
            // A process that has been disowned gets no SIGHUP.
            _ = output_closed() => Err(Hangup.into()),
        }
    }

    /// Adds `kept` to the scrollback, and shows `live` below it. It fails with [`Hangup`].
    pub async fn draw(&mut self, kept: &[String], live: &[String], size: Size) -> Result<()> {
        let frame = self.surface.frame(kept, live, size);
        if !frame.is_empty() {
            let write = move || Stream::Out.write(&frame);
            tokio::task::spawn_blocking(write).await?.map_err(|_| Hangup)?;
        }
        Ok(())
    }

    /// Moves to a screen of its own, or back to the one with the scrollback.
    pub fn set_full_screen(&mut self, is_full_screen: bool) -> Result<()> {
        self.leave()?;
        self.is_full_screen = is_full_screen;
        self.surface.forget();
        Ok(self.enter()?)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.surface.forget();
        Ok(execute!(io::stdout(), Clear(ClearType::All), cursor::MoveTo(0, 0))?)
    }

    /// Gives the terminal back for as long as `borrower` takes. Call it only in answer to a key.
    pub async fn lend<T>(&mut self, borrower: impl Future<Output = T>) -> Result<T> {
        self.leave()?;
        let result = borrower.await;
        // A Ctrl-C meanwhile was meant for the borrower.
        self.endings[0] = signal(SignalKind::interrupt())?;
        self.surface.forget();
        self.enter().map_err(|_| Hangup)?;
        Ok(result)
    }

    /// Does what Ctrl-Z does, and returns after `fg`.
    pub async fn suspend(&mut self) -> Result<()> {
        Ok(self
            .lend(async { process::kill_current_process_group(process::Signal::TSTP) })
            .await??)
    }

    fn enter(&self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        if self.is_full_screen {
            execute!(io::stdout(), EnterAlternateScreen, cursor::MoveTo(0, 0))?;
        }
        // This tells Shift-Enter from Enter. A terminal that cannot ignores it.
        let flags = KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES;
        execute!(io::stdout(), cursor::Hide, EnableBracketedPaste)?;
        execute!(io::stdout(), PushKeyboardEnhancementFlags(flags))
    }

    fn leave(&self) -> io::Result<()> {
        terminal::disable_raw_mode()?;
        execute!(io::stdout(), PopKeyboardEnhancementFlags, DisableBracketedPaste)?;
        execute!(io::stdout(), Clear(ClearType::FromCursorDown), cursor::Show)?;
        if self.is_full_screen { execute!(io::stdout(), LeaveAlternateScreen) } else { Ok(()) }
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        // This fails only if the terminal is gone.
        self.leave().ok();
    }
}

/// The signals that would end the process with the terminal still raw. SIGINT is the first.
fn endings() -> io::Result<Vec<Signal>> {
    [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()]
        .into_iter()
        .map(signal)
        .collect()
}
