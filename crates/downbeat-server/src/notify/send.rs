//! Handing one notification to a command and to a webhook. Agent text reaches both as data only.

use std::process::Stdio;
use std::time::Duration;

use downbeat_domain::Timing;
use tokio::io::AsyncWriteExt;

use super::Notification;
use crate::Notify;

const SEND_TIMEOUT: Duration = Duration::from_secs(30);

type Fault = Box<dyn std::error::Error + Send + Sync>;

pub(super) async fn to_all(targets: &Notify, notification: &Notification) {
    let command = async {
        if let Some((program, arguments)) = targets.command.split_first() {
            retrying("command", || run(program, arguments, notification)).await;
        }
    };
    let webhook = async {
        if let Some(url) = &targets.webhook {
            retrying("webhook", || post(url, notification)).await;
        }
    };
    tokio::join!(command, webhook);
}

/// Tries as often as an operation would. Then it gives up, so that later notifications get out.
async fn retrying<F: Future<Output = Result<(), Fault>>>(target: &str, send: impl Fn() -> F) {
    let timing = Timing::default();
    for attempt in 1..=timing.attempt_cap {
        match tokio::time::timeout(SEND_TIMEOUT, send())
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(()) => return,
            Err(error) => tracing::warn!(target, attempt, %error, "a notification was not taken"),
        }
        if attempt < timing.attempt_cap {
            tokio::time::sleep(timing.backoff(attempt)).await;
        }
    }
    tracing::error!(target, "a notification was given up");
}

async fn run(
    program: &str,
    arguments: &[String],
    notification: &Notification,
) -> Result<(), Fault> {
    let mut line = serde_json::to_vec(notification)?;
    line.push(b'\n');
    let mut child = crate::program::command(program)
        .args(arguments)
        .env("DOWNBEAT_SESSION", notification.session_name.as_str())
        .env("DOWNBEAT_TEXT", &notification.text)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        match stdin.write_all(&line).await {
            // It need not read its input.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {}
            written => written?,
        }
    }
    let status = child.wait().await?;
    if status.success() { Ok(()) } else { Err(status.to_string().into()) }
}

async fn post(url: &str, notification: &Notification) -> Result<(), Fault> {
    let client = tokio::task::spawn_blocking(|| crate::outbound::client().build()).await??;
    let response = client.post(url).json(notification).send().await;
    // The URL of a webhook is a secret, so it stays out of the log.
    response.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;
    Ok(())
}
