//! Runs one history.

mod branch;
mod fault_phase;
mod serve;
mod settle_phase;
mod upkeep_phase;
mod worktrees;

use std::collections::BTreeMap;
use std::fmt::Display;

use downbeat_domain::{Event, EventBody, GoalStatus, Timestamp};
use downbeat_host::Config;
use downbeat_memory::MemoryStore;

use self::branch::Branch;
use self::worktrees::Folder;
use crate::Tally;
use crate::agents::Agents;
use crate::audit::{Audit, Checked};
use crate::clients::Command;
use crate::fault_rates::{self, FaultRates};
use crate::folder::Files;
use crate::ports::{LandCall, PendingCall, PortCall};
use crate::process::{HostEvent, Process};
use crate::random::Random;

/// Far enough from the epoch for the clock to go back.
const START: i64 = 1_000_000;

pub struct World<'a> {
    random: Random,
    rates: FaultRates,
    config: Config,
    now: Timestamp,
    /// The latest time that the clock has shown.
    latest: Timestamp,
    store: MemoryStore,
    agents: Agents,
    branch: Branch,
    /// By their path.
    worktrees: BTreeMap<String, Folder>,
    /// By their folder.
    files: BTreeMap<String, Files>,
    /// None while the host is down.
    process: Option<Process>,
    /// The host's calls that have yet to be served, and its timers.
    pending_calls: Vec<PendingCall>,
    /// Commands that wait for their reply.
    in_flight: Vec<Command>,
    /// Commands whose client never learned what came of them.
    to_retry: Vec<Command>,
    /// How many keepers there were when this run of the host began.
    older_keepers: usize,
    audit: Audit,
    tally: &'a mut Tally,
    tracer: Option<&'a mut dyn FnMut(String)>,
}

impl<'a> World<'a> {
    pub fn new(
        mut random: Random,
        tally: &'a mut Tally,
        tracer: Option<&'a mut dyn FnMut(String)>,
    ) -> Self {
        Self {
            rates: FaultRates::new(&mut random),
            config: fault_rates::config(&mut random),
            random,
            now: Timestamp::from_millis(START),
            latest: Timestamp::from_millis(START),
            store: MemoryStore::new(),
            agents: Agents::default(),
            branch: Branch::default(),
            worktrees: BTreeMap::new(),
            files: BTreeMap::new(),
            process: None,
            pending_calls: Vec::new(),
            in_flight: Vec::new(),
            to_retry: Vec::new(),
            older_keepers: 0,
            audit: Audit::default(),
            tally,
            tracer,
        }
    }

    pub fn play(mut self) -> Checked {
        let (rates, timing) = (self.rates, self.config.timing);
        self.trace(format_args!("{rates:?} {timing:?}"));
        self.run_fault_phase()?;
        self.rates = FaultRates::default();
        self.run_settle_phase()?;
        self.check_worktrees()?;
        self.check_branch()?;
        self.audit.check_final_state(&self.agents, rates != FaultRates::default())?;
        self.run_upkeep_phase()
    }

