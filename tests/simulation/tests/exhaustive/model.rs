//! A running root, one child that may yet appear, their agents, and a worker.
//!
//! Each step is one real transaction, or one thing that an agent does. Only the order in which a
//! worker takes its steps is written out here.

use downbeat_domain::{
    Agent, AgentInfo, AgentTargets, Asker, Cancel, CancelReason, CancelVerdict, CollaborationKind,
    CollaborationRequest, ConversationStart, DeliveryOutcome, FailureCode, Lease, NativeChild,
    NewSession, NumberedReport, Operation, OperationKind, Outcome, Page, Phase, PromptContent,
    Reader, Report, Result, RuntimeId, Scope, SessionKey, Stopped, Task, Timestamp, TreeLimits,
    Turn, TurnKey, TurnRef, Tx, WorkspaceId,
};
use downbeat_memory::MemoryStore;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Child {
    Native,
    Hosted,
}

#[derive(Debug, Clone, Copy)]
pub enum Step {
    Cancel,
    MakeChild,
    Crash,
    /// The agent of this job ends it.
    End(usize, Outcome),
    /// The host commits the next report of this agent.
    Commit(usize),
    Dispatch,
    PromptArrives,
    ClaimCancel,
    Ask,
    /// The agent is asked, and its reply is lost.
    AskAndLoseReply,
    Kill,
    ApplyVerdict,
    Conclude,
}

/// A turn as its agent knows it.
#[derive(Debug, Clone)]
struct Job {
    turn: TurnRef,
    agent: usize,
    is_asked_to_stop: bool,
    end: Option<Outcome>,
}

#[derive(Debug, Clone)]
struct Keeper {
    id: RuntimeId,
    is_alive: bool,
    /// The reports that have yet to be committed.
    spool: Vec<Report>,
}

/// What a worker holds in memory about the cancel.
#[derive(Debug, Clone)]
struct Attempt {
    cancel: Cancel,
    to_call: Vec<AgentTargets>,
    /// A reply, and how many reports must be committed before it is judged.
    reply: Option<(AgentTargets, CancelVerdict, usize)>,
}

#[derive(Debug, Clone, Default)]
struct Outside {
    keepers: Vec<Keeper>,
    jobs: Vec<Job>,
    /// Turns whose prompt their keeper will refuse.
    canceled_early: Vec<TurnRef>,
    is_prompt_under_way: bool,
    attempt: Option<Attempt>,
    was_canceled: bool,
    was_child_made: bool,
    has_crashed: bool,
}

#[derive(Clone)]
pub struct State {
    child: Child,
    store: MemoryStore,
    outside: Outside,
}

fn root() -> TurnKey {
    let session = SessionKey::new(&WorkspaceId::default(), &"root".parse().unwrap());
    session.turn(&"turn".parse().unwrap())
}

impl State {
    pub fn new(child: Child) -> Self {
        let mut state = Self { child, store: MemoryStore::new(), outside: Outside::default() };
        let running = Report::Phase { turn: root().to_ref(), phase: Phase::Running };
        state
            .must(|tx| tx.create_session(&NewSession::new(root().session, Agent::named("a"), "/")));
        state.must(|tx| tx.apply_report(&root().session, &running));
        state.start_agent(&root().session);
        state.begin(root().to_ref(), 0);
        state
    }

    /// Equal for states that differ only in their log and their counters.
    pub fn identity(&self) -> String {
        let turns: Vec<_> = self.turns().into_iter().map(|it| (it.state, it.cancels)).collect();
        let operations: Vec<_> = self.open().into_iter().map(|it| (it.status(), it.task)).collect();
        let runtimes = self.read(|read| read.rows().runtimes());
        let runtimes: Vec<_> = runtimes.iter().map(|runtime| runtime.state).collect();
        format!("{turns:?}{operations:?}{runtimes:?}{:?}", self.outside)
    }

    /// The outcomes of the root and its child, once the record has nothing open.
    pub fn ending(&self) -> Option<String> {
        let outcomes = self.turns().into_iter().map(|turn| Some(turn.outcome()?.to_string()));
        let outcomes: Option<Vec<_>> = outcomes.collect();
        outcomes.filter(|_| self.open().is_empty()).map(|outcomes| outcomes.join(" above "))
    }

