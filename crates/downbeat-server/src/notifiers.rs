//! Handing a notification to a command or a webhook. Agent text reaches both as data only.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use downbeat_domain::Cursor;
use downbeat_ports::{Environment, Notification, Notifier, Notify, NotifyError};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const SEND_TIMEOUT: Duration = Duration::from_secs(30);

/// The notifiers that the settings can turn on. They keep their cursors in `state_dir`.
pub(crate) fn built_in(state_dir: &Path) -> [Arc<dyn Notifier>; 2] {
    [Channel::Command, Channel::Webhook].map(|channel| -> Arc<dyn Notifier> {
        let cursor_file = state_dir.join(format!("notified-{}", channel.name()));
        Arc::new(BuiltInNotifier { channel, cursor_file })
    })
}

#[derive(Clone, Copy)]
enum Channel {
    Command,
    Webhook,
}

impl Channel {
    fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Webhook => "webhook",
        }
    }
}

struct BuiltInNotifier {
    channel: Channel,
    cursor_file: PathBuf,
}

#[async_trait]
impl Notifier for BuiltInNotifier {
    fn name(&self) -> &'static str {
        self.channel.name()
    }

    fn is_configured(&self, settings: &Notify) -> bool {
        match self.channel {
            Channel::Command => !settings.command.is_empty(),
            Channel::Webhook => settings.webhook.is_some(),
        }
    }

    async fn send(
        &self,
        settings: &Notify,
        notification: &Notification,
    ) -> Result<(), NotifyError> {
        let sent = async {
            match (self.channel, settings.command.split_first(), &settings.webhook) {
                (Channel::Command, Some((program, arguments)), _) => {
                    run(program, arguments, notification).await
                }
                (Channel::Webhook, _, Some(url)) => post(url, notification).await,
                _ => Ok(()),
            }
        };
        tokio::time::timeout(SEND_TIMEOUT, sent).await?
    }

    async fn saved_cursor(&self) -> Option<Cursor> {
        let text = tokio::fs::read_to_string(&self.cursor_file).await.ok()?;
        text.trim().parse().ok().map(Cursor)
    }

    async fn save_cursor(&self, cursor: Cursor) -> Result<(), NotifyError> {
        let file = self.cursor_file.clone();
        let write = move || {
            let draft = file.with_extension("new");
            std::fs::write(&draft, cursor.to_string())?;
            std::fs::rename(draft, file)
        };
        Ok(tokio::task::spawn_blocking(write).await??)
    }
}

async fn run(
    program: &str,
    arguments: &[String],
    notification: &Notification,
) -> Result<(), NotifyError> {
    let mut line = serde_json::to_vec(notification)?;
    line.push(b'\n');
    // An agent can write the script that this runs, so it gets none of Downbeat's own secrets.
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(Environment::of_this_process().iter())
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

async fn post(url: &str, notification: &Notification) -> Result<(), NotifyError> {
    let client = tokio::task::spawn_blocking(|| crate::outbound::client().build()).await??;
    let response = client.post(url).json(notification).send().await;
    // The URL of a webhook is a secret, so it stays out of the log.
    response.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;
    Ok(())
}
