//! The settings file, and what follows from it.

mod error;
mod project;
mod sandbox;
mod snapshots;
mod values;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::num::NonZeroU32;
use std::path::Path;

use downbeat_acp::{AgentCatalog, AgentDefinition, Profile};
use downbeat_domain::{Agent, NodeId};
use downbeat_host::Config;
use downbeat_ports::Environment;
use downbeat_server::AgentListing;
use downbeat_server::{NotifyOn, Preferences};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

pub use self::error::SettingsError;
pub use self::project::ProjectFile;
use self::values::{Address, AnyDuration, CommandLine, PermissionRule, PositiveDuration, Webhook};
use crate::home::{Home, write_private};
use crate::text;

const FILE_BYTES: u64 = 1 << 20;
const DEFAULT_AGENT: Profile = Profile::Claude;

/// What the user wrote. Every key may be left out, and so may the file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    default_agent: Option<Spanned<String>>,
    cancel_grace: Option<AnyDuration>,
    cancel_limit: Option<PositiveDuration>,
    start_timeout: Option<PositiveDuration>,
    call_timeout: Option<PositiveDuration>,
    command_timeout: Option<PositiveDuration>,
    idle_timeout: Option<PositiveDuration>,
    lease: Option<Spanned<PositiveDuration>>,
    lease_renewal: Option<Spanned<PositiveDuration>>,
    first_backoff: Option<PositiveDuration>,
    longest_backoff: Option<PositiveDuration>,
    attempt_cap: Option<NonZeroU32>,
    operation_deadline: Option<PositiveDuration>,
    trash_keep: Option<AnyDuration>,
    max_depth: Option<u16>,
    max_children: Option<u16>,
    agent_tools: Option<bool>,
    listen: Option<Address>,
    node_name: Option<NodeId>,
    allowed_hosts: Vec<String>,
    agents: BTreeMap<String, Spanned<AgentEntry>>,
    permissions: Vec<PermissionRule>,
    notify: NotifyEntry,
    snapshots: snapshots::SnapshotsEntry,
    sandbox: sandbox::SandboxEntry,
    #[serde(skip)]
    text: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AgentEntry {
    command: Option<CommandLine>,
    env: BTreeMap<String, String>,
    profile: Option<Profile>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NotifyEntry {
    command: Option<CommandLine>,
    webhook: Option<Webhook>,
    on: Option<Vec<NotifyOn>>,
}

/// The text of a settings file, if there is one.
fn read_text(file: &Path) -> Result<Option<String>, SettingsError> {
    let unreadable = |why: &dyn std::fmt::Display| SettingsError::whole_file(file, why);
    let mut bytes = Vec::new();
    match File::open(file).and_then(|f| f.take(FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(&error)),
        Ok(length) if length as u64 > FILE_BYTES => Err(unreadable(&"it is over 1 MiB")),
        Ok(_) => text::decode(bytes).map(Some).map_err(|error| unreadable(&error)),
    }
}

fn from_toml<T: DeserializeOwned>(text: &str, file: &Path) -> Result<T, SettingsError> {
    let document = toml::Deserializer::parse(text)
        .map_err(|error| SettingsError::from_toml(file, text, None, &error))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        SettingsError::from_toml(file, text, Some(error.path().to_string()), error.inner())
    })
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self, SettingsError> {
        Self::read(&home.settings_file())
    }

    /// Like [`Self::load`], but a mistake in the file must not keep people from stopping their
    /// agents. So it falls back on the copy of the last good settings, if there is one.
    pub fn load_or_last_good(home: &Home) -> Result<Self, SettingsError> {
        let copy = home.last_good_settings_file();
        match Self::load(home) {
            Err(mistake) if copy.exists() => Self::read(&copy).or(Err(mistake)),
            loaded => loaded,
        }
    }

    /// Makes these the last good settings.
    pub fn save_as_last_good(&self, home: &Home) -> io::Result<()> {
        let copy = home.last_good_settings_file();
        match fs::read_to_string(&copy) {
            Ok(kept) if kept == self.text => Ok(()),
            _ => write_private(&copy, &self.text),
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.text == other.text
    }

    fn read(file: &Path) -> Result<Self, SettingsError> {
        read_text(file)?.map_or_else(|| Ok(Self::default()), |text| Self::parse(&text, file))
    }

    fn parse(text: &str, file: &Path) -> Result<Self, SettingsError> {
        let settings: Self = from_toml(text, file)?;
        match settings.conflicting_key() {
            Some((key, offset, why)) => Err(SettingsError::at(file, text, offset, &key, &why)),
            None => Ok(Self { text: text.to_owned(), ..settings }),
        }
    }

    /// The first key that is valid alone but conflicts with others: its name, offset and why.
    fn conflicting_key(&self) -> Option<(String, usize, String)> {
        for (name, entry) in &self.agents {
            let AgentEntry { command, profile, .. } = entry.get_ref();
            if command.is_none() && profile.is_none() && name.parse::<Profile>().is_err() {
                let why = "it needs a `command`".to_owned();
                return Some((format!("agents.{name}"), entry.span().start, why));
            }
        }
        if let Some(name) = &self.default_agent
            && !self.agent_names().contains(name.get_ref())
        {
            let wanted = name.get_ref();
            let known = self.agent_names().join(", ");
            let why = format!("there is no agent called {wanted:?}; choose one of: {known}");
            return Some(("default_agent".into(), name.span().start, why));
        }
        let timing = self.host_config().timing;
        let (key, value) = match (&self.lease_renewal, &self.lease) {
            (Some(renewal), _) => ("lease_renewal", renewal),
            (None, lease) => ("lease", lease.as_ref()?),
        };
        let why = "`lease_renewal` must be shorter than `lease`".to_owned();
        (timing.lease_renewal >= timing.lease).then(|| (key.into(), value.span().start, why))
    }

    pub fn listen(&self) -> Option<&str> {
        self.listen.as_ref().map(|address| address.0.as_str())
    }

    /// What this machine is called among the nodes of a shared store.
    pub fn node_name(&self) -> downbeat_domain::Result<NodeId> {
        let hostname = || NodeId::new(rustix::system::uname().nodename().to_string_lossy());
        self.node_name.clone().map_or_else(hostname, Ok)
    }

    /// Whether agents get the tools to start children.
    pub fn has_agent_tools(&self) -> bool {
        self.agent_tools.unwrap_or(true)
    }

    pub fn host_config(&self) -> Config {
        let mut config = Config::default();
        let timing = &mut config.timing;
        let periods = [
            (&mut timing.cancel_limit, self.cancel_limit),
            (&mut timing.start_timeout, self.start_timeout),
            (&mut timing.command_timeout, self.command_timeout),
            (&mut timing.call_timeout, self.call_timeout),
            (&mut timing.idle_timeout, self.idle_timeout),
            (&mut timing.lease, self.lease.as_ref().map(|lease| *lease.get_ref())),
            (&mut timing.first_backoff, self.first_backoff),
            (&mut timing.longest_backoff, self.longest_backoff),
            (&mut timing.deadline, self.operation_deadline),
        ];
        for (field, chosen) in periods {
            *field = chosen.map_or(*field, |period| period.0);
        }
        timing.lease_renewal = match &self.lease_renewal {
            Some(renewal) => renewal.get_ref().0,
            None => timing.lease / 3,
        };
        timing.cancel_grace = self.cancel_grace.map_or(timing.cancel_grace, |grace| grace.0);
        timing.attempt_cap = self.attempt_cap.map_or(timing.attempt_cap, NonZeroU32::get);
        config.tree.depth = self.max_depth.map_or(config.tree.depth, Into::into);
        config.tree.open_children = self.max_children.map_or(config.tree.open_children, Into::into);
        config.trash_keep = self.trash_keep.map_or(config.trash_keep, |keep| keep.0);
        config.snapshots = self.snapshots.settings();
        config
    }

    /// [`Self::host_config`] with the sandbox, which has to know where `home` is.
    pub fn host_config_in(&self, home: &Home) -> Config {
        let mut config = self.host_config();
        config.sandbox = self.sandbox.settings(home);
        config
    }

    /// Each key and path of `[sandbox]` that names nothing, as after a slip of the hand.
    pub fn missing_sandbox_paths(&self) -> Vec<(&'static str, &str)> {
        self.sandbox.missing_paths().collect()
    }

    pub fn preferences(&self) -> Preferences {
        let mut preferences = Preferences::default();
        preferences.default_agent = self.default_agent();
        preferences.rules = self.permissions.iter().map(|rule| rule.0.clone()).collect();
        preferences.allowed_hosts.clone_from(&self.allowed_hosts);
        preferences.sandbox = self.sandbox.default;
        let NotifyEntry { command, webhook, on } = &self.notify;
        if command.is_some() || webhook.is_some() {
            let notify = &mut preferences.notify;
            notify.command = command.clone().map(|words| words.0).unwrap_or_default();
            notify.webhook = webhook.clone().map(|url| url.0);
            notify.on = on.clone().unwrap_or(vec![NotifyOn::NeedsAnswer, NotifyOn::TurnEnded]);
        }
        preferences
    }

    /// The agents that a session can use, as found with `environment`.
    pub fn agents(&self, environment: &Environment) -> Vec<AgentListing> {
        let describe = |name: String| {
            let entry = self.agent(&name).unwrap_or_default();
            let profile = entry.profile.or(name.parse().ok());
            let found =
                downbeat_acp::resolve(self, &Agent::named(&name), Path::new("."), environment);
            let built_in = profile.filter(|_| entry.command.is_empty());
            let mut listing = AgentListing::default();
            listing.installed = found.as_ref().is_ok_and(|agent| !agent.through_npx);
            listing.default = name == self.default_agent();
            listing.command = match (found, built_in) {
                (Ok(agent), _) => agent.command,
                (Err(_), Some(profile)) => profile.command().iter().map(|&w| w.into()).collect(),
                (Err(_), None) => entry.command,
            };
            listing.install = built_in.and_then(Profile::install_hint).map(Into::into);
            listing.login = profile.and_then(Profile::login_hint).map(Into::into);
            listing.name = name;
            listing
        };
        self.agent_names().into_iter().map(describe).collect()
    }

    fn default_agent(&self) -> String {
        self.default_agent.clone().map_or(DEFAULT_AGENT.to_string(), Spanned::into_inner)
    }

    /// The built-in agents, then the user's own.
    fn agent_names(&self) -> Vec<String> {
        let own = self.agents.keys().filter(|name| name.parse::<Profile>().is_err());
        Profile::ALL.iter().map(Profile::to_string).chain(own.cloned()).collect()
    }
}

impl AgentCatalog for Settings {
    fn agent(&self, name: &str) -> Option<AgentDefinition> {
        let AgentEntry { command, env, profile } = self.agents.get(name)?.get_ref();
        let mut definition = AgentDefinition::new(command.iter().flat_map(|words| &words.0));
        definition.environment = env.iter().collect();
        definition.profile = *profile;
        Some(definition)
    }

    fn names(&self) -> Vec<String> {
        self.agents.keys().cloned().collect()
    }
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
