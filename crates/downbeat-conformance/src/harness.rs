//! A real host on a fixture's store, with scripted agents and a clock that the test moves.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use downbeat_domain::{
    Agent, Collaboration, CollaborationKind, CollaborationRequest, NewSession, Reader, Report,
    Result, SessionKey, Submission, TurnKey,
};
use downbeat_host::{Caller, CancelReport, Destination, Host, HostBuilder, Submit};
use downbeat_ports::{Clock, Environment, Publisher, Store};

use crate::crashable_store::CrashableStore;
use crate::terms::{collaboration, ms, prompt, session};
use crate::{Fixture, ManualClock, ScriptedRuntime, TestStore, block_on};

/// Only a test that is about to fail waits this long.
const TIMEOUT: Duration = Duration::from_secs(120);

type Observers = Vec<Box<dyn Fn(Reader<'_>) + Send>>;

/// Waits until background work has made `is_met` true.
#[track_caller]
pub fn eventually(mut is_met: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_met() {
        assert!(start.elapsed() < TIMEOUT, "the condition was never met");
        thread::sleep(Duration::from_millis(1));
    }
}

/// A store, agents that outlive their hosts, and at most one host. It starts at the time 0.
pub struct Harness<'a> {
    fixture: &'a dyn Fixture,
    clock: Arc<ManualClock>,
    agents: Arc<ScriptedRuntime>,
    publisher: Option<Arc<dyn Publisher>>,
    observers: Arc<Mutex<Observers>>,
    store: Option<Arc<dyn Store>>,
    host: Option<(Host, Arc<CrashableStore>)>,
}

