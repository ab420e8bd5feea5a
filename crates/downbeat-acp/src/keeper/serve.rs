//! The keeper's side of one connection.

use std::io;
use std::sync::Arc;

use downbeat_domain::FailureCode;
use downbeat_ports::RuntimeError;
use serde_json::value::RawValue;
use tokio::net::UnixStream;
use tokio::task::JoinSet;

use super::process::KeeperState;
use super::protocol::{Message, Request, VERSION};
use crate::call::Call;
use crate::limits;
use crate::lines::{self, Lines};

/// Serves a host until it leaves, or until the keeper has finished and has replied to all calls.
pub async fn serve(keeper: Arc<KeeperState>, socket: UnixStream) {
    if let Err(error) = serve_connection(keeper, socket).await {
        tracing::debug!(%error, "lost the host");
    }
}

async fn serve_connection(keeper: Arc<KeeperState>, socket: UnixStream) -> io::Result<()> {
    let (requests, mut host) = socket.into_split();
    let mut requests = Lines::new(requests, limits::PROMPT_LINE_BYTES);
    let mut progress = keeper.progress.subscribe();
    progress.mark_changed();
    let (mut calls, mut finished) = (JoinSet::new(), false);
    lines::send(&mut host, &Message::Hello { version: VERSION }).await?;
    while !(finished && calls.is_empty()) {
        let message = tokio::select! {
            line = requests.next(), if calls.len() < limits::KEEPER_CALLS => {
                let Some(line) = line? else { return Ok(()) };
                // Tasks start in the order of spawning, so calls take effect in order of arrival.
                calls.spawn(reply(Arc::clone(&keeper), decode(line)?));
                continue;
            }
            Some(reply) = calls.join_next() => reply?,
            Ok(()) = progress.changed() => {
                let now = *progress.borrow_and_update();
                finished = now.finished;
                Message::Spooled(now.spooled)
            }
        };
        lines::send(&mut host, &message).await?;
    }
    Ok(())
}

/// An unknown call, from a later version, decodes as `None` so that it can be refused.
pub(super) fn decode(line: &[u8]) -> io::Result<Request<Option<Call>>> {
    let Request { id, call } = serde_json::from_slice::<Request<&RawValue>>(line)?;
    Ok(Request { id, call: serde_json::from_str(call.get()).ok() })
}

async fn reply(keeper: Arc<KeeperState>, Request { id, call }: Request<Option<Call>>) -> Message {
    let result = match call {
        Some(call) => keeper.serve(call).await,
        None => Err(RuntimeError::Refused(FailureCode::Unsupported.because(
            "an older Downbeat holds this agent; close the session and run the prompt again",
        ))),
    };
    Message::Reply { id, result }
}
