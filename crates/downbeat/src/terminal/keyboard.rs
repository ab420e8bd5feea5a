//! Single keys, or whole lines, from the terminal.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use rustix::termios::{
    self, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios,
};
use tokio::io::Interest;
use tokio::net::unix::pipe;

use super::{Stream, is_in_background};

/// The longest line that a terminal edits.
const LINE_BYTES: usize = 4096;

/// The terminal, set to pass on each key at once. Dropping it sets it back.
pub struct Keyboard {
    /// It is no pipe, but this is how tokio watches a file for input without `unsafe`.
    terminal: pipe::Receiver,
    before: Termios,
    /// How it is set while this holds it.
    held: Termios,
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
        let keyboard = Self { terminal, before, held: by_key };
        termios::tcsetattr(&keyboard.terminal, OptionalActions::Now, &keyboard.held).ok()?;
        termios::tcflush(&keyboard.terminal, QueueSelector::IFlush).ok()?;
        Some(keyboard)
    }

    /// From now on the terminal edits a line before it passes it on, and shows it only if `echo`.
    pub fn edit_lines(&mut self, echo: bool) {
        self.held = self.before.clone();
        self.held.local_modes |= LocalModes::ICANON | LocalModes::ECHONL;
        self.held.local_modes.set(LocalModes::ECHO, echo);
        self.hold();
    }

    /// The next key that is pressed by itself. It never returns once the terminal has hung up.
    pub async fn key(&self) -> char {
        loop {
            // An arrow key or a paste is several bytes, and one of them may look like an answer.
            if let [key] | [key, b'\n' | b'\r'] = self.read().await[..] {
                return char::from(key).to_ascii_lowercase();
            }
        }
    }

    /// The next line, after [`Self::edit_lines`]. It never returns once the terminal has hung up.
    pub async fn line(&self) -> String {
        String::from_utf8_lossy(&self.read().await).trim_end_matches(['\n', '\r']).to_owned()
    }

    /// Sets the terminal as it is to be held. Returns `false` if it is no longer ours.
    fn hold(&self) -> bool {
        !is_in_background(&self.terminal)
            && termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.held).is_ok()
    }

    /// What the terminal passes on next.
    async fn read(&self) -> Vec<u8> {
        // After Ctrl-Z and `fg`, the terminal is as the shell left it.
        if !self.hold() {
            return std::future::pending().await;
        }
        let mut typed = vec![0; LINE_BYTES];
        while self
            .terminal
            .ready(Interest::READABLE)
            .await
            .is_ok_and(|ready| !ready.is_read_closed())
        {
            // While it edits lines, a read with no whole line to give would block.
            let read = self.terminal.try_io(|| match rustix::io::ioctl_fionread(&self.terminal)? {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                _ => Ok(rustix::io::read(&self.terminal, &mut typed[..])?),
            });
            match read {
                Ok(0) => {}
                Ok(count) => return typed[..count].to_vec(),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => break,
            }
        }
        std::future::pending().await
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // This fails only if the terminal is gone.
        if !is_in_background(&self.terminal) {
            // Half a secret must not be left for the shell, if its form was answered elsewhere.
            if self.held.local_modes.contains(LocalModes::ICANON) {
                termios::tcflush(&self.terminal, QueueSelector::IFlush).ok();
            }
            termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.before).ok();
        }
    }
}
