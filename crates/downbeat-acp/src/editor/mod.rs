//! The other side of ACP: being the agent of an editor, on behalf of durable sessions.
//!
//! This is the `downbeat` command's own, and no part of the crate's stable API.
//!
//! # Invariant: the editor's departure changes nothing
//!
//! All that the editor is shown comes from the event log, and only an explicit choice is passed
//! back. So when it closes or dies, turns go on and questions stay open, and a later
//! `session/load` shows the same history by the same path.

mod link;
mod methods;
mod params;
mod thread;
mod updates;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use downbeat_domain::{
    Cursor, Event, InteractionId, PromptContent, Result, SessionId, SessionView, TurnId,
};
use downbeat_ports::McpServer;
use futures_util::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::link::Link;
use self::methods::Agent;
use crate::limits;
use crate::lines::Lines;
use crate::rpc::Incoming;

/// How many lines may wait for the editor to read them, before the log is read no further.
const WAITING_LINES: usize = 64;

/// The durable sessions behind the editor's agent.
#[async_trait]
pub trait Sessions: Send + Sync + 'static {
    /// Makes a session in `cwd` and starts its agent.
    async fn open(&self, cwd: String, servers: &[McpServer]) -> Result<SessionView>;

    /// The session that has this name or id.
    async fn find(&self, session: &str) -> Result<SessionView>;

    /// Every session, newest first.
    async fn list(&self) -> Result<Vec<SessionView>>;

    /// The events of a session's tree after a cursor: up to the present, or for ever.
    fn events(
        &self,
        session: &SessionId,
        after: Cursor,
        follow: bool,
    ) -> BoxStream<'static, Result<Vec<Event>>>;

    /// Stores a prompt, which also sets the session's mode if one is given.
    async fn submit(
        &self,
        session: &SessionId,
        content: PromptContent,
        mode: Option<String>,
        servers: &[McpServer],
    ) -> Result<TurnId>;

    /// Stops a turn, or takes it out of the queue.
    async fn cancel(&self, session: &SessionId, turn: &TurnId) -> Result<()>;

    /// Answers a question with one of its options.
    async fn answer(&self, question: &InteractionId, option: String) -> Result<()>;
}

/// Serves an editor until `input` ends.
pub async fn serve(
    sessions: impl Sessions,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (sender, mut lines) = mpsc::channel::<Vec<u8>>(WAITING_LINES);
    let (sessions, link) = (Arc::new(sessions), Link::new(sender));
    let mut agent = Agent { sessions, link, threads: Arc::default(), tasks: JoinSet::new() };
    let read = async move {
        let mut input = Lines::new(input, limits::PROMPT_LINE_BYTES);
        while let Some(line) = input.next().await? {
            if !line.trim_ascii().is_empty() {
                agent.take(Incoming::parse(&String::from_utf8_lossy(line))).await;
            }
        }
        Ok(())
    };
    let write = async {
        while let Some(line) = lines.recv().await {
            output.write_all(&line).await?;
            output.flush().await?;
        }
        Ok(())
    };
    match tokio::try_join!(read, write) {
        Err::<_, io::Error>(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}
