#![doc = include_str!("../README.md")]

mod forms;
mod list;
mod mcp;
mod options;
mod permission;
mod prompt;
mod router;
mod rpc;
mod session;
mod tools;
mod updates;

use std::io;

use agent_client_protocol_schema::v1 as acp;
use downbeat_api::{Client, OpenRequest};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use self::router::Router;
use self::rpc::Connection;

/// How many lines may wait for the editor to read them, before the log is read no further.
const WAITING_LINES: usize = 64;
/// The longest line from an editor: the largest prompt, with every character escaped.
const LINE_BYTES: u64 = 256 << 20;

/// Serves one editor until `input` ends or the editor stops reading `output`.
///
/// Each session that the editor makes starts from `defaults`, with the editor's folder and MCP
/// servers. `defaults.caller` also goes with every prompt.
///
/// # Errors
///
/// If `input` or `output` fails, or a line is over 256 MiB. What the daemon refuses is the
/// editor's to hear, and is no error here.
pub async fn serve(
    client: Client,
    defaults: OpenRequest,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (sender, lines) = mpsc::channel(WAITING_LINES);
    let router = Router::new(client, defaults, Connection::new(sender));
    match tokio::try_join!(read_all(input, router), write_all(lines, output)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}

async fn read_all(input: impl AsyncRead + Unpin, mut router: Router) -> io::Result<()> {
    let mut input = BufReader::new(input);
    loop {
        let mut line = Vec::new();
        let length = (&mut input).take(LINE_BYTES + 1).read_until(b'\n', &mut line).await?;
        if length == 0 {
            return Ok(());
        }
        if length as u64 > LINE_BYTES {
            let message = format!("the editor sent a line of over {} MiB", LINE_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        if !line.trim_ascii().is_empty() {
            router.handle(&String::from_utf8_lossy(&line)).await;
        }
    }
}

async fn write_all(
    mut lines: mpsc::Receiver<Vec<u8>>,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(line) = lines.recv().await {
        output.write_all(&line).await?;
        output.flush().await?;
    }
    Ok(())
}

/// Locks `mutex`. No value here is left half changed by a panic, so poison is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
