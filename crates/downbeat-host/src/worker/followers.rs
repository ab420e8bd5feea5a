//! Watches the sessions that held prompts wait for.
//!
//! Each such prompt has an open timer, so the worker finds them all again after a restart. A watch
//! holds no lease, and wakes only when its session changes.

use std::sync::Arc;

use downbeat_domain::operation::{Timer, TimerPurpose};
use downbeat_domain::{Operation, Result, Scope, SessionKey, Task, TurnKey};
use tokio_util::sync::CancellationToken;

use crate::core::{Core, locked};

/// A held prompt, and the session that it waits for.
pub(super) type Follower = (TurnKey, SessionKey);

pub(super) fn followers(open: &[Operation]) -> Vec<Follower> {
    let follower = |operation: &Operation| match &operation.task {
        Task::Timer(Timer { purpose: TimerPurpose::Follow { turn, after }, .. }) => {
            let session = operation.session();
            Some((session.turn(turn), SessionKey::new(&session.workspace, after)))
        }
        _ => None,
    };
    open.iter().filter_map(follower).collect()
}

impl Core {
    /// Has a task watch for each of `followers`, and ends the watches for all others.
    pub(super) fn watch_predecessors(self: &Arc<Self>, followers: Vec<Follower>) {
        let mut watches = locked(&self.watches);
        let mut earlier = std::mem::take(&mut *watches);
        for (prompt, after) in followers {
            let watch = earlier.remove(&prompt).unwrap_or_else(|| {
                let ended = CancellationToken::new();
                let watch = self.clone().watch(prompt.clone(), after);
                let watch = ended.clone().run_until_cancelled_owned(watch);
                self.spawn(async move { watch.await.unwrap_or_default() });
                ended.drop_guard()
            });
            watches.insert(prompt, watch);
        }
    }

    /// Returns whether the prompt has stopped waiting for its predecessor.
    pub(super) async fn wake_follower(&self, prompt: &TurnKey) -> Result<bool> {
        let key = prompt.clone();
        self.write(&prompt.session, move |tx| tx.wake_follower(&key)).await
    }

    async fn watch(self: Arc<Self>, prompt: TurnKey, after: SessionKey) {
        loop {
            match self.wake_once_ended(&prompt, &after).await {
                Ok(true) => return,
                // The predecessor has taken new work meanwhile.
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(session = %after.id, %error, "a predecessor could not be read");
                    self.back_off().await;
                }
            }
        }
    }

    async fn wake_once_ended(
        self: &Arc<Self>,
        prompt: &TurnKey,
        after: &SessionKey,
    ) -> Result<bool> {
        let key = prompt.clone();
        self.wait_until(Scope::Session(after.clone()), move |store| {
            Ok(store.predecessor_has_ended(&key)?.then_some(()))
        })
        .await?;
        self.wake_follower(prompt).await
    }
}
