//! The one worker, which carries out every kind of operation.
//!
//! It keeps no state of its own: what runs next follows from the open operations in the store.

mod answer;
mod attempt;
mod cancel;
mod check;
mod compare;
mod deliver;
mod file_lock;
mod followers;
mod land;
mod plan;
mod setup;
mod snapshot;
mod steer;
mod switch;
mod undo;
mod worktree;

use std::collections::BTreeSet;
use std::sync::Arc;

use downbeat_domain::{Operation, Result, Schedule, Timestamp};
use futures_util::future::join_all;

pub(crate) use self::file_lock::Locks;
use crate::core::Core;

impl Core {
    /// Starts an attempt at each operation as it becomes due. It sleeps between commits and timers.
    pub(crate) async fn work(self: Arc<Self>) {
        loop {
            let seen = self.store.signals().work_version();
            let next = self.start_attempts().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "operations must wait for the store");
                Some(self.after(self.timing().first_backoff))
            });
            let changed = self.store.signals().work_changed_since(seen);
            match next {
                Some(time) => drop(self.until(time, changed).await),
                None => changed.await,
            }
        }
    }

    pub(crate) async fn step(self: Arc<Self>) -> Result<()> {
        let mut tried = BTreeSet::new();
        loop {
            for (prompt, _) in followers::followers(&self.open_operations().await?) {
                self.wake_follower(&prompt).await?;
            }
            let mut ready = Schedule::new(self.open_operations().await?, self.clock.now()).ready;
            ready.retain(|next| tried.insert((next.session().workspace.clone(), next.id.clone())));
            if ready.is_empty() {
                break;
            }
            let attempts = ready.iter().map(async |operation| match self.claim(operation).await {
                Ok(Some(claimed)) => self.attempt(claimed).await,
                Ok(None) => {}
                Err(error) => tracing::warn!(operation = %operation.id, %error, "a claim failed"),
            });
            join_all(attempts).await;
        }
        if let Some(publisher) = &self.publisher {
            self.publish(publisher.as_ref()).await?;
        }
        Ok(())
    }

    /// Claims and starts all that is ready. Returns the time at which more will be due.
    async fn start_attempts(self: &Arc<Self>) -> Result<Option<Timestamp>> {
        let open = self.open_operations().await?;
        self.watch_predecessors(followers::followers(&open));
        let Schedule { ready, next, .. } = Schedule::new(open, self.clock.now());
        let mut outcome = Ok(next);
        for claim in join_all(ready.iter().map(|operation| self.claim(operation))).await {
            match claim {
                Ok(Some(claimed)) => {
                    let core = self.clone();
                    self.spawn(async move { core.attempt(claimed).await });
                }
                // Its lease was probably renewed. That wakes nobody, so look again soon.
                Ok(None) => {
                    let soon = self.after(self.timing().first_backoff);
                    outcome = outcome.map(|next| Some(next.map_or(soon, |next| next.min(soon))));
                }
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn open_operations(&self) -> Result<Vec<Operation>> {
        let node = self.node();
        self.read(move |store| store.open_operations_of(node.as_ref())).await
    }

    async fn claim(&self, operation: &Operation) -> Result<Option<Operation>> {
        let workspace = operation.session().workspace.clone();
        let id = operation.id.clone();
        let worker = self.worker.clone();
        let lease = self.timing().lease;
        self.write(operation.session(), move |tx| {
            tx.claim(&workspace, &id, &worker, tx.now() + lease)
        })
        .await
    }
}