/// The values that a query has had at the host's commits, without repeats.
pub struct Trace<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Trace<T> {
    /// The values so far, oldest first.
    pub fn values(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl<'a> Harness<'a> {
    /// A harness with no host yet.
    pub fn empty(fixture: &'a dyn Fixture) -> Self {
        let clock = Arc::new(ManualClock::new(ms(0)));
        let agents = Arc::new(ScriptedRuntime::new(clock.clone()));
        let store = Some(block_on(fixture.open()).unwrap());
        Self {
            fixture,
            clock,
            agents,
            publisher: None,
            observers: Arc::default(),
            store,
            host: None,
        }
    }

    /// A harness whose host has no worker, so that operations move only by [`Harness::step`].
    pub fn new(fixture: &'a dyn Fixture) -> Self {
        let mut harness = Self::empty(fixture);
        harness.open();
        harness
    }

    /// Has each later host send its outbox to `publisher`.
    pub fn publish_to(&mut self, publisher: Arc<dyn Publisher>) {
        self.publisher = Some(publisher);
    }

    /// Brings up a host with no worker.
    pub fn open(&mut self) {
        self.boot(HostBuilder::open);
    }

    /// Brings up a host with its worker.
    pub fn start(&mut self) {
        self.boot(HostBuilder::start);
    }

    /// Brings up the host that `finish` makes.
    pub fn boot<F: Future<Output = Result<Host>>>(
        &mut self,
        finish: impl FnOnce(HostBuilder) -> F,
    ) {
        assert!(self.host.is_none(), "a store has one host at a time");
        let observers = self.observers.clone();
        let observer = move |read: Reader<'_>| {
            observers.lock().unwrap().iter().for_each(|observer| observer(read));
        };
        let link = Arc::new(CrashableStore::new(self.store().store().clone(), Arc::new(observer)));
        let mut builder =
            Host::builder(link.clone(), self.agents.clone()).clock(self.clock.clone());
        if let Some(publisher) = &self.publisher {
            builder = builder.publisher(publisher.clone());
        }
        self.host = Some((block_on(finish(builder)).unwrap(), link));
    }

    /// Drops the host in the middle of whatever it is doing, and reopens the store.
    pub fn crash(&mut self) {
        self.drop_host();
        self.store = None;
        self.store = Some(block_on(self.fixture.open()).unwrap());
    }

    /// Runs `work`, and crashes when the host asks for more than `writes` transactions.
    ///
    /// Returns `false` if the work ended first. The host is gone either way.
    pub fn crash_during(&mut self, writes: usize, work: impl AsyncFnOnce(&Host)) -> bool {
        let (host, link) = self.host.as_ref().expect("a host is up");
        link.cut_after(writes);
        let was_cut = block_on(async {
            tokio::select! {
                () = work(host) => false,
                () = link.wait_until_cut() => true,
            }
        });
        self.crash();
        was_cut
    }

    /// The host that is up.
    #[track_caller]
    pub fn host(&self) -> &Host {
        &self.host.as_ref().expect("a host is up").0
    }

    /// The agents.
    pub fn agents(&self) -> &Arc<ScriptedRuntime> {
        &self.agents
    }

    /// The store, at the present time. Do not keep it across a crash.
    pub fn store(&self) -> TestStore {
        TestStore::new(self.store.clone().expect("the store is open")).at(self.clock.now().millis())
    }

    /// Sets the clock to `millis`.
    pub fn at(&self, millis: i64) -> &Self {
        self.clock.set(ms(millis));
        self
    }

    /// Records what `query` gives at the end of each of the host's transactions from now on.
    pub fn trace<T: PartialEq + Send + 'static>(
        &self,
        query: impl Fn(Reader<'_>) -> Result<T> + Send + 'static,
    ) -> Trace<T> {
        let values = Arc::new(Mutex::new(Vec::new()));
        let trace = Trace(values.clone());
        self.observers.lock().unwrap().push(Box::new(move |read| {
            let mut values = values.lock().unwrap();
            values.push(query(read).unwrap());
            values.dedup();
        }));
        trace
    }

    /// Attempts each claimable operation once.
    #[track_caller]
    pub fn step(&self) {
        block_on(self.host().step()).unwrap();
    }

    /// Submits a prompt to the session `key`, which is made if need be.
    pub fn submit(&self, key: &SessionKey, submission: Submission) -> Result<TurnKey> {
        let new = NewSession::new(key.clone(), Agent::named("claude-code"), "/project");
        let mut submit = Submit::new(Destination::New(new), submission);
        submit.caller = Self::caller();
        block_on(self.host().submit(submit))
    }

    /// Sends `text` to the session `name`, and steps so that its agent has it.
    #[track_caller]
    pub fn run(&self, name: &str, text: &str) -> TurnKey {
        let turn = self.submit(&session(name), prompt(text)).unwrap();
        self.step();
        turn
    }

    /// Starts a collaboration, whose target has yet to be sent its prompt.
    pub fn collaborate(&self, request: CollaborationRequest) -> Result<Collaboration> {
        block_on(self.host().collaborate(request, &Self::caller()))
    }

    /// Has a hosted child of `parent` take up the task `text`.
    pub fn delegate(&self, parent: &TurnKey, text: &str) -> Result<TurnKey> {
        let made =
            self.collaborate(collaboration(CollaborationKind::Delegate, &parent.session, text))?;
        self.step();
        Ok(made.target_turn_key().expect("a delegate has a turn"))
    }

    /// A user's cancel, with its first attempt.
    #[track_caller]
    pub fn cancel(&self, turn: &TurnKey) -> CancelReport {
        block_on(self.host().cancel(turn, false)).unwrap()
    }

    /// Has the agent of `turn` make a report, and waits until the host has acknowledged it.
    #[track_caller]
    pub fn report(&self, turn: &TurnKey, report: Report) {
        self.await_report(&turn.session, self.agents.report(&turn.session, report));
    }

    /// Waits until the host has acknowledged the report `number` of the agent of `session`.
    #[track_caller]
    pub fn await_report(&self, session: &SessionKey, number: u64) {
        eventually(|| self.agents.acknowledged(session) >= number);
    }

    /// The text of each prompt that has reached an agent.
    pub fn prompts(&self) -> Vec<String> {
        self.agents.prompts().into_iter().map(|call| call.content.text).collect()
    }

    fn caller() -> Caller {
        Environment::from_iter([("HOME", "/nowhere")]).into()
    }

    fn drop_host(&mut self) {
        if let Some((host, _)) = self.host.take() {
            block_on(host.shutdown());
        }
    }
}

impl Drop for Harness<'_> {
    fn drop(&mut self) {
        self.drop_host();
    }
}
