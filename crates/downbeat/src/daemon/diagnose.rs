//! Checking a home without starting or changing anything.

use std::path::Path;

use anyhow::{Context, Result};
use downbeat_acp::BuiltInAgents;
use downbeat_domain::Agent;
use downbeat_ports::Environment;
use downbeat_server::AgentListing;
use serde::Serialize;

use super::Daemon;
use crate::home::Home;
use crate::settings::Settings;

/// One check, and its result.
#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    /// Whether its status is any but a fault.
    pub ok: bool,
    pub status: CheckStatus,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    /// It is not there, and need not be.
    Absent,
    /// It works, but perhaps not as was meant.
    Warning,
    Fault,
}

impl Check {
    fn new(name: impl Into<String>, found: Result<String>) -> Self {
        match found {
            Ok(detail) => Self::with(name, CheckStatus::Passed, detail),
            Err(error) => Self::with(name, CheckStatus::Fault, format!("{error:#}")),
        }
    }

    fn with(name: impl Into<String>, status: CheckStatus, detail: String) -> Self {
        Self { name: name.into(), ok: status != CheckStatus::Fault, status, detail }
    }
}

impl Daemon {
    pub async fn diagnose(&self) -> Vec<Check> {
        let home = self.files.home();
        let settings = Settings::load(home);
        let file = home.settings_file();
        let environment = Environment::of_this_process();
        let agents = settings.as_ref().map(|settings| settings.agents(&environment));
        let agents = agents.unwrap_or_default();
        let notify = settings.as_ref().map(|settings| settings.preferences().notify.command);
        let notify = notify.ok().filter(|command| !command.is_empty());
        let sandbox = settings.as_ref().ok().map(|settings| check_sandbox(settings, home));
        let paths = settings.as_ref().map(check_sandbox_paths).unwrap_or_default();
        let state = if file.exists() { "is valid" } else { "is absent, so the defaults apply" };
        let settings = settings.map(|_| format!("{} {state}", file.display()));
        let daemon = self.status().await;
        let fault = daemon.as_ref().ok().and_then(|daemon| daemon.as_ref()?.store_fault.clone());
        let daemon = daemon.map(|daemon| match daemon {
            Some(daemon) => format!("version {} is running as pid {}", daemon.version, daemon.pid),
            None => "not running; any command starts it".into(),
        });
        let store = async {
            let location = self.location()?;
            location.check_fits_home(home)?;
            let found = location.check().await?;
            fault.map_or(Ok(found), |fault| Err(anyhow::anyhow!(fault.message)))
        };
        let mut checks = vec![
            Check::new("settings", settings.map_err(Into::into)),
            Check::new("store", store.await),
            Check::new("daemon", daemon),
        ];
        checks.extend(home.dir().exists().then(|| Check::new("disk", check_room(home.dir()))));
        if let Some(sandbox) = sandbox {
            checks.push(sandbox.await);
        }
        checks.extend(paths);
        checks.extend(notify.map(|command| check_notify(command, &environment)));
        checks.extend(agents.iter().map(check_agent));
        checks
    }
}

fn check_room(home: &Path) -> Result<String> {
    let free = downbeat_sqlite::spare_room(home)?;
    let free =
        free.with_context(|| format!("the disk of {} is full; make room", home.display()))?;
    Ok(format!("{} MiB free", free >> 20))
}

/// Having no sandbox is a fault only if the settings ask for one.
fn check_sandbox(settings: &Settings, home: &Home) -> impl Future<Output = Check> + use<> {
    let is_needed = !settings.preferences().sandbox.is_off();
    let settings = settings.host_config_in(home).sandbox;
    async move {
        match downbeat_sandbox::self_test(settings).await {
            Err(error) if !is_needed => {
                Check::with("sandbox", CheckStatus::Absent, format!("not available: {error}"))
            }
            tested => Check::new("sandbox", tested.map_err(Into::into)),
        }
    }
}

fn check_sandbox_paths(settings: &Settings) -> Vec<Check> {
    let warn = |(key, path)| {
        let detail = format!("{path} does not exist; make it, or correct it in the settings");
        Check::with(format!("sandbox.{key}"), CheckStatus::Warning, detail)
    };
    settings.missing_sandbox_paths().into_iter().map(warn).collect()
}

/// The program is looked for as an agent's is, from the folder in which the daemon runs.
fn check_notify(command: Vec<String>, environment: &Environment) -> Check {
    let line = command.join(" ");
    let program = Agent::from_command(command);
    let found = match downbeat_acp::resolve(&BuiltInAgents, &program, Path::new("/"), environment) {
        Ok(_) => Ok(line),
        Err(_) => Err(not_found(&line)),
    };
    Check::new("notify", found)
}

fn not_found(command: &str) -> anyhow::Error {
    anyhow::anyhow!("`{command}` was not found; correct it in the settings")
}

/// A built-in agent that is not installed is no fault, but a user's own that is missing is.
fn check_agent(agent: &AgentListing) -> Check {
    let command = agent.command.join(" ");
    let name = format!("agent {}", agent.name);
    match &agent.install {
        _ if agent.installed && command.is_empty() => Check::new(name, Ok("built in".into())),
        _ if agent.installed => Check::new(name, Ok(command)),
        Some(install) => {
            Check::with(name, CheckStatus::Absent, format!("not installed; run `{install}`"))
        }
        None => Check::new(name, Err(not_found(&command))),
    }
}
