//! A store in memory, and the steps that many tests share.

use std::ops::Deref;
use std::sync::Arc;

use downbeat_conformance::TestStore;
use downbeat_conformance::terms::{collaboration, ended, id, ms, prompt, said, session, turn};
use downbeat_domain::{
    AgentInfo, CollaborationKind, DeliveryOutcome, Dispatched, Lease, OperationKind, Outcome,
    Reader, Result, RuntimeId, SessionKey, Submission, TurnKey, Tx,
};
use downbeat_memory::MemoryStore;

/// A [`TestStore`] whose transactions and queries may borrow.
pub struct Store {
    pub memory: Arc<MemoryStore>,
    bench: TestStore,
    now: i64,
}

impl Deref for Store {
    type Target = TestStore;

    fn deref(&self) -> &TestStore {
        &self.bench
    }
}

impl Store {
    pub fn new() -> Self {
        let memory = Arc::new(MemoryStore::new());
        Self { bench: TestStore::new(memory.clone()), memory, now: 1 }
    }

    /// A store with the idle session `main`.
    pub fn idle() -> (Self, SessionKey) {
        let store = Self::new();
        store.create(&session("main"));
        (store, session("main"))
    }

    /// A store in which the session `main` has a running turn, and no agent process.
    pub fn running() -> (Self, TurnKey) {
        let (store, turn) = (Self::new(), turn("main", "turn"));
        store.create_running(&turn);
        (store, turn)
    }

    pub fn at(&self, now: i64) -> Self {
        Self { memory: self.memory.clone(), bench: self.bench.at(now), now }
    }

    pub fn attempt<T>(&self, rules: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
        self.memory.write_now(|rows| rules(&mut Tx::new(rows, ms(self.now))))
    }

    #[track_caller]
    pub fn must<T>(&self, rules: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> T {
        self.attempt(rules).unwrap()
    }

    pub fn try_ask<T>(&self, query: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
        self.memory.read_now(|rows| query(Reader::new(rows)))
    }

    #[track_caller]
    pub fn ask<T>(&self, query: impl FnOnce(Reader<'_>) -> Result<T>) -> T {
        self.try_ask(query).unwrap()
    }

    /// Submits the prompt `text`, and returns the key of its turn.
    #[track_caller]
    pub fn send(&self, key: &SessionKey, text: &str) -> TurnKey {
        self.submit(key, prompt(text)).unwrap().key()
    }

    /// Claims the latest operation of this `kind` on a turn.
    #[track_caller]
    pub fn lease(&self, turn: &TurnKey, kind: OperationKind) -> Lease {
        self.claim(&self.operation_on(turn, kind, None), "worker", self.now + 30_000)
    }

    /// Gives a turn's prompt to its session's agent, which is started if there is none.
    #[track_caller]
    pub fn deliver(&self, turn: &TurnKey, info: AgentInfo) -> Dispatched {
        let (lease, dispatched) = self.dispatch(turn, &self.start_agent(&turn.session, info));
        self.complete(&lease, DeliveryOutcome::Delivered).unwrap();
        dispatched
    }

    #[track_caller]
    pub fn dispatch(&self, turn: &TurnKey, runtime: &RuntimeId) -> (Lease, Dispatched) {
        let lease = self.lease(turn, OperationKind::DeliverPrompt);
        let dispatched = self.must(|tx| tx.dispatch(&lease, runtime)).unwrap();
        (lease, dispatched)
    }

    /// A whole turn, in which the agent answers `submission` with `answer`.
    #[track_caller]
    pub fn converse(&self, key: &SessionKey, submission: Submission, answer: &str) -> TurnKey {
        let turn = self.submit(key, submission).unwrap().key();
        self.deliver(&turn, capable());
        self.accept(&turn, said(&turn, &format!("answer-{}", turn.id), answer));
        self.finish(&turn);
        turn
    }

    /// Gives `task` to a hosted child of `parent`, and returns the child's turn.
    #[track_caller]
    pub fn delegate(&self, parent: &TurnKey, task: &str) -> TurnKey {
        let request = collaboration(CollaborationKind::Delegate, &parent.session, task);
        self.collaborate(request).unwrap().target_turn_key().unwrap()
    }

    #[track_caller]
    pub fn finish(&self, turn: &TurnKey) {
        self.accept(turn, ended(turn, Outcome::Completed));
    }
}

/// An agent that can resume, fork and plan. It calls its plan mode `architect`.
pub fn capable() -> AgentInfo {
    let mut info = AgentInfo::default();
    (info.context, info.can_resume, info.can_fork) = ("conversation".to_owned(), true, true);
    info.plan_mode = Some("architect".to_owned());
    info
}

/// The turn of the sub-agent `name`.
pub fn sub_agent(name: &str) -> TurnKey {
    session(name).turn(&id("turn"))
}
