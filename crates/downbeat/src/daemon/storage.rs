//! Choosing and opening the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use downbeat_domain::{ErrorCode, NodeId, StoreFault};
use downbeat_host::{Host, HostBuilder};
use downbeat_ports::{RuntimeController, Store, StoreMonitor};
use downbeat_postgres::{Address, PostgresStore};
use downbeat_sqlite::SqliteStore;

use super::high_water::HighWater;
use crate::home::Home;
use crate::settings::Settings;

/// Where a store is.
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Address>),
}

/// An open store.
#[derive(Clone)]
pub enum Storage {
    Sqlite(Arc<SqliteStore>),
    Postgres { store: Arc<PostgresStore>, node: NodeId, mark: String },
}

impl Location {
    /// The store that `url` names, or else the home's own.
    pub fn new(home: &Home, url: Option<&str>) -> Result<Self> {
        match url {
            None | Some("") => Ok(Self::Sqlite(home.store_file())),
            Some(url) => Ok(Self::Postgres(Box::new(url.parse()?))),
        }
    }

    /// Refuses to start a node's home on a store of its own, which a forgotten variable would do.
    pub fn check_fits_home(&self, home: &Home) -> Result<()> {
        let file = home.node_file();
        if matches!(self, Self::Sqlite(_)) && file.exists() {
            let message = format!(
                "this home is a node on PostgreSQL; set DOWNBEAT_STORE, or to leave delete {}",
                file.display()
            );
            return Err(ErrorCode::InvalidArgument.because(message).into());
        }
        Ok(())
    }

    /// What to call it. This holds no password, and is the same however the home is spelt.
    pub fn label(&self) -> String {
        match self {
            Self::Sqlite(file) => {
                let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
                let real = folder.zip(file.file_name()).map(|(folder, name)| folder.join(name));
                real.as_ref().unwrap_or(file).display().to_string()
            }
            Self::Postgres(address) => address.to_string(),
        }
    }

    /// The home's mark for this store. It blocks, and must come before [`Location::open`], after
    /// which a backup looks like any store.
    pub fn high_water(&self, home: &Home) -> Result<HighWater> {
        let Self::Sqlite(file) = self else { return HighWater::open(home, self.label()) };
        // Not its path, which changes when the home is moved.
        let high_water = HighWater::open(home, "sqlite".to_owned())?;
        if downbeat_sqlite::is_backup(file) {
            high_water.note_restore()?;
        }
        Ok(high_water)
    }

    pub async fn open(self, home: &Home, settings: &Settings) -> Result<Storage> {
        match self {
            Self::Sqlite(file) => {
                let folder = home.dir().to_owned();
                let open = || SqliteStore::open_guarded(file, folder);
                let store = tokio::task::spawn_blocking(open).await??;
                Ok(Storage::Sqlite(Arc::new(store)))
            }
            Self::Postgres(address) => {
                let node = settings.node_name()?;
                let store = Arc::new(PostgresStore::open(*address, &node).await?);
                Ok(Storage::Postgres { store, node, mark: home.home_id()? })
            }
        }
    }

    /// Checks the store without changing it, and describes it. A fault is an error.
    pub async fn check(self) -> Result<String> {
        match self {
            Self::Sqlite(file) if !file.exists() => {
                Ok(format!("{} is made at first use", file.display()))
            }
            Self::Sqlite(file) => {
                let name = file.display().to_string();
                let health = tokio::task::spawn_blocking(|| downbeat_sqlite::check(file)).await??;
                anyhow::ensure!(
                    health.problems.is_empty(),
                    "{name} is damaged: {}",
                    health.problems.join("; ")
                );
                Ok(format!("{name} is sound (SQLite {})", health.sqlite_version))
            }
            Self::Postgres(address) => {
                let name = address.to_string();
                let check = move || downbeat_postgres::check(&address);
                let health = tokio::task::spawn_blocking(check).await??;
                anyhow::ensure!(
                    health.problems.is_empty(),
                    "{name}: {}",
                    health.problems.join("; ")
                );
                Ok(format!("{name} answers (PostgreSQL {})", health.server_version))
            }
        }
    }
}

impl Storage {
    /// A host on this store.
    pub fn host(&self, agents: Arc<dyn RuntimeController>) -> HostBuilder {
        match self {
            Self::Sqlite(store) => Host::builder(store.clone(), agents)
                .monitor(store.clone())
                .clock(Arc::new(super::clock::WallClock::default())),
            Self::Postgres { store, node, mark } => Host::builder(store.clone(), agents)
                .clock(Arc::new(store.clock()))
                .node(node.clone(), mark),
        }
    }

    pub fn store(&self) -> Arc<dyn Store> {
        match self {
            Self::Sqlite(store) => store.clone(),
            Self::Postgres { store, .. } => store.clone(),
        }
    }

    pub async fn fault(&self) -> Option<StoreFault> {
        let Self::Sqlite(store) = self else { return None };
        store.fault().await
    }

    /// The files in `home` without which nothing can be stored.
    pub fn files(&self, home: &Home) -> Vec<PathBuf> {
        let Self::Sqlite(_) = self else { return Vec::new() };
        let files = [home.store_file(), home.store_file().with_extension("db-wal")];
        files.into_iter().filter(|file| file.exists()).collect()
    }

    /// Writes the store out again, if its file was deleted while it was open.
    pub async fn rescue(&self) {
        let Self::Sqlite(store) = self else { return };
        match store.rescue().await {
            Ok(None) => {}
            Ok(Some(file)) => tracing::warn!(
                file = %file.display(),
                "the store was deleted while in use, and is written out again; \
                 to delete it for good, stop the daemon first"
            ),
            Err(error) => {
                tracing::error!(%error, "the store was deleted while in use, and is lost")
            }
        }
    }

    pub async fn backup(&self, path: &Path) -> downbeat_domain::Result<()> {
        match self {
            Self::Sqlite(store) => store.backup(path).await,
            Self::Postgres { .. } => Err(ErrorCode::InvalidArgument
                .because("back up PostgreSQL with its own tools, such as pg_dump")),
        }
    }

    pub async fn reclaim(&self) -> downbeat_domain::Result<()> {
        match self {
            Self::Sqlite(store) => store.release_space().await,
            // Its own vacuum does that.
            Self::Postgres { .. } => Ok(()),
        }
    }
}
