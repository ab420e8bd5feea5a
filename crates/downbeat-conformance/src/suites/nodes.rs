//! Several hosts on one store, each with agents of its own.

use std::sync::Arc;
use std::time::Duration;

use downbeat_domain::{
    Agent, CollaborationKind, Cursor, ErrorCode, EventBody, FailureCode, NewSession, NodeStatus,
    OperationStatus, Outcome, Phase, Result, ToolKind, TurnKey,
};
use downbeat_host::{Caller, CancelStatus, Destination, Host, Submit};
use downbeat_ports::{Clock, Environment};

use crate::terms::{
    allow, approval, asked, collaboration, ended, id, ms, prompt, refusal, said, session,
};
use crate::{Fixture, ManualClock, ScriptedRuntime, TestStore, block_on, eventually};

/// One node. It has its own clock, so it is frozen while the test does not move that clock.
struct Machine {
    name: &'static str,
    store: TestStore,
    clock: Arc<ManualClock>,
    agents: Arc<ScriptedRuntime>,
    host: Host,
}

impl Machine {
    fn new(store: &TestStore, name: &'static str) -> Self {
        let clock = Arc::new(ManualClock::new(ms(0)));
        let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
        let host = boot(store, &agents, &clock, name, name).unwrap();
        Self { name, store: store.clone(), clock, agents, host }
    }

    fn crash(&self) {
        block_on(self.host.shutdown());
    }

    fn restart(&mut self) {
        self.host = boot(&self.store, &self.agents, &self.clock, self.name, self.name).unwrap();
    }

    /// Asks this machine to run `text` in the session `name`, which is made on `node` if it is new.
    fn submit(&self, node: Option<&str>, name: &str, text: &str) -> Result<TurnKey> {
        let mut new = NewSession::new(session(name), Agent::named("codex"), "/project");
        new.node = node.map(id);
        let mut submit = Submit::new(Destination::New(new), prompt(text));
        submit.caller = Environment::from_iter([("ASKED", self.name)]).into();
        block_on(self.host.submit(submit))
    }

    /// Has this machine's own agent take up a prompt.
    fn run(&self, name: &str) -> TurnKey {
        self.running(self.submit(None, name, name).unwrap())
    }

    fn running(&self, turn: TurnKey) -> TurnKey {
        eventually(|| self.store.turn(&turn).phase() == Phase::Running);
        turn
    }

    /// Advances this machine's clock until `is_met`.
    fn advance_until(&self, mut is_met: impl FnMut() -> bool) {
        eventually(|| {
            self.clock.advance(Duration::from_millis(500));
            is_met()
        });
    }

    fn await_status(&self, of: &Self, status: NodeStatus) {
        self.advance_until(|| self.store.read(&id(of.name), |it, id| it.node(id)).status == status);
    }

    fn prompts(&self) -> Vec<String> {
        self.agents.prompts().into_iter().map(|call| call.content.text).collect()
    }
}

fn boot(
    store: &TestStore,
    agents: &Arc<ScriptedRuntime>,
    clock: &Arc<ManualClock>,
    name: &str,
    home: &str,
) -> Result<Host> {
    let host = Host::builder(store.store().clone(), agents.clone()).clock(clock.clone());
    block_on(host.node(id(name), home).start())
}

fn pair(fixture: &dyn Fixture) -> (TestStore, Machine, Machine) {
    let store = TestStore::open(fixture);
    (store.clone(), Machine::new(&store, "a"), Machine::new(&store, "b"))
}

fn node_events(store: &TestStore) -> Vec<NodeStatus> {
    let status = |body| match body {
        EventBody::NodeChanged { status, .. } => Some(status),
        _ => None,
    };
    store.events_after(Cursor(0)).into_iter().filter_map(|event| status(event.body)).collect()
}

/// Its children run there too, and a caller's environment stays on the node that was asked.
pub fn a_session_runs_on_its_node_whoever_is_asked(fixture: &dyn Fixture) {
    let (_, a, b) = pair(fixture);

    a.run("here");
    let there = a.running(a.submit(Some("b"), "there", "there").unwrap());
    let request = collaboration(CollaborationKind::Delegate, &there.session, "child");
    let child = block_on(a.host.collaborate(request, &Caller::default())).unwrap();
    a.running(child.target_turn_key().unwrap());

    assert_eq!([a.prompts(), b.prompts()], [&["here"][..], &["there", "child"]]);
    assert!(b.agents.launches().iter().all(|launch| launch.environment.is_none()));
    assert_eq!(refusal(a.submit(Some("c"), "nowhere", "text")), ErrorCode::NotFound);
}

/// The node that has the agent makes every call.
pub fn any_node_answers_cancels_and_removes(fixture: &dyn Fixture) {
    let (store, a, b) = pair(fixture);
    let turn = b.run("s");
    b.agents.report(&turn.session, asked(&turn, approval("edit", ToolKind::Edit)));
    eventually(|| store.interactions(&turn).len() == 1);

    block_on(a.host.answer(&store.interaction(&turn, "edit").id, allow())).unwrap();
    eventually(|| b.agents.answers().len() == 1);
    let canceled = block_on(a.host.cancel_and_wait(&turn, false)).unwrap();
    assert_eq!(canceled.status, CancelStatus::Settled(Outcome::Canceled));
    assert!(b.agents.is_running(&turn.session));
    block_on(a.host.remove(&turn.session)).unwrap();

    assert!(!b.agents.is_running(&turn.session));
    assert_eq!((a.agents.launches().len(), a.agents.answers().len()), (0, 0));
}