    pub fn steps(&self) -> Vec<Step> {
        let outside = &self.outside;
        let can_spawn = self.child == Child::Hosted || outside.jobs[0].end.is_none();
        let is_open = |kind| self.open_of(kind).is_some();
        let attempt = outside.attempt.as_ref();
        let is_calling = attempt.is_some_and(|it| it.reply.is_none() && !it.to_call.is_empty());
        let mut steps = vec![
            (Step::Cancel, !outside.was_canceled),
            (Step::MakeChild, !outside.was_child_made && can_spawn),
            (Step::Crash, !outside.has_crashed),
            (Step::Dispatch, is_open(OperationKind::DeliverPrompt) && !outside.is_prompt_under_way),
            (Step::PromptArrives, outside.is_prompt_under_way),
            (Step::ClaimCancel, is_open(OperationKind::CancelTurn) && attempt.is_none()),
            (Step::Ask, is_calling),
            (Step::AskAndLoseReply, is_calling),
            (Step::Kill, is_calling),
            (Step::ApplyVerdict, attempt.is_some_and(|it| matches!(it.reply, Some((_, _, 0))))),
            (Step::Conclude, attempt.is_some_and(|it| it.reply.is_none() && it.to_call.is_empty())),
        ];
        for (index, job) in outside.jobs.iter().enumerate().filter(|(_, job)| job.end.is_none()) {
            steps.push((Step::End(index, Outcome::Completed), true));
            steps.push((Step::End(index, Outcome::Canceled), job.is_asked_to_stop));
        }
        let keepers = outside.keepers.iter().enumerate();
        steps.extend(keepers.map(|(agent, it)| (Step::Commit(agent), !it.spool.is_empty())));
        steps.into_iter().filter_map(|(step, is_possible)| is_possible.then_some(step)).collect()
    }

    pub fn after(&self, step: Step) -> Self {
        let mut next = self.clone();
        match step {
            Step::Cancel => {
                next.outside.was_canceled = true;
                next.must(|tx| tx.cancel(&root(), CancelReason::UserRequested, false));
            }
            Step::MakeChild => next.make_child(),
            Step::Crash => {
                (next.outside.attempt, next.outside.is_prompt_under_way) = (None, false);
                next.outside.has_crashed = true;
                next.must(|tx| tx.requeue());
            }
            Step::End(job, outcome) => next.end(job, outcome),
            Step::Commit(agent) => next.commit(agent),
            Step::Dispatch => next.dispatch(),
            Step::PromptArrives => next.take_prompt(),
            Step::ClaimCancel => {
                let Task::Cancel(cancel) = next.claim(OperationKind::CancelTurn).task else {
                    unreachable!("it is a cancel")
                };
                let (cancel, to_call) = next.agents_to_stop(cancel);
                next.outside.attempt = Some(Attempt { cancel, to_call, reply: None });
            }
            Step::Ask | Step::AskAndLoseReply | Step::Kill => next.call(step),
            Step::ApplyVerdict => next.apply_verdict(),
            Step::Conclude => next.conclude(),
        }
        next
    }

    /// The invariants, over one step from `before`.
    pub fn check(&self, before: &Self) -> Result<(), String> {
        let (turns, earlier) = (self.turns(), before.turns());
        let fault = |what: &str| Err(format!("{what}: {turns:?}, {:?}", self.outside));
        if earlier.iter().zip(&turns).any(|(was, is)| !was.is_open() && was.state != is.state) {
            return fault("a settled turn changed");
        }
        if !turns[0].is_open() && turns.iter().any(Turn::is_open) {
            return fault("the root settled above an open child");
        }
        if turns.len() > earlier.len() && before.open_of(OperationKind::CancelTurn).is_some() {
            return fault("a child appeared below a cancel");
        }
        for turn in &turns {
            let end =
                self.outside.jobs.iter().find(|job| job.turn == turn.to_ref()).map(|it| it.end);
            // A root that had completed is canceled all the same if it was waiting for its child.
            let may_have_waited = turns.len() > 1 && turn.parent.is_none();
            let is_true = match (turn.outcome(), end) {
                (None, _) => true,
                (Some(_), Some(None)) => false,
                (Some(Outcome::Canceled), Some(Some(Outcome::Completed))) => may_have_waited,
                (Some(Outcome::Canceled), _) => self.outside.was_canceled,
                (Some(outcome), end) => end == Some(Some(outcome)),
            };
            if !is_true {
                return fault("an outcome is false");
            }
        }
        Ok(())
    }

