//! Serves the host's calls, and injects faults into them.

use std::time::Duration;

use downbeat_domain::{
    Error, ErrorCode, NumberedReport, OperationStatus, Result, RuntimeId, Scope, SnapshotId,
    Timestamp,
};
use downbeat_ports::{Output, RuntimeError, RuntimeResult, Store, WriteJob};

use super::World;
use crate::audit::{Change, Checked, Journal};
use crate::ports::{Call, PendingCall, PortCall};

impl World<'_> {
    pub(super) fn accept(&mut self, mut queued: PendingCall) -> Checked {
        if let PortCall::Runtime(id, call) = &queued.request {
            self.audit.calling(id, call)?;
        }
        if !matches!(queued.request, PortCall::Sleep(_)) && self.random.chance(self.rates.stall) {
            self.count("fault: a call or its reply stalls");
            let delay = Duration::from_millis(self.random.within(1..=60_000).into());
            queued.stalled_until = Some(self.now + delay);
        }
        self.pending_calls.push(queued);
        Ok(())
    }

    /// The indexes of the calls that can be served now.
    pub(super) fn ready_calls(&mut self) -> Vec<usize> {
        // A call whose caller has given up may still arrive, if it has an effect.
        self.pending_calls.retain(|queued| {
            !queued.caller.is_closed()
                || matches!(&queued.request, PortCall::Write(_) | PortCall::Publish(_))
                || matches!(&queued.request, PortCall::Runtime(_, call) if can_come_late(call))
        });
        let is_ready = |queued: &PendingCall| match &queued.request {
            _ if queued.stalled_until.is_some_and(|until| until > self.now) => false,
            PortCall::Sleep(until) => *until <= self.now,
            PortCall::Runtime(id, call) => self.agents.can_serve(id, call),
            _ => true,
        };
        (0..self.pending_calls.len())
            .filter(|&index| is_ready(&self.pending_calls[index]))
            .collect()
    }

    /// The next time at which a timer or a stall ends.
    pub(super) fn next_timer(&self) -> Option<Timestamp> {
        let due = self.pending_calls.iter().filter_map(|queued| match queued.request {
            PortCall::Sleep(until) => Some(until),
            _ => queued.stalled_until,
        });
        due.filter(|due| *due > self.now).min()
    }

    pub(super) fn serve(&mut self, index: usize) -> Checked {
        let PendingCall { request, caller, .. } = self.pending_calls.remove(index);
        let is_reply = matches!(request, PortCall::Reply(_) | PortCall::Sleep(_));
        let reply: Option<Output> = match request {
            PortCall::Reply(reply) => Some(reply),
            PortCall::Sleep(_) => Some(Box::new(())),
            PortCall::Write(job) => self.write(&job)?.map(|result| Box::new(result) as _),
            PortCall::Read(_) if self.random.chance(self.rates.store / 4) => {
                self.note("fault: a read fails");
                Some(Box::new(Result::<Output>::Err(unavailable())))
            }
            PortCall::Read(job) => Some(Box::new(self.store.read_now(job))),
            PortCall::Runtime(id, call) => {
                self.call(&id, &call)?.map(|result| Box::new(result) as _)
            }
            PortCall::Worktree(call) => Some(Box::new(self.serve_worktree_call(&call)?)),
            PortCall::Land(call) => Some(self.serve_land_call(&call)?),
            PortCall::Capture(_) if self.random.chance(self.rates.store) => {
                self.note("fault: a snapshot fails");
                Some(Box::new(Result::<SnapshotId>::Err(ErrorCode::Io.because("the disk failed"))))
            }
            PortCall::Capture(folder) => {
                let snapshot = self.files.entry(folder.clone()).or_default().snapshot();
                self.audit.captured(&folder, &snapshot);
                Some(Box::new(Result::<SnapshotId>::Ok(snapshot)))
            }
            PortCall::Apply(folder, span) => {
                self.audit.changing_files(&span)?;
                self.files.entry(folder).or_default().apply(&span, usize::MAX);
                self.note("files: changed by an undo");
                Some(Box::new(()))
            }
            PortCall::Publish(_) if self.random.chance(self.rates.link) => {
                self.note("fault: the publisher fails");
                Some(Box::new(false))
            }
            PortCall::Publish(event) => {
                self.audit.log.published(&event).map(|()| Some(Box::new(true) as _))?
            }
        };
        match reply {
            Some(reply) if !is_reply && self.random.chance(300) => {
                self.accept(PendingCall {
                    request: PortCall::Reply(reply),
                    caller,
                    stalled_until: None,
                })?;
            }
            Some(reply) => drop(caller.send(reply)),
            None => {}
        }
        Ok(())
    }

    /// Returns no reply if the host dies.
    fn write(&mut self, job: &WriteJob) -> Checked<Option<Result<Output>>> {
        if self.random.chance(self.rates.crash) {
            if self.random.chance(500) {
                self.note("fault: crash before a commit");
            } else {
                drop(self.commit(job, u32::MAX)?);
                self.note("fault: crash after a commit");
            }
            return self.crash().map(|()| None);
        }
        if !self.random.chance(self.rates.store) {
            return self.commit(job, u32::MAX).map(Some);
        }
        Ok(Some(match self.random.within(1..=3) {
            1 => {
                self.note("fault: a write fails halfway");
                let row_budget = self.random.within(0..=4);
                self.commit(job, row_budget)?
            }
            2 => {
                self.note("fault: a transaction is run again");
                self.store.write_now::<()>(|rows| job(rows).and(Err(unavailable()))).unwrap_err();
                self.commit(job, u32::MAX)?
            }
            _ => {
                drop(self.commit(job, u32::MAX)?);
                self.note("fault: the reply to a commit is lost");
                Err(unavailable())
            }
        }))
    }

    /// Runs a transaction that can write `row_budget` rows, and audits it.
    pub(super) fn commit(&mut self, job: &WriteJob, row_budget: u32) -> Checked<Result<Output>> {
        let mut changes = Vec::new();
        let result = self
            .store
            .write_now(|rows| job(&mut Journal { rows, changes: &mut changes, row_budget }));
        if let Err(error) = &result {
            self.trace(format_args!("a transaction fails: {error}"));
            if error.code == ErrorCode::LeaseLost {
                self.count("lease: a stale attempt is fenced");
            }
            return Ok(result);
        }
        let head = self.audit.log.head();
        let events =
            self.store.read_now(|rows| rows.events(&Scope::Store, head, usize::MAX)).unwrap();
        self.count("commits");
        self.count_endings(&events);
        let takeovers = changes.iter().filter(|change| self.is_takeover(change)).count();
        (0..takeovers).for_each(|_| self.count("lease: an expired one is taken over"));
        self.audit.committed(changes, &events, &self.agents)?;
        if let Some(process) = &self.process {
            process.ports.signals().committed(events);
        }
        Ok(result)
    }

    fn is_takeover(&self, change: &Change) -> bool {
        let Change::Operation(now) = change else { return false };
        let key = (now.session().workspace.clone(), now.id.clone());
        let before = self.audit.record.operations.get(&key);
        before.is_some_and(|it| it.status() == OperationStatus::Leased && it.attempt < now.attempt)
    }

    /// Returns no reply if the caller is to be left waiting.
    fn call(&mut self, id: &RuntimeId, call: &Call) -> Checked<Option<RuntimeResult<Output>>> {
        if matches!(call, Call::IsAlive) || !self.random.chance(self.rates.link) {
            return self.reach_agent(id, call).map(Some);
        }
        if let &Call::Reports(after) = call
            && let Some(keeper) = self.agents.keeper(id).filter(|it| it.last_report() > after)
            && self.random.chance(700)
        {
            let (first, fault) = self.random.one_of([
                (after.saturating_sub(2), "fault: reports are repeated"),
                (after + 1, "fault: a report is skipped"),
            ]);
            let batch: Vec<NumberedReport> = keeper.spool[first as usize..].to_vec();
            self.note(fault);
            return Ok(Some(Ok(Box::new(batch))));
        }
        match self.random.within(1..=5) {
            1 | 2 => self.note("fault: a runtime call is lost"),
            3 | 4 => {
                drop(self.reach_agent(id, call)?);
                self.note("fault: a runtime's reply is lost");
            }
            _ => {
                self.note("fault: a runtime call arrives twice");
                drop(self.reach_agent(id, call)?);
                return self.reach_agent(id, call).map(Some);
            }
        }
        let is_noticed = self.random.chance(700);
        Ok(is_noticed.then(|| Err(RuntimeError::Unavailable("the link was lost".to_owned()))))
    }

    pub(super) fn reach_agent(
        &mut self,
        id: &RuntimeId,
        call: &Call,
    ) -> Checked<RuntimeResult<Output>> {
        self.trace(format_args!("runtime {id} gets {call:?}"));
        self.audit.arriving(id, call, &self.agents)?;
        if let Call::Start(launch) = call {
            self.use_folder(&launch.cwd)?;
        }
        if let (Call::Prompt(prompt), Some(keeper)) = (call, self.agents.keeper(id))
            && let turn = prompt.turn.key(&keeper.session.workspace)
            && keeper.would_take(prompt)
            // What an agent does after its turn was given up is in nobody's snapshots.
            && !self.audit.record.turns[&turn].has_ended()
            && self.config.snapshots.enabled
        {
            self.audit.working_on_files(&turn)?;
            let session = &self.audit.record.sessions[&turn.session];
            if !session.read_only {
                self.files.entry(session.cwd.clone()).or_default().write_file_of(&turn);
            }
        }
        let reply = self.agents.serve(id, call, self.now, self.rates.misbehavior, &mut self.random);
        if let Err(error) = &reply {
            self.trace(format_args!("  and replies {error:?}"));
        }
        Ok(reply)
    }
}

fn can_come_late(call: &Call) -> bool {
    matches!(
        call,
        Call::Prompt(_)
            | Call::Answer(_)
            | Call::Steer(_)
            | Call::Cancel(_)
            | Call::Stop
            | Call::Release
    )
}

fn unavailable() -> Error {
    ErrorCode::StoreUnavailable.because("the store did not reply")
}
