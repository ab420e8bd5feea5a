//! Ending sessions and their agents.

use downbeat_domain::{CancelReason, Result, Runtime, SessionKey};
use downbeat_ports::Stop;
use futures_util::future::{join_all, try_join_all};

use crate::Host;
use crate::outage::{StopOrder, not_seen_to_end};

impl Host {
    /// Cancels a session's tree, drops its queues, and ends its agents with all their processes.
    ///
    /// A later prompt reopens it.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, and `subject_state` if an agent was not seen to end.
    pub async fn close(&self, session: &SessionKey) -> Result<()> {
        let host = self.clone();
        let session = session.clone();
        self.core.run_to_completion(async move { host.close_tree(&session).await }).await
    }

    /// Closes a session, and deletes its record and that of every session below it.
    ///
    /// They are hidden at once, and erased in steps. [`Host::run_trash`] finishes that after a crash.
    ///
    /// # Errors
    ///
    /// Those of [`Host::close`], and `subject_state` if a new prompt has reopened the session.
    pub async fn remove(&self, session: &SessionKey) -> Result<()> {
        self.close(session).await?;
        self.give_up_unstored_output(session).await?;
        let key = session.clone();
        self.erase(session, move |tx| tx.purge_session(&key)).await
    }

    /// Cancels every open turn and active goal, and ends every agent of this host. Sessions stay
    /// open, with their queues paused.
    ///
    /// # Errors
    ///
    /// `subject_state` if an agent was not seen to end.
    pub async fn stop_all(&self) -> Result<()> {
        if self.core.is_in_outage().await {
            return self.core.stop_in_outage(StopOrder::Everything, Stop::Gently).await;
        }
        let node = self.node();
        let checked = self.read(move |store| store.sessions_between_rounds(node.as_ref())).await?;
        try_join_all(checked.iter().map(|key| self.cancel_goal(key, None, false))).await?;
        let node = self.node();
        let open = self.read(move |store| store.open_turns_of(node.as_ref())).await?;
        let roots: Vec<_> =
            open.iter().filter(|turn| turn.parent.is_none()).map(|turn| turn.key()).collect();
        let canceled = join_all(roots.iter().map(|turn| self.cancel_and_wait(turn, false))).await;
        let node = self.node();
        let runtimes = self.read(move |store| store.runtimes_of(node.as_ref())).await?;
        self.stop_agents(&runtimes).await?;
        canceled.into_iter().try_for_each(|result| result.map(drop))
    }

    async fn close_tree(&self, session: &SessionKey) -> Result<()> {
        if self.core.is_in_outage().await {
            return self
                .core
                .stop_in_outage(StopOrder::Session(session.clone()), Stop::Gently)
                .await;
        }
        let key = session.clone();
        let claim = self.core.first_claim();
        let (turn, cancel, claimed) = self
            .core
            .write(session, move |tx| {
                let cancel = tx.close_session(&key)?;
                let claimed = claim(tx, cancel.as_ref())?;
                Ok((tx.read().session(&key)?.active_turn_key(), cancel, claimed))
            })
            .await?;
        if let Some(claimed) = claimed {
            self.core.attempt(claimed).await;
        }
        if let (Some(turn), Some(cancel)) = (turn, cancel)
            && let super::CancelStatus::Failed(_) =
                self.wait_for_cancel(&turn, &cancel).await?.status
        {
            // An agent that cannot be asked to stop can still be killed.
            let key = turn.clone();
            let forced = self
                .core
                .write(session, move |tx| tx.cancel(&key, CancelReason::SessionClosed, true));
            if let Some(forced) = forced.await? {
                self.wait_for_cancel(&turn, &forced).await?;
            }
        }

        self.wait_for_goal_to_stop(session).await?;

        let key = session.clone();
        let closed_at = self.core.callers.next_sequence();
        let (closed, runtimes) = self.core.write(session, move |tx| tx.retire_closed(&key)).await?;
        let node = self.node();
        let key = session.clone();
        if self.read(move |store| store.is_run_by(node.as_ref(), &key)).await? {
            self.stop_agents(&runtimes).await?;
        } else {
            try_join_all(runtimes.iter().map(|runtime| self.await_stop(runtime))).await?;
        }
        closed.iter().for_each(|session| self.core.callers.forget(session, closed_at));
        Ok(())
    }

    async fn stop_agents(&self, runtimes: &[Runtime]) -> Result<()> {
        // Should a stop fail halfway, the agent's follower finishes it.
        runtimes.iter().for_each(|runtime| self.core.attach(runtime));
        let stops =
            join_all(runtimes.iter().map(|runtime| self.core.stop_agent(runtime, Stop::Gently)));
        stops.await.into_iter().collect::<Result<(), _>>().map_err(not_seen_to_end)
    }
}
