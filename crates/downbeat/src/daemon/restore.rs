//! Restoring a backup, and starting a host on a store that may have been restored.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use downbeat_acp::AcpRuntime;
use downbeat_domain::ErrorCode;
use downbeat_host::{Host, HostBuilder};

use super::Daemon;
use super::high_water::HighWater;
use super::storage::{Location, Storage};

impl Daemon {
    /// Replaces the store with `backup`, and starts a daemon on it. Returns where the store that it
    /// replaced is kept.
    pub async fn restore(&self, backup: &Path) -> Result<Option<PathBuf>> {
        self.check_can_start()?;
        let Location::Sqlite(store) = self.location()? else {
            let advice = "restore PostgreSQL with its own tools, such as pg_restore";
            return Err(ErrorCode::InvalidArgument.because(advice).into());
        };
        // Before the daemon is stopped, so that a mistake costs nothing.
        let file = backup.to_owned();
        tokio::task::spawn_blocking(move || downbeat_sqlite::check_backup(&file)).await??;

        let launch_lock = self.wait_for_launch_lock().await?;
        self.stop(false).await?;
        let file = backup.to_owned();
        let kept = tokio::task::spawn_blocking(move || downbeat_sqlite::restore(file, store));
        let kept = kept.await??;
        drop(launch_lock);
        self.ensure().await?;
        Ok(kept)
    }
}

/// Starts a host, once every agent is ended that its store does not account for.
///
/// After a restore that is each of them, since they have moved on from what the store knows.
pub async fn start_host(
    builder: HostBuilder,
    storage: &Storage,
    agents: &AcpRuntime,
    high_water: &Arc<HighWater>,
) -> Result<Host> {
    let store = storage.store();
    let (marks, head) = (Arc::clone(high_water), store.signals().head());
    let is_restored = tokio::task::spawn_blocking(move || marks.is_restored(head)).await??;
    // Nothing can be paused in a damaged store, and nothing can run there either.
    if storage.fault().await.is_some_and(|fault| fault.is_damage()) {
        return Ok(builder.start().await?);
    }
    if !is_restored {
        release_strays(storage, agents).await;
        return Ok(builder.start().await?);
    }
    let ended = agents.release_keepers_except(&[]).await;
    let ended =
        ended.context("the store was restored, and an agent from before is still running")?;
    let host = builder.restored().start().await?;
    let (marks, head) = (Arc::clone(high_water), store.signals().head());
    tokio::task::spawn_blocking(move || marks.accept_restore(head)).await??;
    tracing::warn!(ended, "the store was restored: its agents are ended, and its work is paused");
    Ok(host)
}

async fn release_strays(storage: &Storage, agents: &AcpRuntime) {
    // A home that has just become a node may have agents of its own store.
    let Storage::Sqlite(_) = storage else { return };
    let released = async {
        let known = storage.store().query(|store| store.runtimes_of(None)).await?;
        let known: Vec<_> = known.into_iter().map(|runtime| runtime.id).collect();
        anyhow::Ok(agents.release_keepers_except(&known).await?)
    };
    match released.await {
        Ok(0) => {}
        Ok(count) => tracing::warn!(count, "ended agents that the store does not know"),
        Err(error) => tracing::error!(%error, "agents that the store does not know may be running"),
    }
}
