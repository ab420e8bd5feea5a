//! Single keys from the terminal.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use rustix::termios::{
    self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios,
};
use tokio::io::Interest;
use tokio::net::unix::pipe;

use super::{Stream, is_in_background};

/// The terminal, set to pass on each key at once. Dropping it sets it back.
pub struct Keyboard {
    /// It is no pipe, but this is how tokio watches a file for input without `unsafe`.
    terminal: pipe::Receiver,
    before: Termios,
    by_key: Termios,
}

impl Keyboard {
    /// Takes the keyboard, if a person can see stderr and this process is in the foreground.
    ///
    /// What was typed earlier is discarded, because it was no answer to what is asked now.
    pub fn grab() -> Option<Self> {
        if !Stream::Err.is_terminal() {
            return None;
        }
        let terminal = match io::stdin().is_terminal() {
            true => io::stdin().as_fd().try_clone_to_owned().ok()?,
            false => File::open("/dev/tty").ok()?.into(),
        };
        if is_in_background(&terminal) {
            return None;
        }
        let before = termios::tcgetattr(&terminal).ok()?;
        let mut by_key = before.clone();
        by_key.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        // Reads never block, and the shell's file is left in blocking mode.
        by_key.special_codes[SpecialCodeIndex::VMIN] = 0;
        by_key.special_codes[SpecialCodeIndex::VTIME] = 0;
        let terminal = pipe::Receiver::from_owned_fd_unchecked(terminal).ok()?;
        let keyboard = Self { terminal, before, by_key };
        termios::tcsetattr(&keyboard.terminal, OptionalActions::Now, &keyboard.by_key).ok()?;
        termios::tcflush(&keyboard.terminal, QueueSelector::IFlush).ok()?;
        Some(keyboard)
    }

    /// The next key that is pressed by itself. It never returns once the terminal has hung up.
    pub async fn key(&self) -> char {
        // After Ctrl-Z and `fg`, the terminal is as the shell left it.
        if is_in_background(&self.terminal)
            || termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.by_key).is_err()
        {
            return std::future::pending().await;
        }
        let mut typed = [0; 256];
        while self
            .terminal
            .ready(Interest::READABLE)
            .await
            .is_ok_and(|ready| !ready.is_read_closed())
        {
            let read =
                self.terminal.try_io(|| match rustix::io::read(&self.terminal, &mut typed)? {
                    0 => Err(io::ErrorKind::WouldBlock.into()),
                    count => Ok(count),
                });
            let count = match read {
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                Err(_) => break,
            };
            // An arrow key or a paste is several bytes, and one of them may look like an answer.
            if let [key] | [key, b'\n' | b'\r'] = typed[..count] {
                return char::from(key).to_ascii_lowercase();
            }
        }
        std::future::pending().await
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // This fails only if the terminal is gone.
        if !is_in_background(&self.terminal) {
            termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.before).ok();
        }
    }
}