    fn is_up(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.host.is_some())
    }

    fn boot(&mut self) {
        self.trace("the host starts");
        self.older_keepers = self.agents.keepers.len();
        self.process = Some(Process::start(self.config.clone(), self.now, self.audit.log.head()));
    }

    /// Kills the host. Each of its pending calls either takes effect now or is dropped.
    fn crash(&mut self) -> Checked {
        // Git stops when its attempt is dropped, and a later attempt waits until it has.
        self.pending_calls.retain(|queued| {
            !(matches!(queued.request, PortCall::Worktree(_) | PortCall::Land(_))
                && queued.caller.is_closed())
        });
        self.process = None;
        self.to_retry.append(&mut self.in_flight);
        for PendingCall { request, .. } in std::mem::take(&mut self.pending_calls) {
            match request {
                _ if self.random.chance(500) => {}
                PortCall::Write(job) => drop(self.commit(&job, u32::MAX)?),
                PortCall::Worktree(call) => self.begin_worktree_call(&call)?,
                PortCall::Land(LandCall::Move(candidate)) => drop(self.move_branch(&candidate)?),
                PortCall::Runtime(id, call) if self.agents.can_serve(&id, &call) => {
                    drop(self.reach_agent(&id, &call)?);
                }
                PortCall::Apply(folder, span) => {
                    self.note("fault: crash halfway through an undo");
                    self.audit.changing_files(&span)?;
                    self.files.entry(folder).or_default().apply(&span, 1);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn send(&mut self, command: Command) {
        self.trace(format_args!("a client sends {command:?}"));
        self.audit.sending(&command);
        self.in_flight.push(command.clone());
        self.process.as_ref().expect("the host is up").send(command);
    }

    fn set_time(&mut self, now: Timestamp) {
        (self.now, self.latest) = (now, self.latest.max(now));
        self.process.iter().for_each(|process| process.ports.set_time(now));
    }

    /// Lets the host run as far as it can, and queues the calls that it made.
    fn run_host(&mut self) -> Checked {
        while let Some(process) = &self.process {
            let events = process.run();
            for queued in process.ports.take_pending_calls() {
                self.accept(queued)?;
            }
            if events.is_empty() {
                break;
            }
            events.into_iter().try_for_each(|event| self.handle(event))?;
        }
        Ok(())
    }

    fn handle(&mut self, event: HostEvent) -> Checked {
        match event {
            HostEvent::Started(Ok(host)) => {
                self.trace("the host is up");
                let process = self.process.as_mut().expect("it has started");
                process.host = Some(host);
                process.run_schedules();
                for (reader, (scope, after)) in self.audit.log.readers.iter().enumerate() {
                    process.follow(reader, scope.clone(), *after);
                }
            }
            HostEvent::Started(Err(_)) => {
                self.note("fault: start-up fails");
                self.crash()?;
            }
            HostEvent::Replied(command, reply) => {
                self.trace(format_args!("{command:?} is told {reply:?}"));
                self.audit.replied(&command, &reply)?;
                let sent = self.in_flight.iter().position(|it| *it == *command);
                let command = self.in_flight.remove(sent.expect("it was sent"));
                match reply {
                    Ok(_) => self.count(format_args!("command: {}", command.name())),
                    Err(error) if error.is_refusal() => {
                        self.count(format_args!("refusal: {}", error.code))
                    }
                    Err(_) => self.to_retry.push(command),
                }
            }
            HostEvent::Read(reader, events) => self.audit.log.read(reader, &events)?,
        }
        Ok(())
    }

    fn count_endings(&mut self, events: &[Event]) {
        for event in events {
            let (session, turn) = (&event.session, &event.turn);
            self.trace(format_args!("  {}/{session} {turn:?} {:?}", event.workspace, event.body));
            match &event.body {
                EventBody::TurnSettled(result) => match &result.error {
                    Some(error) => {
                        self.count(format_args!("turn: {}, {}", result.outcome, error.code))
                    }
                    None => self.count(format_args!("turn: {}", result.outcome)),
                },
                EventBody::DeliveryCompleted { result, .. }
                | EventBody::InteractionCompleted { result, .. }
                | EventBody::TurnCanceled { result, .. }
                | EventBody::PlanDecisionCompleted { result, .. } => {
                    self.count(format_args!("operation: {result}"));
                }
                EventBody::OperationCompleted { kind, result, .. } => {
                    self.count(format_args!("operation: {kind}, {result}"));
                }
                EventBody::InteractionClosed { interaction, .. }
                    if interaction.answer.as_ref().is_some_and(|it| it.withheld.is_some()) =>
                {
                    self.count("form: a secret is withheld");
                }
                EventBody::OperationFailed { error, .. } => {
                    self.count(format_args!("operation: failed, {}", error.code));
                }
                EventBody::TurnStarted
                    if event.turn.as_ref().is_some_and(|id| id.as_str().starts_with("own:")) =>
                {
                    let is_nested = event.root != event.session;
                    self.count(if is_nested {
                        "agent's own turn: in a child"
                    } else {
                        "agent's own turn"
                    });
                }
                EventBody::GoalChanged { goal, .. } if goal.status != GoalStatus::Active => {
                    let reason = goal.reason.as_ref().map(|it| format!(", {it}"));
                    self.count(format_args!("goal: {}{}", goal.status, reason.unwrap_or_default()));
                }
                EventBody::Prompt(chunk) if chunk.text.starts_with("slot:") => {
                    self.count("turn: of a schedule")
                }
                EventBody::GoalChanged { goal, .. }
                    if goal.limit.as_ref().is_some_and(|it| it.waits_until.is_some()) =>
                {
                    self.count("limit: waited for");
                }
                EventBody::SessionAgentChanged { .. } => self.count("limit: handed off"),
                EventBody::RaceWon { .. } => self.count("race: won"),
                EventBody::ReportRejected { .. } => self.count("report: rejected"),
                _ => {}
            }
        }
    }

    fn count(&mut self, what: impl Display) {
        *self.tally.entry(what.to_string()).or_default() += 1;
    }

    fn trace(&mut self, line: impl Display) {
        if let Some(tracer) = &mut self.tracer {
            tracer(format!("{:>9} {line}", self.now.millis() - START));
        }
    }

    fn note(&mut self, what: &str) {
        self.trace(what);
        self.count(what);
    }
}
