//! Being one node of several that share a store.
//!
//! Any node commits any command. The rest follows from the store: a node's worker sees only its
//! own operations, and it stops an agent when the log says that somebody has retired it.

use std::sync::Arc;

use downbeat_domain::{
    Cursor, Error, ErrorCode, EventBody, Membership, NodeId, NodeStatus, Result, Runtime,
    RuntimeId, RuntimeState, Scope,
};
use downbeat_ports::{Lock, RuntimeError, Stop};
use futures_util::future::join_all;

use crate::core::{Core, locked};
use crate::{Host, Subscription};

impl Host {
    /// The node that this host is, if it shares its store.
    pub fn node(&self) -> Option<NodeId> {
        self.core.node()
    }

    /// Gives up an unreachable node. Its open turns end as `execution_status_unknown`.
    ///
    /// Should it come back, it ends the agents that it had. Its sessions take no prompt until then.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such node, and `subject_state` if it is up.
    pub async fn lose_node(&self, node: &NodeId) -> Result<()> {
        let node = node.clone();
        self.core.write(Lock::Store, move |tx| tx.lose_node(&node)).await
    }

    /// Waits until this host is fenced, and returns the reason: its node was declared lost, or
    /// has started elsewhere. The host has stopped by then.
    pub async fn fenced(&self) -> Error {
        self.core.fenced.wait().await.clone()
    }
}

impl Core {
    pub(crate) fn node(&self) -> Option<NodeId> {
        self.member.as_ref().map(|member| member.node.clone())
    }

    /// Joins as `node`. With none, makes sure that the store has no nodes whose work this would take.
    pub(crate) async fn join(&self, node: Option<(NodeId, String)>) -> Result<Option<Membership>> {
        match node {
            Some((id, home)) => {
                self.write(Lock::Store, move |tx| tx.join(&id, &home)).await.map(Some)
            }
            None if self.read(|store| store.nodes()).await?.is_empty() => Ok(None),
            None => Err(ErrorCode::StoreLocked.because("nodes share this store; join it as one")),
        }
    }

    /// Starts the tasks of a node.
    pub(crate) fn spawn_node_tasks(self: &Arc<Self>) {
        let Some(member) = self.member.clone() else { return };
        let core = self.clone();
        self.spawn(async move {
            let (error, ()) =
                tokio::join!(core.send_heartbeats(&member), core.clear_abandoned(&member));
            tracing::error!(%error, "this node is fenced");
            core.end_abandoned(&member).await;
            core.stopping.cancel();
            core.fenced.set(error).unwrap_or_default();
        });
        self.spawn(self.clone().watch_other_nodes());
        self.spawn(self.clone().stop_retired(self.store.signals().head()));
    }

    /// Returns only when this host is fenced.
    async fn send_heartbeats(&self, member: &Membership) -> Error {
        loop {
            self.clock.sleep_until(self.after(self.timing().heartbeat)).await;
            let lock = Lock::Node(member.node.clone());
            let member = member.clone();
            match self.write(lock, move |tx| tx.heartbeat(&member)).await {
                Err(error) if error.code == ErrorCode::StoreLocked => return error,
                Err(error) => tracing::warn!(%error, "a heartbeat was not stored"),
                Ok(()) => {}
            }
        }
    }

    async fn watch_other_nodes(self: Arc<Self>) {
        loop {
            self.clock.sleep_until(self.after(self.timing().heartbeat)).await;
            if let Err(error) = self.mark_silent().await {
                tracing::debug!(%error, "the other nodes could not be checked");
                // They could not reach the store either, and need time to be heard again.
                self.clock.sleep_until(self.after(self.timing().node_silence)).await;
            }
        }
    }

    async fn mark_silent(&self) -> Result<()> {
        let now = self.clock.now();
        let silence = self.timing().node_silence;
        let own = self.node();
        for node in self.read(|store| store.nodes()).await? {
            let is_silent = node.status == NodeStatus::Up && now.since(node.seen_at) >= silence;
            if is_silent && Some(&node.id) != own.as_ref() {
                let lock = Lock::Node(node.id.clone());
                self.write(lock, move |tx| tx.mark_if_silent(&node.id, silence)).await?;
            }
        }
        Ok(())
    }

    /// Stops each agent of this node that another node retires, as it does to close a session.
    async fn stop_retired(self: Arc<Self>, since: Cursor) {
        let mut log = Subscription::new(self.clone(), Scope::Store, since);
        loop {
            let Ok(events) = log.next().await else {
                self.back_off().await;
                continue;
            };
            for event in events {
                if let EventBody::AgentChanged { runtime, state: RuntimeState::Retiring, .. } =
                    event.body
                    && let Some(wake) = locked(&self.attached).get(&runtime)
                {
                    wake.notify_one();
                }
            }
        }
    }

    /// Ends the agents that were here when a node was declared lost, and records that.
    async fn clear_abandoned(&self, member: &Membership) {
        for (id, runtime) in self.end_abandoned(member).await {
            let lock = Lock::Node(id.clone());
            if let Err(error) = self.write(lock, move |tx| tx.forget_abandoned(&id, &runtime)).await
            {
                tracing::warn!(%error, "an abandoned agent's end was not stored");
            }
        }
    }

    /// Returns those that are seen to be gone. The next start tries the others again.
    async fn end_abandoned(&self, member: &Membership) -> Vec<(NodeId, RuntimeId)> {
        // All of them, since this home may have come back under another name.
        let nodes = loop {
            match self.read(|store| store.nodes()).await {
                Ok(nodes) => break nodes,
                Err(error) if error.is_transient() => self.back_off().await,
                Err(_) => break Vec::new(),
            }
        };
        let mut abandoned = Vec::new();
        for node in nodes {
            abandoned
                .extend(member.abandoned_here(&node).into_iter().map(|it| (node.id.clone(), it)));
        }
        let ends = abandoned.into_iter().map(async |(node, runtime)| {
            let ended = match self.call(self.runtime.stop(&runtime, Stop::Now)).await {
                Ok(_) | Err(RuntimeError::Gone) => self.call(self.runtime.release(&runtime)).await,
                Err(error) => Err(error),
            };
            if let Err(error @ (RuntimeError::Unavailable(_) | RuntimeError::Refused(_))) = ended {
                tracing::warn!(%runtime, %error, "an abandoned agent was not seen to end");
                return None;
            }
            Some((node, runtime))
        });
        join_all(ends).await.into_iter().flatten().collect()
    }
}

impl Host {
    /// Waits until the node of `runtime`, which is another, has ended it.
    pub(crate) async fn await_stop(&self, runtime: &Runtime) -> Result<()> {
        let id = runtime.id.clone();
        let key = runtime.session.clone();
        let ended = self.wait_until(Scope::Session(key.clone()), move |store| {
            let session = store.session(&key)?;
            match (&session.node, store.node_status(&session)?) {
                _ if session.runtime.as_ref() != Some(&id) => Ok(Some(())),
                (Some(node), NodeStatus::Unreachable) => {
                    Err(ErrorCode::SubjectState.because(format!(
                        "the node {node} is unreachable; it will end the agent once it is back"
                    )))
                }
                _ => Ok(None),
            }
        });
        let deadline = self.core.after(self.core.timing().call_timeout.saturating_mul(2));
        let late = "another node was not seen to end the agent; try again";
        self.core.until(deadline, ended).await.unwrap_or(Err(ErrorCode::SubjectState.because(late)))
    }
}