    fn make_child(&mut self) {
        self.outside.was_child_made = true;
        if self.child == Child::Native {
            let child = TurnRef { session: "child".parse().unwrap(), turn: root().id };
            let started = NativeChild::new(root().to_ref(), child.clone(), "spawn");
            self.outside.keepers[0].spool.push(Report::ChildStarted(started));
            return self.begin(child, 0);
        }
        let id = "task".parse().unwrap();
        let mut request =
            CollaborationRequest::new(CollaborationKind::Delegate, root().session, id);
        (request.content, request.asker) = (Some(PromptContent::new("task")), Asker::Agent);
        let made = self.transact(|tx| tx.collaborate(&request, TreeLimits::default()));
        assert!(made.is_ok() || made.is_err_and(|error| error.is_refusal()));
    }

    fn end(&mut self, job: usize, outcome: Outcome) {
        let Job { turn, agent, .. } = self.outside.jobs[job].clone();
        // A sub-agent stops with its parent, and says so first.
        let has_running_child = self.child == Child::Native
            && self.outside.jobs.get(job + 1).is_some_and(|child| child.end.is_none());
        if outcome == Outcome::Canceled && has_running_child {
            self.end(job + 1, outcome);
        }
        self.outside.jobs[job].end = Some(outcome);
        self.outside.keepers[agent].spool.push(Report::Ended { turn, result: outcome.into() });
    }

    fn commit(&mut self, agent: usize) {
        let id = self.outside.keepers[agent].id.clone();
        let number = self.read(|read| read.runtime(&id)).applied + 1;
        let report = self.outside.keepers[agent].spool.remove(0);
        let next = [NumberedReport::new(number, Timestamp::default(), report)];
        if let Err(refusal) = self.transact(|tx| tx.apply_reports(&id, &next)) {
            self.must(|tx| tx.reject_report(&id, &next[0], &refusal.message));
        }
        if let Some(Attempt { reply: Some((asked, _, ahead)), .. }) = &mut self.outside.attempt
            && asked.runtime == id
        {
            *ahead = ahead.saturating_sub(1);
        }
    }

    fn dispatch(&mut self) {
        let delivery = self.claim(OperationKind::DeliverPrompt);
        let (lease, turn) = (delivery.lease().unwrap(), &delivery.subject.turn);
        if !self.read(|read| read.should_send_prompt(turn)) {
            self.must(|tx| tx.complete(&lease, &DeliveryOutcome::Unwanted));
            return;
        }
        if !self.read(|read| read.turn(turn)).dispatched {
            let runtime = self.start_agent(&turn.session);
            self.must(|tx| tx.dispatch(&lease, &runtime)).unwrap();
        }
        self.outside.is_prompt_under_way = true;
    }

    fn take_prompt(&mut self) {
        self.outside.is_prompt_under_way = false;
        let delivery = self.open_of(OperationKind::DeliverPrompt).unwrap();
        let (lease, turn) = (delivery.lease().unwrap(), delivery.subject.turn.to_ref());
        if self.outside.canceled_early.contains(&turn) || !self.outside.keepers[1].is_alive {
            self.must(|tx| tx.fail(&lease, &FailureCode::PromptRefused.because("too late")));
        } else {
            self.begin(turn, 1);
            self.must(|tx| tx.complete(&lease, &DeliveryOutcome::Delivered));
        }
    }

    fn call(&mut self, how: Step) {
        let targets = self.outside.attempt.as_mut().unwrap().to_call.remove(0);
        let agent = self.outside.keepers.iter().position(|it| it.id == targets.runtime).unwrap();
        let lease = self.cancel_lease();
        if matches!(how, Step::Kill) && self.must(|tx| tx.mark_for_kill(&lease, &targets.runtime)) {
            self.kill(agent);
        }
        let verdict = if self.outside.keepers[agent].is_alive {
            self.ask_to_stop(&targets.turns())
        } else {
            CancelVerdict::Confirmed(targets.turns())
        };
        self.outside.attempt.as_mut().unwrap().reply = Some(match how {
            Step::AskAndLoseReply => (targets, CancelVerdict::DeliveryUnconfirmed, 0),
            _ => (targets, verdict, self.outside.keepers[agent].spool.len()),
        });
    }

