//! Newline-delimited framing with a limit on the length of a line.

use std::io;

use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

/// A read asks for twice what the last one gave, within these. So a quiet stream holds little.
const MIN_READ_BYTES: usize = 2 << 10;
const MAX_READ_BYTES: usize = 64 << 10;

/// Splits a stream into lines of bytes, holding at most one line and one read.
pub struct Lines<R> {
    source: R,
    limit: usize,
    buffer: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// How far the buffer is known to hold no further newline.
    searched: usize,
    read_bytes: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self {
            source,
            limit,
            buffer: Vec::new(),
            start: 0,
            searched: 0,
            read_bytes: MIN_READ_BYTES,
        }
    }

    pub fn source(&self) -> &R {
        &self.source
    }

    /// Reads more, and returns whether there was any. Safe to drop at any point.
    ///
    /// A last line that lacks its newline is given one.
    pub async fn fill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..self.start);
        self.searched -= std::mem::take(&mut self.start);
        if self.buffer.len() < MAX_READ_BYTES {
            self.buffer.shrink_to(2 * MAX_READ_BYTES);
        }
        self.buffer.reserve(self.read_bytes);
        let mut source = (&mut self.source).take(self.read_bytes as u64);
        let read = source.read_buf(&mut self.buffer).await?;
        self.read_bytes = (2 * read).clamp(MIN_READ_BYTES, MAX_READ_BYTES);
        if read > 0 {
            return Ok(true);
        }
        let unfinished = self.buffer.last().is_some_and(|&byte| byte != b'\n');
        self.buffer.extend(unfinished.then_some(b'\n'));
        Ok(unfinished)
    }

    /// The next whole line that has been read. An error means that it is over the limit.
    pub fn buffered(&mut self) -> io::Result<Option<&[u8]>> {
        Ok(self.find()?.map(|end| self.take(end)))
    }

    /// The next line, or `None` at the end of the stream. Safe to drop at any point.
    pub async fn next(&mut self) -> io::Result<Option<&[u8]>> {
        loop {
            if let Some(end) = self.find()? {
                return Ok(Some(self.take(end)));
            }
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }

    fn find(&mut self) -> io::Result<Option<usize>> {
        let found = self.buffer[self.searched..].iter().position(|&byte| byte == b'\n');
        self.searched = found.map_or(self.buffer.len(), |offset| self.searched + offset);
        if self.searched - self.start > self.limit {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a line is over the limit"));
        }
        Ok(found.map(|_| self.searched))
    }

    fn take(&mut self, end: usize) -> &[u8] {
        let start = std::mem::replace(&mut self.start, end + 1);
        self.searched = self.start;
        &self.buffer[start..end]
    }
}

/// `value` as one line of JSON.
pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Writes `value` as one line of JSON.
pub async fn send(sink: &mut (impl AsyncWrite + Unpin), value: &impl Serialize) -> io::Result<()> {
    sink.write_all(&encode(value)?).await
}

/// Writes `lines` until they end or the reader leaves. A sender that gives up never tears a line.
pub async fn write_all(mut lines: mpsc::Receiver<Vec<u8>>, mut sink: impl AsyncWrite + Unpin) {
    while let Some(line) = lines.recv().await {
        if let Err(error) = sink.write_all(&line).await {
            return tracing::debug!(%error, "the other end stopped reading");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_are_whole_across_reads_and_the_last_needs_no_newline() {
        let mut lines = Lines::new(b"a".chain(&b"b\n\ncd"[..]), 2);
        for expected in [Some("ab"), Some(""), Some("cd"), None] {
            assert_eq!(lines.next().await.unwrap(), expected.map(str::as_bytes));
        }
    }

    #[tokio::test]
    async fn a_line_that_never_ends_is_refused_at_the_limit() {
        let mut lines = Lines::new(tokio::io::repeat(b'x'), 100_000);
        assert_eq!(lines.next().await.unwrap_err().kind(), io::ErrorKind::InvalidData);
        assert!(lines.buffer.len() <= 100_000 + MAX_READ_BYTES);
    }

    #[tokio::test]
    async fn a_quiet_stream_holds_little_and_a_busy_one_is_read_in_large_pieces() {
        let mut lines = Lines::new(b"hello\n".chain(tokio::io::repeat(b'\n')), 100);
        lines.next().await.unwrap();
        assert_eq!(lines.buffer.capacity(), MIN_READ_BYTES);
        for _ in 0..MAX_READ_BYTES {
            lines.next().await.unwrap();
        }
        assert_eq!(lines.buffer.len(), MAX_READ_BYTES);
    }
}
