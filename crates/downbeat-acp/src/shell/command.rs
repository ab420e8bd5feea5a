//! One running shell command, and its output as text.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use crate::process::Exit;

const READ_BYTES: usize = 64 << 10;

pub struct Running {
    shell: Child,
    /// Its stdout and stderr in one pipe, so that they keep their order.
    output: pipe::Receiver,
    output_ended: bool,
    undecoded: Vec<u8>,
    exit: Option<Exit>,
}

pub enum Event {
    Output(String),
    Ended(Exit),
}

impl Running {
    pub fn start(command: &str) -> io::Result<Self> {
        let (output, sink) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "--", command]).process_group(0);
        let shell = shell.stdin(Stdio::null()).stdout(sink.try_clone()?).stderr(sink).spawn()?;
        let output = pipe::Receiver::from_owned_fd(output.into())?;
        Ok(Self { shell, output, output_ended: false, undecoded: Vec::new(), exit: None })
    }

    /// The next thing that happens. Safe to drop at any point.
    pub async fn next(&mut self) -> io::Result<Event> {
        loop {
            let text = take_text(&mut self.undecoded, self.exit.is_some());
            match self.exit {
                _ if !text.is_empty() => return Ok(Event::Output(text)),
                Some(exit) => return Ok(Event::Ended(exit)),
                None => self.undecoded.reserve(READ_BYTES),
            }
            tokio::select! {
                count = self.output.read_buf(&mut self.undecoded), if !self.output_ended => {
                    self.output_ended = count? == 0;
                }
                status = self.shell.wait() => {
                    let status = status?;
                    self.exit = Some(Exit { status: status.code(), signal: status.signal() });
                    self.read_rest()?;
                }
            }
        }
    }

    /// Takes what is in the pipe now. A background process may keep it open for ever.
    fn read_rest(&mut self) -> io::Result<()> {
        let mut rest = vec![0; rustix::io::ioctl_fionread(&self.output)? as usize];
        if !rest.is_empty() {
            let count = rustix::io::read(&self.output, &mut rest)?;
            self.undecoded.extend_from_slice(&rest[..count]);
        }
        Ok(())
    }

    /// Keeps draining the pipe, since closing it would kill background processes that write to it.
    pub fn discard_output(mut self) {
        tokio::spawn(
            async move { tokio::io::copy(&mut self.output, &mut tokio::io::sink()).await },
        );
    }

    pub async fn kill(mut self) -> io::Result<()> {
        // It has an id until it is reaped, and until then its group cannot be anybody else's.
        if let Some(group) = self.shell.id().and_then(|id| Pid::from_raw(id.try_into().ok()?))
            && let Err(error) = rustix::process::kill_process_group(group, Signal::KILL)
        {
            crate::complain(format_args!("cannot kill the command: {error}"));
        }
        self.shell.wait().await.map(drop)
    }
}

/// Takes the text from `bytes`, but for a character that the next read may complete.
fn take_text(bytes: &mut Vec<u8>, is_all: bool) -> String {
    let invalid_end = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished =
        std::str::from_utf8(invalid_end).is_err_and(|error| error.error_len().is_none());
    let end = bytes.len() - if unfinished && !is_all { invalid_end.len() } else { 0 };
    let text = String::from_utf8_lossy(&bytes[..end]).into_owned();
    bytes.drain(..end);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_between_reads_stays_whole() {
        let mut bytes = b"a\xFF\xE2\x82".to_vec();
        assert_eq!(take_text(&mut bytes, false), "a\u{FFFD}");
        bytes.extend(b"\xAC\xE2");
        assert_eq!(take_text(&mut bytes, false), "€");
        assert_eq!(take_text(&mut bytes, true), "\u{FFFD}");
    }
}
