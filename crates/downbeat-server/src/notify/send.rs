//! Handing one notification to a command or a webhook. Agent text reaches both as data only.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::Notification;
use crate::Notify;

const SEND_TIMEOUT: Duration = Duration::from_secs(30);

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// A way to reach people. Each has its own place in the log, so a broken one holds up no other.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Command,
    Webhook,
}

impl Channel {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Webhook => "webhook",
        }
    }

    pub(super) fn is_set_in(self, targets: &Notify) -> bool {
        match self {
            Self::Command => !targets.command.is_empty(),
            Self::Webhook => targets.webhook.is_some(),
        }
    }

    pub(super) async fn send(self, targets: &Notify, news: &Notification) -> Result<(), Fault> {
        let sent = async {
            match (self, targets.command.split_first(), &targets.webhook) {
                (Self::Command, Some((program, rest)), _) => run(program, rest, news).await,
                (Self::Webhook, _, Some(url)) => post(url, news).await,
                _ => Ok(()),
            }
        };
        tokio::time::timeout(SEND_TIMEOUT, sent).await?
    }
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
