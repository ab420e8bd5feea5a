//! Choosing and opening the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use downbeat_domain::{ErrorCode, NodeId};
use downbeat_host::{Host, HostBuilder};
use downbeat_ports::{RuntimeController, Store};
use downbeat_postgres::{Address, PostgresStore};
use downbeat_sqlite::SqliteStore;

use crate::home::Home;
use crate::settings::Settings;

/// Where a store is.
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Address>),
}

/// An open store.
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

    pub async fn open(self, home: &Home, settings: &Settings) -> Result<Storage> {
        match self {
            Self::Sqlite(file) => {
                let store = tokio::task::spawn_blocking(|| SqliteStore::open(file)).await??;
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
                .clock(Arc::new(super::clock::WallClock::default())),
            Self::Postgres { store, node, mark } => Host::builder(store.clone(), agents)
                .clock(Arc::new(store.clock()))
                .node(node.clone(), mark),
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
