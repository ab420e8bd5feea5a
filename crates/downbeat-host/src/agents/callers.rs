//! What a session's latest caller wants its agent to have. It holds secrets, so it is never stored.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use downbeat_domain::{Result, Session, SessionKey};
use downbeat_ports::{Environment, McpServer};

use crate::core::{Core, locked};
use crate::{Caller, Host};

#[derive(Default)]
pub(crate) struct Callers {
    by_session: Mutex<BTreeMap<SessionKey, Entry>>,
    last_sequence: AtomicU64,
    /// Most callers have the same environment as the one before, and then share its memory.
    last_environment: Mutex<Option<Environment>>,
}

#[derive(Default)]
struct Entry {
    caller: Caller,
    /// When that caller last sent a command.
    last_call: Sequence,
}

/// A number that orders the commands of callers.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct Sequence(u64);

impl Callers {
    /// Holds `caller` for `session` while `command` commits, and keeps it unless that is refused.
    ///
    /// It must be in place first, because the commit wakes the worker.
    pub(crate) async fn with_caller<T>(
        &self,
        session: &SessionKey,
        caller: &Caller,
        command: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let before = self.get(session);
        let environment = caller.environment.as_ref().map(|environment| self.shared(environment));
        let mcp_servers =
            if caller.mcp_servers.is_empty() { &before } else { caller }.mcp_servers.clone();
        let merged =
            Caller { environment: environment.or_else(|| before.environment.clone()), mcp_servers };
        self.set(session, merged);
        let result = command.await;
        if result.as_ref().is_err_and(|error| error.is_refusal()) {
            self.set(session, before);
        } else if let Some(entry) = locked(&self.by_session).get_mut(session) {
            entry.last_call = self.next_sequence();
        }
        result
    }

    pub(crate) fn next_sequence(&self) -> Sequence {
        Sequence(self.last_sequence.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Forgets the caller of a session that was closed at `closed`, unless it has had a newer one.
    pub(crate) fn forget(&self, session: &SessionKey, closed: Sequence) {
        let mut by_session = locked(&self.by_session);
        if by_session.get(session).is_some_and(|entry| entry.last_call < closed) {
            by_session.remove(session);
        }
    }

    pub(super) fn mcp_servers(&self, session: &SessionKey) -> Vec<McpServer> {
        self.get(session).mcp_servers
    }

    pub(crate) fn get(&self, session: &SessionKey) -> Caller {
        locked(&self.by_session).get(session).map(|entry| entry.caller.clone()).unwrap_or_default()
    }

    fn set(&self, session: &SessionKey, caller: Caller) {
        let mut by_session = locked(&self.by_session);
        if caller == Caller::default() {
            by_session.remove(session);
        } else {
            by_session.insert(session.clone(), Entry { caller, last_call: self.next_sequence() });
        }
    }

    fn shared(&self, environment: &Environment) -> Environment {
        let mut last = locked(&self.last_environment);
        last.take_if(|last| last != environment);
        last.get_or_insert_with(|| environment.clone()).clone()
    }
}

impl Host {
    /// The environment that a new agent of `session` would get, if a caller's is held.
    #[doc(hidden)]
    pub async fn environment_of(&self, session: &Session) -> Result<Option<Environment>> {
        self.core.environment_for(session).await
    }
}

impl Core {
    /// The environment of the session's latest caller, or else that of the nearest one above it.
    pub(crate) async fn environment_for(&self, session: &Session) -> Result<Option<Environment>> {
        let mut session = session.clone();
        loop {
            if let Some(environment) = self.recall_environment(&session).await {
                return Ok(Some(environment));
            }
            let Some(parent) = session.parent_key() else { return Ok(None) };
            session = self.read(move |store| store.session(&parent.session)).await?;
        }
    }

    /// The session's own environment. After a restart only its live agent's runtime still has it.
    pub(crate) async fn recall_environment(&self, session: &Session) -> Option<Environment> {
        let key = session.key();
        if let Some(environment) = self.callers.get(&key).environment {
            return Some(environment);
        }
        let reply = self.call(self.runtime.environment(session.runtime.as_ref()?)).await;
        let environment = reply
            .inspect_err(
                |error| tracing::debug!(session = %key.id, %error, "no environment came back"),
            )
            .ok()??;
        let environment = self.callers.shared(&environment);
        let mut by_session = locked(&self.callers.by_session);
        let caller = &mut by_session.entry(key).or_default().caller;
        Some(caller.environment.get_or_insert(environment).clone())
    }
}
