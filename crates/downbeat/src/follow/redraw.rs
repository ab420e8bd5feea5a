//! When a live screen is out of date.

use std::task::Poll;
use std::time::Instant;

use downbeat_api::Client;
use downbeat_domain::EventBody;

pub const RECONNECTING: &str = "waiting for the daemon to come back; the agent works on";

/// Returns `at` that time, or once `client` has lost or found its daemon.
///
/// It sets no timer for the second. So poll it after the client's requests, in the same task: they
/// are what wakes that task.
pub async fn redraw_due(at: Option<Instant>, client: &Client, was_reconnecting: bool) {
    let changed = std::future::poll_fn(|_| match client.is_reconnecting() == was_reconnecting {
        true => Poll::Pending,
        false => Poll::Ready(()),
    });
    match at {
        // Running out of time is the other way to return.
        Some(at) => drop(tokio::time::timeout_at(at.into(), changed).await),
        None => changed.await,
    }
}

/// Whether `event` may change how its session is listed. Those that stream do not.
pub fn changes_a_session(event: &EventBody) -> bool {
    use EventBody::{AgentUpdate, Diagnostic, MessageClosed, MessageOpened, Plan, ToolCall};
    let is_detail = matches!(event, MessageOpened { .. } | MessageClosed { .. } | ToolCall { .. })
        || matches!(event, Plan { .. } | Diagnostic { .. } | AgentUpdate { .. });
    !is_detail && event.chunk().is_none()
}
