//! Starting a daemon in the background, and learning whether it started.
//!
//! The new daemon writes to its stdout once and closes it: `null` when it is ready, or an error.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use downbeat_api::ErrorBody;
use downbeat_domain::{Error, ErrorCode};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::files::Files;
use super::{control, os};
use crate::home::{HOME_VARIABLE, Home};

const REPORT_BYTES: u64 = 64 * 1024;
const START_ATTEMPTS: usize = 5;

/// Starts a daemon and waits until it is ready, or finds that another has the home.
pub async fn start(files: &Files, store: Option<&str>) -> Result<()> {
    // A daemon that reports nothing may have been killed from outside, so try again.
    for _ in 0..START_ATTEMPTS {
        match serde_json::from_slice::<Option<ErrorBody>>(
            &spawn_and_read_report(files.home(), store).await?,
        ) {
            Ok(Some(error)) if error.error.code != ErrorCode::StoreLocked.to_string() => {
                return Err(refusal(error));
            }
            Ok(Some(error)) if !files.has_daemon()? => return Err(refusal(error)),
            Ok(_) => return Ok(()),
            Err(_) => {}
        }
    }
    bail!("the daemon ends as soon as it starts; see {}", files.home().log_file().display())
}

async fn spawn_and_read_report(home: &Home, store: Option<&str>) -> Result<Vec<u8>> {
    let mut command = Command::new(os::installed_program()?);
    command.arg("launch").current_dir("/");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.envs(home.variable().map(|dir| (HOME_VARIABLE, dir)));
    // Not an argument, where `ps` would show its password.
    command.envs(store.map(|url| ("DOWNBEAT_STORE", url)));
    let mut launcher = command.spawn().context("cannot start the daemon")?;

    let mut report = Vec::new();
    let stdout = launcher.stdout.take().context("the daemon has no stdout")?;
    tokio::time::timeout(control::TIMEOUT, stdout.take(REPORT_BYTES).read_to_end(&mut report))
        .await
        .map_err(|_| anyhow!("the daemon is slow to start; see {}", home.log_file().display()))??;
    launcher.wait().await?;
    Ok(report)
}

/// The launcher's `main`. It leaves the daemon an orphan, because editors and test runners end a
/// client together with all its descendants.
pub fn launch() -> Result<()> {
    let mut daemon = std::process::Command::new(os::installed_program()?);
    Ok(daemon.args(["serve", "--detached"]).spawn().map(drop)?)
}

/// Tells the client that started this daemon how the start went.
pub fn report(failure: Option<&anyhow::Error>) {
    let report = failure.map(|error| {
        let code = error.downcast_ref::<Error>().map_or("error", |error| error.code.into());
        ErrorBody::new(code, format!("{error:#}"))
    });
    let mut stdout = std::io::stdout().lock();
    let sent = serde_json::to_writer(&mut stdout, &report).map_err(Into::into);
    if let Err(error) = sent.and_then(|()| stdout.flush()) {
        tracing::debug!(%error, "the client that started the daemon has gone");
    }
    if let Err(error) = os::close_stdout() {
        tracing::warn!(%error, "the client that started the daemon is left waiting");
    }
}

/// The daemon's error as one of this process.
fn refusal(ErrorBody { error, .. }: ErrorBody) -> anyhow::Error {
    match error.code.parse::<ErrorCode>() {
        Ok(code) => code.because(error.message).into(),
        Err(_) => anyhow!(error.message),
    }
}
