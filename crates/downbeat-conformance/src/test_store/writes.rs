//! The transactions that many scenarios need. Each locks only its own tree, as the host does.

use downbeat_domain::{
    Agent, AgentInfo, Answer, Answered, CancelReason, Collaboration, CollaborationRequest,
    Completed, Completion, ConversationStart, Failure, Interaction, Lease, NewSession, Operation,
    Phase, Prepared, Prompt, Report, Result, RuntimeId, SessionKey, Submission, Task, TreeLimits,
    TurnKey,
};

use super::TestStore;
use crate::terms::{entered, id, ms};

impl TestStore {
    /// Makes the root session `key`, of the agent `claude-code` in `/project`.
    #[track_caller]
    pub fn create(&self, key: &SessionKey) {
        let new = NewSession::new(key.clone(), Agent::named("claude-code"), "/project");
        self.transact(key, move |tx| tx.create_session(&new)).unwrap();
    }

    /// Makes the root session of `turn`, with that turn running.
    #[track_caller]
    pub fn create_running(&self, turn: &TurnKey) {
        self.create(&turn.session);
        self.accept(turn, entered(turn, Phase::Running));
    }

    /// Gives a session an agent process that is ready, and said `info` about itself.
    #[track_caller]
    pub fn start_agent(&self, key: &SessionKey, info: AgentInfo) -> RuntimeId {
        let session = key.clone();
        let started = self.transact(key, move |tx| {
            let runtime = tx.register_runtime(&session, &ConversationStart::Fresh)?.id;
            tx.runtime_ready(&runtime, &info).map(|_| runtime)
        });
        started.unwrap()
    }

    /// Applies a report from the agent of `turn`. Returns whether it was accepted.
    pub fn report(&self, turn: &TurnKey, report: Report) -> Result<bool> {
        let session = turn.session.clone();
        self.transact(&turn.session, move |tx| tx.apply_report(&session, &report))
    }

    /// Applies a report from the agent of `turn` that must be accepted.
    #[track_caller]
    pub fn accept(&self, turn: &TurnKey, report: Report) {
        assert_eq!(self.report(turn, report.clone()), Ok(true), "{report:?}");
    }

    /// Submits a prompt.
    pub fn submit(&self, key: &SessionKey, submission: Submission) -> Result<Prompt> {
        let session = key.clone();
        self.transact(key, move |tx| tx.submit(&session, &submission))
    }

    /// Starts a collaboration, within the default limits.
    pub fn collaborate(&self, request: CollaborationRequest) -> Result<Collaboration> {
        self.transact(&request.source.clone(), move |tx| {
            tx.collaborate(&request, TreeLimits::default())
        })
    }

    /// Stores a user's cancel of an open turn, or joins the one that targets it.
    #[track_caller]
    pub fn cancel(&self, key: &TurnKey) -> Operation {
        let turn = key.clone();
        let reason = CancelReason::UserRequested;
        self.transact(&key.session, move |tx| tx.cancel(&turn, reason, false)).unwrap().unwrap()
    }

    /// The plain prepare of the operation `name`.
    pub fn prepare(&self, key: &TurnKey, name: &str, task: impl Into<Task>) -> Result<Prepared> {
        let (turn, name) = (key.clone(), id(name));
        let task: Task = task.into();
        self.transact(&key.session, move |tx| tx.prepare(&turn, Some(&name), task.clone()))
    }

    /// The claiming prepare of an answer, as the operation `name` or else with a derived id.
    pub fn answer(
        &self,
        turn: &TurnKey,
        request: &str,
        answer: Answer,
        name: Option<&str>,
    ) -> Result<Answered> {
        let (interaction, name) = (Interaction::id_for(turn, &id(request)), name.map(id));
        self.transact(&turn.session, move |tx| tx.answer(&interaction, &answer, name.as_ref()))
    }

    /// Has `owner` try to claim an operation until the time `until`.
    pub fn try_claim(&self, of: &Operation, owner: &str, until: i64) -> Result<Option<Operation>> {
        let (workspace, name, owner) = (of.session().workspace.clone(), of.id.clone(), id(owner));
        self.transact(of.session(), move |tx| tx.claim(&workspace, &name, &owner, ms(until)))
    }

    /// Has `owner` claim an operation that must be claimable.
    #[track_caller]
    pub fn claim(&self, operation: &Operation, owner: &str, until: i64) -> Lease {
        self.try_claim(operation, owner, until).unwrap().expect("claimed").lease().unwrap()
    }

    /// Moves a lease's expiry.
    pub fn renew(&self, lease: &Lease, until: i64) -> Result<()> {
        let held = lease.clone();
        self.transact(&lease.session, move |tx| tx.renew(&held, ms(until)))
    }

    /// Stores progress. Returns whether it is new.
    pub fn checkpoint(&self, lease: &Lease, task: Task) -> Result<bool> {
        let held = lease.clone();
        self.transact(&lease.session, move |tx| tx.checkpoint(&held, &task))
    }

    /// Gives an operation back, to be tried again from `due`.
    pub fn release(&self, lease: &Lease, error: Failure, due: i64) -> Result<Operation> {
        let held = lease.clone();
        self.transact(&lease.session, move |tx| tx.release(&held, &error, ms(due)))
    }

    /// Completes an operation.
    pub fn complete(
        &self,
        lease: &Lease,
        completion: impl Completion + 'static,
    ) -> Result<Completed> {
        let held = lease.clone();
        self.transact(&lease.session, move |tx| tx.complete(&held, &completion))
    }

    /// Gives an operation up.
    pub fn fail(&self, lease: &Lease, error: Failure) -> Result<Operation> {
        let held = lease.clone();
        self.transact(&lease.session, move |tx| tx.fail(&held, &error))
    }
}
