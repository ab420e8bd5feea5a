//! Starting a daemon in the background, and hearing how that went.
//!
//! The new daemon writes to its stdout once and closes it: `null` when it is ready, or an error.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use downbeat_domain::{Error, ErrorCode};
use downbeat_server::api::ErrorBody;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::files::Files;
use super::{control, os};
use crate::home::HOME_VARIABLE;

const VERDICT_BYTES: u64 = 64 * 1024;

/// Starts a daemon and waits until it is ready, or is dead, or finds that another has the home.
pub async fn start(files: &Files, store: Option<&str>) -> Result<()> {
    let home = files.home();
    let mut command = Command::new(os::installed_program()?);
    command.args(["serve", "--detached"]).current_dir("/");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.envs(home.variable().map(|dir| (HOME_VARIABLE, dir)));
    // Not an argument, where `ps` would show its password.
    command.envs(store.map(|url| ("DOWNBEAT_STORE", url)));
    let mut daemon = command.spawn().context("cannot start the daemon")?;

    let mut verdict = Vec::new();
    let mut stdout = daemon.stdout.take().context("the daemon has no stdout")?.take(VERDICT_BYTES);
    let log = home.log_file();
    tokio::time::timeout(control::PATIENCE, stdout.read_to_end(&mut verdict))
        .await
        .map_err(|_| anyhow!("the daemon is slow to start; see {}", log.display()))??;
    match serde_json::from_slice::<Option<ErrorBody>>(&verdict) {
        Ok(None) => Ok(()),
        Ok(Some(_))
            if files.has_daemon()? && daemon.wait().await.is_ok() && files.has_daemon()? =>
        {
            Ok(())
        }
        Ok(Some(error)) => Err(refusal(error)),
        Err(_) => match daemon.wait().await? {
            // Killed from outside, as any daemon may be: the caller starts another.
            status if std::os::unix::process::ExitStatusExt::signal(&status) == Some(9) => Ok(()),
            status => Err(anyhow!("the daemon ended at once ({status}); see {}", log.display())),
        },
    }
}

/// Tells the client that started this daemon how the start went.
pub fn report(failure: Option<&anyhow::Error>) {
    let verdict = failure.map(|error| {
        let code = error.downcast_ref::<Error>().map_or("error", |error| error.code.into());
        ErrorBody::new(code, format!("{error:#}"))
    });
    let mut stdout = std::io::stdout().lock();
    let sent = serde_json::to_writer(&mut stdout, &verdict).map_err(Into::into);
    if let Err(error) = sent.and_then(|()| stdout.flush()) {
        tracing::debug!(%error, "the client that started the daemon has gone");
    }
    if let Err(error) = os::close_stdout() {
        tracing::warn!(%error, "the client that started the daemon is left waiting");
    }
}

/// The daemon's error as one of this process.
pub fn refusal(ErrorBody { error, .. }: ErrorBody) -> anyhow::Error {
    match error.code.parse::<ErrorCode>() {
        Ok(code) => code.because(error.message).into(),
        Err(_) => anyhow!(error.message),
    }
}
