//! Following the log, and waiting for the store to reach a state.

use std::sync::Arc;

use downbeat_domain::{
    Cursor, Event, EventBody, Reader, Result, Scope, SessionKey, TurnKey, TurnView,
};

use crate::Host;
use crate::core::{Core, stopped, unless_stopped};

const PAGE_EVENTS: usize = 1024;

/// A reader of the log. It holds nothing but its cursor, so a slow one costs the host nothing.
pub struct Subscription {
    core: Arc<Core>,
    scope: Scope,
    cursor: Cursor,
}

impl Subscription {
    pub(crate) fn new(core: Arc<Core>, scope: Scope, after: Cursor) -> Self {
        Self { core, scope, cursor: after }
    }

    /// Waits for the next events, and returns a bounded batch of at least one, in order.
    ///
    /// Dropping the future loses nothing.
    ///
    /// # Errors
    ///
    /// `shutting_down` once the host has stopped, or an error of the store.
    pub async fn next(&mut self) -> Result<Vec<Event>> {
        let stopping = self.core.stopping.clone();
        unless_stopped(stopping, self.fetch()).await.unwrap_or_else(|| Err(stopped()))
    }

    /// How far it has read.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    async fn fetch(&mut self) -> Result<Vec<Event>> {
        let signals = self.core.store.signals();
        loop {
            signals.logged_after(self.cursor).await;
            let page = match signals.recent(&self.scope, self.cursor) {
                Some(page) => page,
                None => {
                    let scope = self.scope.clone();
                    let after = self.cursor;
                    self.core.read(move |store| store.events(&scope, after, PAGE_EVENTS)).await?
                }
            };
            self.cursor = page.cursor;
            if !page.events.is_empty() {
                return Ok(page.events);
            }
        }
    }
}

impl Host {
    /// Follows the events of `scope` that come after `after`: each once, and in order.
    pub fn subscribe(&self, scope: Scope, after: Cursor) -> Subscription {
        Subscription::new(self.core.clone(), scope, after)
    }

    /// Waits until `check` finds something. It runs now, and again when `scope` has changed by
    /// more than streamed text.
    ///
    /// # Errors
    ///
    /// The first that `check` returns, or `shutting_down` if the host stops first.
    pub async fn wait_until<T: Send + 'static>(
        &self,
        scope: Scope,
        check: impl Fn(Reader<'_>) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<T> {
        self.core.wait_until(scope, check).await
    }

    /// Waits until a turn has settled and has its closing snapshot, or its prompt was removed from
    /// the queue.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such turn, or `shutting_down` if the host stops first.
    pub async fn wait_for_turn(&self, turn: &TurnKey) -> Result<TurnView> {
        let turn = turn.clone();
        self.wait_until(Scope::Session(turn.session.clone()), move |store| {
            store.is_over(&turn)?.then(|| store.turn_view(&turn)).transpose()
        })
        .await
    }

    /// Waits until a session has no open turn and nothing to start. Returns its last turn.
    ///
    /// # Errors
    ///
    /// `not_found` if there is no such session, or `shutting_down` if the host stops first.
    pub async fn wait_for_rest(&self, session: &SessionKey) -> Result<Option<TurnView>> {
        let key = session.clone();
        self.wait_until(Scope::Session(key.clone()), move |store| {
            if !store.is_at_rest(&key)? {
                return Ok(None);
            }
            let last = store.session(&key)?.last_turn;
            last.map(|id| store.turn_view(&key.turn(&id))).transpose().map(Some)
        })
        .await
    }
}

impl Core {
    /// See [`Host::wait_until`].
    pub(crate) async fn wait_until<T: Send + 'static>(
        self: &Arc<Self>,
        scope: Scope,
        check: impl Fn(Reader<'_>) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<T> {
        let check = Arc::new(check);
        loop {
            let check = check.clone();
            let (found, head) = self.read(move |store| Ok((check(store)?, store.head()?))).await?;
            if let Some(found) = found {
                return Ok(found);
            }
            let mut changes = Subscription::new(self.clone(), scope.clone(), head);
            let is_streamed = |event: &Event| {
                event.body.chunk().is_some()
                    || matches!(event.body, EventBody::ToolCallRevised { .. })
            };
            while changes.next().await?.iter().all(is_streamed) {}
        }
    }
}
