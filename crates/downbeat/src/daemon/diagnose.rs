//! Checking a home without starting or changing anything.

use std::path::Path;

use anyhow::Result;
use downbeat_acp::BuiltInAgents;
use downbeat_domain::Agent;
use downbeat_ports::Environment;
use downbeat_server::AgentListing;
use serde::Serialize;

use super::Daemon;
use crate::home::Home;
use crate::settings::Settings;

/// With less, the daemon takes the disk for full.
const LEAST_FREE_MIB: u64 = 2;

/// One check, and its result.
#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

impl Check {
    fn new(name: impl Into<String>, found: Result<String>) -> Self {
        let ok = found.is_ok();
        Self { name: name.into(), ok, detail: found.unwrap_or_else(|error| format!("{error:#}")) }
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
        checks.extend(notify.map(|command| check_notify(command, &environment)));
        checks.extend(agents.iter().map(check_agent));
        checks
    }
}

fn check_room(home: &Path) -> Result<String> {
    let disk = rustix::fs::statvfs(home)?;
    let free_mib = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
    let home = home.display();
    anyhow::ensure!(free_mib >= LEAST_FREE_MIB, "the disk of {home} is full; make room");
    Ok(format!("{free_mib} MiB free"))
}

/// Having no sandbox is a fault only if the settings ask for one.
fn check_sandbox(settings: &Settings, home: &Home) -> impl Future<Output = Check> + use<> {
    let is_needed = !settings.preferences().sandbox.is_off();
    let settings = settings.host_config_in(home).sandbox;
    async move {
        let found = match downbeat_sandbox::self_test(settings).await {
            Err(error) if !is_needed => Ok(format!("not available: {error}")),
            tested => tested.map_err(Into::into),
        };
        Check::new("sandbox", found)
    }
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
    let found = match &agent.install {
        _ if agent.installed && command.is_empty() => Ok("built in".into()),
        _ if agent.installed => Ok(command),
        Some(install) => Ok(format!("not installed; run `{install}`")),
        None => Err(not_found(&command)),
    };
    Check::new(format!("agent {}", agent.name), found)
}
