//! Choosing and opening the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use downbeat_domain::ErrorCode;
use downbeat_ports::Store;
use downbeat_sqlite::SqliteStore;

use crate::home::Home;

/// Where a store is.
pub enum Location {
    Sqlite(PathBuf),
}

/// An open store.
pub enum Storage {
    Sqlite(Arc<SqliteStore>),
}

impl Location {
    /// The store that `url` names, or else the home's own.
    pub fn new(home: &Home, url: Option<&str>) -> Result<Self> {
        match url {
            None | Some("") => Ok(Self::Sqlite(home.store_file())),
            Some(_) => {
                let message = "that kind of store is not supported; leave out --store";
                Err(ErrorCode::InvalidArgument.because(message).into())
            }
        }
    }

    /// What to call it. This holds no password, and is the same however the home is spelt.
    pub fn label(&self) -> String {
        match self {
            Self::Sqlite(file) => {
                let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
                let real = folder.zip(file.file_name()).map(|(folder, name)| folder.join(name));
                real.as_ref().unwrap_or(file).display().to_string()
            }
        }
    }

    pub async fn open(self) -> Result<Storage> {
        match self {
            Self::Sqlite(file) => {
                let store = tokio::task::spawn_blocking(|| SqliteStore::open(file)).await??;
                Ok(Storage::Sqlite(Arc::new(store)))
            }
        }
    }

    /// Looks the store over without changing it. Returns what it found: good news or bad.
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
        }
    }
}

impl Storage {
    pub fn store(&self) -> Arc<dyn Store> {
        match self {
            Self::Sqlite(store) => store.clone(),
        }
    }

    pub async fn backup(&self, path: &Path) -> downbeat_domain::Result<()> {
        match self {
            Self::Sqlite(store) => store.backup(path).await,
        }
    }

    pub async fn reclaim(&self) -> downbeat_domain::Result<()> {
        match self {
            Self::Sqlite(store) => store.reclaim().await,
        }
    }
}