    fn ask_to_stop(&mut self, turns: &[TurnRef]) -> CancelVerdict {
        let (mut stopped, mut is_running) = (turns.to_vec(), false);
        for turn in turns {
            match self.outside.jobs.iter_mut().find(|job| &job.turn == turn) {
                None => self.outside.canceled_early = vec![turn.clone()],
                Some(job) if job.end.is_none() => (job.is_asked_to_stop, is_running) = (true, true),
                Some(job) if job.end == Some(Outcome::Canceled) => {}
                Some(_) => stopped.retain(|other| other != turn),
            }
        }
        match (is_running, stopped.is_empty()) {
            (true, _) => CancelVerdict::DeliveryUnconfirmed,
            (false, true) => CancelVerdict::TargetAbsent,
            (false, false) => CancelVerdict::Confirmed(stopped),
        }
    }

    fn kill(&mut self, agent: usize) {
        let keeper = &mut self.outside.keepers[agent];
        if std::mem::take(&mut keeper.is_alive) {
            keeper.spool.push(Report::Exited { cause: FailureCode::AgentExited.because("killed") });
        }
        for job in self.outside.jobs.iter_mut().filter(|job| job.agent == agent) {
            job.end.get_or_insert(Outcome::Canceled);
        }
    }

    fn apply_verdict(&mut self) {
        let attempt = self.outside.attempt.as_mut().unwrap();
        let (targets, verdict, _) = attempt.reply.take().unwrap();
        attempt.cancel.apply_verdict(&targets, &verdict);
        let (task, lease) = (Task::Cancel(attempt.cancel.clone()), self.cancel_lease());
        self.must(|tx| tx.checkpoint(&lease, &task));
    }

    fn conclude(&mut self) {
        let (attempt, lease) = (self.outside.attempt.take().unwrap(), self.cancel_lease());
        let (cancel, still_running) = self.agents_to_stop(attempt.cancel);
        if still_running.is_empty() {
            self.must(|tx| tx.complete(&lease, &Stopped(cancel.outcomes)));
        } else {
            let not_yet = FailureCode::RuntimeUnavailable.because("not yet");
            self.must(|tx| tx.release(&lease, &not_yet, tx.now()));
        }
    }

    fn begin(&mut self, turn: TurnRef, agent: usize) {
        self.outside.jobs.push(Job { turn, agent, is_asked_to_stop: false, end: None });
    }

    fn start_agent(&mut self, session: &SessionKey) -> RuntimeId {
        let id = self.must(|tx| tx.register_runtime(session, &ConversationStart::Fresh)).id;
        self.must(|tx| tx.runtime_ready(&id, &AgentInfo::default()));
        self.outside.keepers.push(Keeper { id: id.clone(), is_alive: true, spool: Vec::new() });
        id
    }

    fn claim(&self, kind: OperationKind) -> Operation {
        let (open, worker) = (self.open_of(kind).unwrap(), "worker".parse().unwrap());
        self.must(|tx| tx.claim_in_order(&open, &worker, Timestamp::from_millis(1))).unwrap()
    }

    fn cancel_lease(&self) -> Lease {
        self.open_of(OperationKind::CancelTurn).unwrap().lease().unwrap()
    }

    fn agents_to_stop(&self, mut cancel: Cancel) -> (Cancel, Vec<AgentTargets>) {
        let agents = self.read(|read| read.agents_to_stop(&WorkspaceId::default(), &mut cancel));
        (cancel, agents)
    }

    /// The root's turn, and then its child's.
    fn turns(&self) -> Vec<Turn> {
        self.read(|read| {
            let sessions = read.subtree(&root().session)?.into_iter();
            sessions
                .map(|it| Ok(read.rows().turns(&it.key(), &Page::oldest(1))?.remove(0)))
                .collect()
        })
    }

    fn open(&self) -> Vec<Operation> {
        self.read(|read| read.rows().open_operations(&Scope::Store))
    }

    fn open_of(&self, kind: OperationKind) -> Option<Operation> {
        self.open().into_iter().find(|operation| operation.subject.kind == kind)
    }

    fn read<T>(&self, query: impl FnOnce(Reader<'_>) -> Result<T>) -> T {
        self.store.read_now(|rows| query(Reader::new(rows))).unwrap()
    }

    fn transact<T>(&self, rules: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
        self.store.write_now(|rows| rules(&mut Tx::new(rows, Timestamp::default())))
    }

    fn must<T>(&self, rules: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> T {
        self.transact(rules).unwrap()
    }
}
