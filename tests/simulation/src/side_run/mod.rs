//! A second host, on a copy of the store and of the agents as they are at one moment.
//!
//! A restore and a full disk change what the invariants allow, so each is tried aside, with no other
//! fault. In both, no agent may be given any work.

mod full_disk;
mod restore;

use std::collections::VecDeque;
use std::time::Duration;

use downbeat_domain::{Error, ErrorCode, Result, Rows, Scope, SnapshotId, Timestamp};
use downbeat_host::{Config, HostBuilder};
use downbeat_memory::MemoryStore;
use downbeat_ports::{Output, Store, WriteJob};

use crate::agents::Agents;
use crate::audit::{Checked, Invariant, Record, Violation, require};
use crate::clients::{Command, Reply};
use crate::ports::{Call, PendingCall, PortCall};
use crate::process::{HostEvent, Process};
use crate::random::Random;

/// Far more than a host needs to start, or to answer one command.
const MAX_STEPS: u32 = 20_000;
/// Longer than any hold, timeout or slot of a history.
const MAX_TIME: Duration = Duration::from_secs(3600);

/// One moment of a history.
pub struct Moment<'a> {
    pub store: &'a MemoryStore,
    pub agents: &'a Agents,
    pub record: &'a Record,
    pub config: &'a Config,
    pub now: Timestamp,
}

/// The notable things that a side run has met.
pub type Seen = Vec<&'static str>;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mishap {
    Restore,
    FullDisk,
}

struct SideRun {
    mishap: Mishap,
    store: MemoryStore,
    agents: Agents,
    process: Process,
    now: Timestamp,
    /// Served in order.
    pending_calls: VecDeque<PendingCall>,
    /// Its own, so that the history goes on as it would have.
    random: Random,
}

impl SideRun {
    /// Returns once the host is up.
    fn start(
        moment: &Moment<'_>,
        mishap: Mishap,
        agents: Agents,
        adjust: fn(HostBuilder) -> HostBuilder,
    ) -> Checked<Self> {
        let (store, now) = (moment.store.clone(), moment.now);
        let process =
            Process::start_with(moment.config.clone(), now, store.signals().head(), adjust);
        let (pending_calls, random) = (VecDeque::new(), Random::new(0));
        let mut run = Self { mishap, store, agents, process, now, pending_calls, random };
        let Some(HostEvent::Started(Ok(host))) = run.next_event()? else {
            return Err(run.stuck("the host does not start"));
        };
        run.process.host = Some(host);
        run.process.run_schedules();
        Ok(run)
    }

    /// Sends `command`, and returns what it is told.
    fn ask(&mut self, command: &Command) -> Checked<Result<Reply>> {
        self.process.send(command.clone());
        let Some(HostEvent::Replied(_, reply)) = self.next_event()? else {
            return Err(self.stuck(&format!("{command:?} gets no reply")));
        };
        Ok(reply)
    }

    /// Serves the host until it has something to report, or [`MAX_TIME`] has passed.
    fn next_event(&mut self) -> Checked<Option<HostEvent>> {
        let deadline = self.now + MAX_TIME;
        for _ in 0..MAX_STEPS {
            if let Some(event) = self.process.run().pop() {
                return Ok(Some(event));
            }
            self.pending_calls.extend(self.process.ports.take_pending_calls());
            self.pending_calls.retain(|call| !call.caller.is_closed());
            let ready = self.pending_calls.iter().position(|call| match &call.request {
                PortCall::Sleep(until) => *until <= self.now,
                PortCall::Runtime(id, call) => self.agents.can_serve(id, call),
                _ => true,
            });
            if let Some(call) = ready.and_then(|index| self.pending_calls.remove(index)) {
                self.serve(call)?;
                continue;
            }
            let timers = self.pending_calls.iter().filter_map(|call| match call.request {
                PortCall::Sleep(until) => Some(until),
                _ => None,
            });
            let Some(next) = timers.min().filter(|next| *next < deadline) else { return Ok(None) };
            self.now = next;
            self.process.ports.set_time(next);
        }
        Err(self.stuck("the host never rests"))
    }

    fn stuck(&self, how: &str) -> Violation {
        let evidence = format!("{:?}: {how}", self.mishap);
        Violation { invariant: Invariant::NothingStuck, evidence }
    }

    fn serve(&mut self, PendingCall { request, caller, .. }: PendingCall) -> Checked {
        let mishap = self.mishap;
        let reply: Output = match request {
            PortCall::Write(job) => Box::new(self.write(&job)),
            PortCall::Read(job) => Box::new(self.store.read_now(job)),
            PortCall::Runtime(id, call) => {
                let gives_work = match &call {
                    Call::Start(_) | Call::Prompt(_) | Call::Steer(_) => true,
                    // The host itself denies a question that the rules have rejected.
                    Call::Answer(call) => !call.operation.as_str().starts_with("rejected:"),
                    _ => false,
                };
                require!(NothingTwice, !gives_work, "{mishap:?}: runtime {id} gets {call:?}");
                Box::new(self.agents.serve(&id, &call, self.now, 0, &mut self.random))
            }
            PortCall::Capture(_) => {
                Box::new(Result::<SnapshotId>::Err(ErrorCode::Io.because("there are no files")))
            }
            // Work on files that has begun may go on with a full disk. Here it takes for ever.
            PortCall::Worktree(_) | PortCall::Land(_) | PortCall::Apply(..) => {
                require!(NothingTwice, mishap == Mishap::FullDisk, "{mishap:?}: files are changed");
                return Ok(());
            }
            PortCall::Publish(_) => Box::new(true),
            PortCall::Sleep(_) => Box::new(()),
            PortCall::Reply(reply) => reply,
        };
        drop(caller.send(reply));
        Ok(())
    }

    /// Commits `job`, unless it adds work to a full disk.
    fn write(&self, job: &WriteJob) -> Result<Output> {
        let head = self.store.signals().head();
        let output = self.store.write_now(|rows: &mut dyn Rows| {
            let output = job(rows)?;
            let events = rows.events(&Scope::Store, head, usize::MAX)?;
            match self.mishap == Mishap::FullDisk && events.iter().any(|it| it.body.adds_work()) {
                true => Err(no_room()),
                false => Ok(output),
            }
        })?;
        let events = self.store.read_now(|rows| rows.events(&Scope::Store, head, usize::MAX))?;
        self.process.ports.signals().committed(events);
        Ok(output)
    }
}

fn no_room() -> Error {
    ErrorCode::StoreUnavailable.because("the disk is full")
}
