//! Making what git writes in a user's repository survive a power cut.
//!
//! Git is told to sync its objects, refs and index. It never syncs a checkout's files, a worktree's
//! record or a folder, and it cleans up after no crash. That is done here.

mod leftovers;
mod switch;
mod sync;

use downbeat_domain::Result;
use downbeat_ports::Environment;

pub(crate) use self::leftovers::forget_worktree;
pub(crate) use self::switch::Switch;
pub(crate) use self::sync::{sync_branch, sync_new_objects, sync_tree, sync_worktree_record};
use crate::GitWorkspaces;
use crate::error::failed;
use crate::lock::Lock;

/// Waits for the lock of `repository`, and then puts right what a crash has left half done there.
pub(crate) async fn lock_and_recover(
    workspaces: &GitWorkspaces,
    repository: &str,
    environment: &Environment,
) -> Result<Lock> {
    let lock = workspaces.locks.acquire(repository).await?;
    let recovered = async {
        leftovers::remove(repository, &workspaces.home).await?;
        Switch::recover(workspaces, repository, environment).await
    };
    // The folder may be gone for good, which must not stop all other work in the repository.
    if let Err(error) = recovered.await {
        tracing::warn!(%error, repository, "what a crash has left was not put right");
    }
    Ok(lock)
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|fault| failed(fault.to_string()))?
}
