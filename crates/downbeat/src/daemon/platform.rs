//! What the server gets from this program: current settings, and the store's maintenance.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use downbeat_acp::{AgentCatalog, AgentDefinition};
use downbeat_domain::{Agent, ErrorCode, Result, SandboxLevel};
use downbeat_git::Checkout;
use downbeat_host::Host;
use downbeat_ports::{AgentListing, Environment, Platform, Preferences, Project};

use super::storage::Storage;
use crate::home::Home;
use crate::settings::{ProjectFile, Settings, SettingsError};

/// The settings, read afresh at each use so that an edit needs no restart.
#[derive(Clone)]
pub struct LiveSettings {
    home: Home,
    last_good: Arc<Mutex<Arc<Settings>>>,
}

impl LiveSettings {
    /// Saves `settings` as the last good ones. It blocks, and needs the daemon's lock.
    pub fn new(home: Home, settings: Settings) -> Self {
        save_last_good(&home, &settings);
        Self { home, last_good: Arc::new(Mutex::new(Arc::new(settings))) }
    }

    fn read(&self) -> Result<Arc<Settings>, SettingsError> {
        let settings = Arc::new(Settings::load(&self.home)?);
        let mut last_good = self.last_good.lock().unwrap_or_else(PoisonError::into_inner);
        if !settings.is_same_as(&last_good) {
            save_last_good(&self.home, &settings);
            *last_good = settings.clone();
        }
        Ok(settings)
    }

    /// A prompt that was accepted must not fail because the file is half edited when it starts.
    fn read_or_last_good(&self) -> Arc<Settings> {
        self.read().unwrap_or_else(|error| {
            tracing::warn!(%error, "the last good settings are used");
            self.last_good()
        })
    }

    /// The settings as they were last read, which each prompt does.
    pub fn last_good(&self) -> Arc<Settings> {
        self.last_good.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Runs `work` on the settings as they are now, off the async threads.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Settings) -> T + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || Ok(work(&*this.read()?)))
            .await
            .map_err(|fault| ErrorCode::Internal.because(fault.to_string()))?
    }
}

fn save_last_good(home: &Home, settings: &Settings) {
    if let Err(error) = settings.save_as_last_good(home) {
        tracing::warn!(%error, "no copy of the last good settings could be kept");
    }
}

impl AgentCatalog for LiveSettings {
    fn agent(&self, name: &str) -> Option<AgentDefinition> {
        self.read_or_last_good().agent(name)
    }

    fn names(&self) -> Vec<String> {
        self.read_or_last_good().names()
    }
}

pub struct LocalPlatform {
    pub settings: LiveSettings,
    pub storage: Storage,
    pub host: Host,
}

#[async_trait]
impl Platform for LocalPlatform {
    async fn preferences(&self) -> Result<Preferences> {
        let home = self.settings.home.clone();
        let read = move |it: &Settings| (it.host_config_in(&home), it.preferences());
        let (config, preferences) = self.settings.with(read).await?;
        self.host.set_config(config);
        Ok(preferences)
    }

    async fn check_agent(
        &self,
        agent: &Agent,
        cwd: &Path,
        environment: &Environment,
    ) -> Result<()> {
        let agent = agent.clone();
        let cwd = cwd.to_owned();
        let environment = environment.clone();
        let find = move |known: &Settings| downbeat_acp::resolve(known, &agent, &cwd, &environment);
        let found = self.settings.with(find).await?;
        found.map(drop).map_err(|failure| ErrorCode::InvalidArgument.because(failure.message))
    }

    async fn agents(&self, environment: &Environment) -> Result<Vec<AgentListing>> {
        let environment = environment.clone();
        self.settings.with(move |settings| settings.agents(&environment)).await
    }

    async fn project(&self, folder: &Path) -> Result<Project> {
        let checkout = Checkout::of(folder).await?;
        let home = self.settings.home.clone();
        let file = self.settings.with(move |_| ProjectFile::read(&home, &checkout)).await??;
        Ok(file.map(|file| file.settings).unwrap_or_default())
    }

    async fn project_sandbox(&self, folder: &Path) -> Result<SandboxLevel> {
        let folder = folder.to_owned();
        Ok(self.settings.with(move |_| ProjectFile::sandbox_around(&folder)).await??)
    }

    async fn reports_no_cost(&self, agent: &Agent) -> Result<bool> {
        let agent = agent.clone();
        let profile = self.settings.with(move |known| downbeat_acp::profile_of(known, &agent));
        Ok(profile.await?.is_some_and(|profile| !profile.reports_cost()))
    }

    async fn backup(&self, path: &Path) -> Result<()> {
        self.storage.backup(path).await
    }

    async fn reclaim(&self) -> Result<()> {
        self.storage.reclaim().await
    }
}
