//! The user service that starts the daemon after a reboot, under systemd or launchd.
//!
//! # Invariant: only a file that was written for this home is replaced or removed

mod definition;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use downbeat_domain::{ErrorCode, SessionId};
use etcetera::BaseStrategy;
use tokio::process::Command;

use self::definition::{Definition, LAUNCHD_LABEL};
use super::files::remove_if_present;
use super::{control, os};
use crate::exit::Refusal;
use crate::home::{HOME_VARIABLE, Home, write_private};

const IS_LAUNCHD: bool = cfg!(target_os = "macos");
const UNIT: &str = "downbeat.service";
/// What is kept of the caller's environment. None of these is a secret.
const KEPT_VARIABLES: [&str; 5] = ["PATH", "LANG", "TZ", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

pub struct Service {
    home: Home,
    file: PathBuf,
}

impl Service {
    pub const MANAGER: &str = if IS_LAUNCHD { "launchd" } else { "systemd" };

    pub fn of(home: &Home) -> Result<Self> {
        let user = etcetera::choose_base_strategy().context("there is no home folder")?;
        let file = match IS_LAUNCHD {
            true => user.home_dir().join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}.plist")),
            false => user.config_dir().join("systemd/user").join(UNIT),
        };
        Ok(Self { home: home.clone(), file })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The file in which the user may keep variables for the daemon and its agents.
    pub fn environment_file(&self) -> Option<PathBuf> {
        (!IS_LAUNCHD).then(|| self.home.settings_file().with_file_name("service.env"))
    }

    /// Whether this home has the service. It is `conflict` if something else is in its place.
    pub fn is_installed(&self) -> Result<bool> {
        let file = self.file.display();
        match fs::read(&self.file) {
            Ok(text) if String::from_utf8_lossy(&text).contains(&self.mark()) => Ok(true),
            Ok(_) => Err(ErrorCode::Conflict
                .because(format!("{file} was not written for this home, so it is left as it is"))
                .into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).with_context(|| format!("cannot read {file}")),
        }
    }

    /// The text of the service's file.
    pub fn text(&self, store: Option<&str>, listen: Option<&str>) -> Result<String> {
        let mut command =
            vec![utf8(&os::installed_program()?)?, "serve".into(), "--service".into()];
        command.extend(listen.into_iter().flat_map(|at| ["--listen".to_owned(), at.to_owned()]));
        let kept = KEPT_VARIABLES.into_iter().map(|name| (name, std::env::var(name).ok()));
        let home = self.home.variable().map(utf8).transpose()?;
        let own = [(HOME_VARIABLE, home), ("DOWNBEAT_STORE", store.map(str::to_owned))];
        let environment = kept.chain(own).filter_map(|(name, value)| Some((name.into(), value?)));
        let definition = Definition {
            mark: self.mark(),
            command,
            environment: environment.collect(),
            environment_file: utf8(&self.environment_file().unwrap_or_default())?,
            log_file: utf8(&self.home.dir().join("service.log"))?,
        };
        if IS_LAUNCHD { definition.launchd_agent() } else { definition.systemd_unit() }
    }

    /// Writes the service's file, and enables it as its manager would.
    pub fn write(&self, text: &str) -> Result<()> {
        self.is_installed()?;
        self.home.prepare()?;
        let write = || {
            fs::create_dir_all(self.file.with_file_name(""))?;
            // Private, since the address of a store may hold a password.
            write_private(&self.file, text)?;
            let Some(link) = self.link().filter(|link| !link.is_symlink()) else { return Ok(()) };
            fs::create_dir_all(link.with_file_name(""))?;
            std::os::unix::fs::symlink(&self.file, link)
        };
        write().with_context(|| format!("cannot write {}", self.file.display()))
    }

    /// Has the manager read the file and start the service anew.
    pub async fn start(&self) -> Result<()> {
        if IS_LAUNCHD {
            // It fails if the service was not loaded, which is as good.
            self.stop().await.unwrap_or_default();
            return run("launchctl", &["bootstrap", &launchd_domain(), &utf8(&self.file)?]).await;
        }
        run("systemctl", &["--user", "daemon-reload"]).await?;
        run("systemctl", &["--user", "enable", UNIT]).await?;
        run("systemctl", &["--user", "restart", UNIT]).await
    }

    /// Has the manager stop the service. Agents go on.
    pub async fn stop(&self) -> Result<()> {
        if IS_LAUNCHD {
            let service = format!("{}/{LAUNCHD_LABEL}", launchd_domain());
            return run("launchctl", &["bootout", &service]).await;
        }
        run("systemctl", &["--user", "disable", "--now", UNIT]).await
    }

    /// Deletes the service's file. The caller has made sure that it [is installed](Self::is_installed).
    pub fn remove(&self) -> Result<()> {
        let link = self.link().filter(|link| link.is_symlink());
        for path in link.into_iter().chain([self.file.clone()]) {
            remove_if_present(path.clone())
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    /// The link by which systemd starts the unit with the user's other services.
    fn link(&self) -> Option<PathBuf> {
        (!IS_LAUNCHD).then(|| self.file.with_file_name("default.target.wants").join(UNIT))
    }

    /// It names the home by a digest, since a path cannot stand in every comment.
    fn mark(&self) -> String {
        let home = SessionId::derived([self.home.dir().to_string_lossy().as_ref()]);
        format!("Written by `downbeat daemon install` for the home {home}.")
    }
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn utf8(path: &Path) -> Result<String> {
    let refusal = || Refusal::invalid(format!("{} is not UTF-8", path.display()));
    Ok(path.to_str().ok_or_else(refusal)?.to_owned())
}

async fn run(program: &str, arguments: &[&str]) -> Result<()> {
    let line = format!("{program} {}", arguments.join(" "));
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = (tokio::time::timeout(control::TIMEOUT, output).await)
        .with_context(|| format!("`{line}` did not end"))?
        .with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        bail!("`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(())
}