/// It takes back no lease of another node, and ends none of its turns or agents.
pub fn start_and_stop_touch_only_a_nodes_own_work(fixture: &dyn Fixture) {
    let (store, mut a, b) = pair(fixture);
    let (own, other) = (a.run("own"), b.run("other"));
    b.crash();
    let leased = store.cancel(&other);
    store.claim(&leased, "b", 1000);

    a.crash();
    a.restart();
    block_on(a.host.stop_all()).unwrap();

    assert_eq!(store.ending(&own), Some((Outcome::Canceled, None)));
    assert_eq!(store.ending(&other), None);
    assert_eq!(store.reread(&leased).status(), OperationStatus::Leased);
    assert!(store.session(&other.session).runtime.is_some());
}

/// Nothing is guessed meanwhile, and commands wait for it.
pub fn a_silent_node_is_unreachable_until_it_catches_up(fixture: &dyn Fixture) {
    let (store, a, mut b) = pair(fixture);
    let turn = b.run("s");
    let view = || store.read(&turn, |read, turn| read.turn_view(turn));
    b.crash();
    b.agents.report(&turn.session, said(&turn, "answer", "done meanwhile"));
    b.agents.report(&turn.session, ended(&turn, Outcome::Completed));

    a.await_status(&b, NodeStatus::Unreachable);
    let next = a.submit(None, "s", "next").unwrap();
    assert_eq!((view().unreachable, view().outcome), (true, None));

    b.clock.set(a.clock.now());
    b.restart();
    eventually(|| b.prompts() == ["s", "next"]);
    assert_eq!(
        (view().text.as_str(), view().outcome),
        ("done meanwhile", Some(Outcome::Completed))
    );
    assert!(!store.read(&next, |read, turn| read.turn_view(turn)).unreachable);
    assert_eq!(node_events(&store), [NodeStatus::Unreachable, NodeStatus::Up]);
}

/// An unconfirmed cancel is not recorded as done, and no queued prompt starts.
pub fn a_lost_node_ends_its_turns_as_unknown(fixture: &dyn Fixture) {
    let (store, a, mut b) = pair(fixture);
    let (running, canceled) = (b.run("running"), b.run("canceled"));
    assert_eq!(refusal(block_on(a.host.lose_node(&id("b")))), ErrorCode::SubjectState);
    b.crash();
    let unsent = a.submit(Some("b"), "unsent", "first").unwrap();
    a.submit(None, "unsent", "second").unwrap();
    let cancel = block_on(a.host.cancel(&canceled, false)).unwrap().operation.unwrap();
    a.await_status(&b, NodeStatus::Unreachable);

    block_on(a.host.lose_node(&id("b"))).unwrap();

    let unknown = Some((Outcome::Failed, Some(FailureCode::ExecutionStatusUnknown)));
    assert_eq!([store.ending(&running), store.ending(&canceled)], [unknown; 2]);
    assert_eq!(store.ending(&unsent), Some((Outcome::Failed, Some(FailureCode::AgentLost))));
    assert_eq!(store.reread(&cancel).status(), OperationStatus::Failed);
    assert!(store.read(&unsent.session, |read, key| read.queue_view(key))[0].paused);
    assert_eq!(refusal(a.submit(None, "running", "more")), ErrorCode::SubjectState);
    assert_eq!(refusal(a.submit(Some("b"), "new", "text")), ErrorCode::SubjectState);

    let request = collaboration(CollaborationKind::Handoff, &running.session, "carry on");
    block_on(a.host.collaborate(request, &Caller::default())).unwrap();
    eventually(|| a.prompts() == ["carry on"]);

    b.clock.set(a.clock.now());
    b.restart();
    eventually(|| store.read(&id("b"), |read, id| read.node(id)).abandoned.is_empty());
    assert!(!b.agents.is_running(&running.session) && !b.agents.is_running(&canceled.session));
    a.running(a.submit(None, "running", "more").unwrap());
}

/// It writes nothing more, ends its agents and stops.
pub fn a_lost_node_that_was_only_frozen_is_fenced(fixture: &dyn Fixture) {
    let (store, a, b) = pair(fixture);
    let turn = b.run("s");
    a.await_status(&b, NodeStatus::Unreachable);
    block_on(a.host.lose_node(&id("b"))).unwrap();

    store.without_events(|| {
        b.agents.report(&turn.session, said(&turn, "answer", "from beyond"));
        assert_eq!(refusal(b.submit(Some("a"), "new", "text")), ErrorCode::StoreLocked);
        b.advance_until(|| !b.agents.is_running(&turn.session));
        assert_eq!(block_on(b.host.fenced()).code, ErrorCode::StoreLocked);
    });
}

/// Starting a node again fences its earlier process. Another machine with the same name is
/// refused, and so is a host that is not a node.
pub fn a_node_has_one_life_and_one_home(fixture: &dyn Fixture) {
    let (store, a, _b) = pair(fixture);
    let elsewhere = boot(&store, &a.agents, &a.clock, "a", "another home");
    let no_node = block_on(Host::builder(store.store().clone(), a.agents.clone()).start());
    assert_eq!([elsewhere, no_node].map(refusal), [ErrorCode::Conflict, ErrorCode::StoreLocked]);
    a.submit(Some("b"), "before", "text").unwrap();

    let _restarted = boot(&store, &a.agents, &a.clock, "a", "a").unwrap();

    assert_eq!(refusal(a.submit(Some("b"), "after", "text")), ErrorCode::StoreLocked);
}
