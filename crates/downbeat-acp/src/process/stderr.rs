//! Drains an agent's stderr, so that it never blocks, and keeps the end.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::net::unix::pipe;

use crate::{limits, lock};

/// More reads than a pipe can hold, so that a flood cannot keep [`Stderr::tail`] busy.
const CATCH_UP_READS: usize = 64;

pub struct Stderr {
    pipe: pipe::Receiver,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    /// How many bytes have come since [`Stderr::take_unseen`] was last asked.
    unseen: usize,
}

impl Stderr {
    pub fn new(pipe: pipe::Receiver) -> Arc<Self> {
        Arc::new(Self { pipe, tail: Mutex::default() })
    }

    /// Reads until the pipe is closed.
    pub async fn drain(self: Arc<Self>) {
        while self.pipe.readable().await.is_ok() {
            match self.pipe.try_io(|| self.read()) {
                // Waiting for a pipe that is ready never yields, so a flood would starve the rest.
                Ok(1..) => tokio::task::coop::consume_budget().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return,
            }
        }
    }

    /// The end of all that has been written so far.
    pub fn tail(&self) -> String {
        self.text(|_| usize::MAX)
    }

    /// The end of what has been written since the last call.
    pub fn take_unseen(&self) -> String {
        self.text(|tail| std::mem::take(&mut tail.unseen))
    }

    fn text(&self, length: impl FnOnce(&mut Tail) -> usize) -> String {
        (0..CATCH_UP_READS).take_while(|_| matches!(self.read(), Ok(1..))).for_each(drop);
        let mut tail = lock(&self.tail);
        let start = tail.bytes.len().saturating_sub(length(&mut tail));
        String::from_utf8_lossy(&tail.bytes[start..]).trim().to_owned()
    }

    fn read(&self) -> io::Result<usize> {
        let mut tail = lock(&self.tail);
        let mut buffer = [0; 16 << 10];
        let count = rustix::io::retry_on_intr(|| rustix::io::read(&self.pipe, &mut buffer))?;
        tail.bytes
            .extend_from_slice(&buffer[count.saturating_sub(limits::STDERR_TAIL_BYTES)..count]);
        let excess = tail.bytes.len().saturating_sub(limits::STDERR_TAIL_BYTES);
        tail.bytes.drain(..excess);
        tail.unseen = tail.unseen.saturating_add(count);
        Ok(count)
    }
}

/// `message`, followed by what the agent wrote to stderr, if anything.
pub fn with_stderr(message: impl Into<String>, stderr: &str) -> String {
    match stderr {
        "" => message.into(),
        _ => format!("{}; its stderr ends with:\n{stderr}", message.into()),
    }
}
