//! Serving the host's calls, well or badly.

use std::time::Duration;

use downbeat_domain::{
    Error, ErrorCode, NumberedReport, OperationStatus, Result, RuntimeId, Scope, Timestamp,
};
use downbeat_ports::{Output, RuntimeError, RuntimeResult, Store, WriteJob};

use super::World;
use crate::audit::{Change, Checked, Journal};
use crate::wire::{Call, Errand, Request};

impl World<'_> {
    pub(super) fn accept(&mut self, mut errand: Errand) -> Checked {
        if let Request::Runtime(id, call) = &errand.request {
            self.audit.calling(id, call)?;
        }
        if !matches!(errand.request, Request::Sleep(_)) && self.dice.chance(self.weather.stall) {
            self.count("fault: a call or its reply stalls");
            let delay = Duration::from_millis(self.dice.within(1..=60_000).into());
            errand.stalled_until = Some(self.now + delay);
        }
        self.errands.push(errand);
        Ok(())
    }

    /// The errands that can be served now.
    pub(super) fn ready_errands(&mut self) -> Vec<usize> {
        // A call whose caller has given up may still arrive, if it has an effect to have.
        self.errands.retain(|errand| {
            !errand.caller.is_closed()
                || matches!(&errand.request, Request::Write(_) | Request::Publish(_))
                || matches!(&errand.request, Request::Runtime(_, call) if can_come_late(call))
        });
        let is_ready = |errand: &Errand| match &errand.request {
            _ if errand.stalled_until.is_some_and(|until| until > self.now) => false,
            Request::Sleep(until) => *until <= self.now,
            Request::Runtime(id, call) => self.agents.can_serve(id, call),
            _ => true,
        };
        (0..self.errands.len()).filter(|&index| is_ready(&self.errands[index])).collect()
    }

    /// When time alone next makes an errand ready.
    pub(super) fn next_timer(&self) -> Option<Timestamp> {
        let due = self.errands.iter().filter_map(|errand| match errand.request {
            Request::Sleep(until) => Some(until),
            _ => errand.stalled_until,
        });
        due.filter(|due| *due > self.now).min()
    }

    pub(super) fn serve(&mut self, index: usize) -> Checked {
        let Errand { request, caller, .. } = self.errands.remove(index);
        let is_last_leg = matches!(request, Request::Reply(_) | Request::Sleep(_));
        let reply: Option<Output> = match request {
            Request::Reply(reply) => Some(reply),
            Request::Sleep(_) => Some(Box::new(())),
            Request::Write(job) => self.write(&job)?.map(|result| Box::new(result) as _),
            Request::Read(_) if self.dice.chance(self.weather.store / 4) => {
                self.note("fault: a read fails");
                Some(Box::new(Result::<Output>::Err(unavailable())))
            }
            Request::Read(job) => Some(Box::new(self.store.read_now(job))),
            Request::Runtime(id, call) => {
                self.call(&id, &call)?.map(|result| Box::new(result) as _)
            }
            Request::Publish(_) if self.dice.chance(self.weather.link) => {
                self.note("fault: the publisher fails");
                Some(Box::new(false))
            }
            Request::Publish(event) => {
                self.audit.log.published(&event).map(|()| Some(Box::new(true) as _))?
            }
        };
        match reply {
            Some(reply) if !is_last_leg && self.dice.chance(300) => {
                self.accept(Errand {
                    request: Request::Reply(reply),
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
        if self.dice.chance(self.weather.crash) {
            if self.dice.chance(500) {
                self.note("fault: crash before a commit");
            } else {
                drop(self.commit(job, u32::MAX)?);
                self.note("fault: crash after a commit");
            }
            return self.crash().map(|()| None);
        }
        if !self.dice.chance(self.weather.store) {
            return self.commit(job, u32::MAX).map(Some);
        }
        Ok(Some(match self.dice.within(1..=3) {
            1 => {
                self.note("fault: a write fails halfway");
                let room = self.dice.within(0..=4);
                self.commit(job, room)?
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

    /// Runs a transaction that can write `room` rows, and audits it.
    pub(super) fn commit(&mut self, job: &WriteJob, room: u32) -> Checked<Result<Output>> {
        let mut changes = Vec::new();
        let result =
            self.store.write_now(|rows| job(&mut Journal { rows, changes: &mut changes, room }));
        if let Err(error) = &result {
            self.narrate(format_args!("a transaction fails: {error}"));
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
            process.wire.signals().committed(events);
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
        if matches!(call, Call::IsAlive) || !self.dice.chance(self.weather.link) {
            return self.reach_agent(id, call).map(Some);
        }
        if let &Call::Reports(after) = call
            && let Some(keeper) = self.agents.keeper(id).filter(|it| it.last_report() > after)
            && self.dice.chance(700)
        {
            let (first, fault) = self.dice.one_of([
                (after.saturating_sub(2), "fault: reports are repeated"),
                (after + 1, "fault: a report is skipped"),
            ]);
            let batch: Vec<NumberedReport> = keeper.spool[first as usize..].to_vec();
            self.note(fault);
            return Ok(Some(Ok(Box::new(batch))));
        }
        match self.dice.within(1..=5) {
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
        let is_noticed = self.dice.chance(700);
        Ok(is_noticed.then(|| Err(RuntimeError::Unavailable("the link was lost".to_owned()))))
    }

    pub(super) fn reach_agent(
        &mut self,
        id: &RuntimeId,
        call: &Call,
    ) -> Checked<RuntimeResult<Output>> {
        self.narrate(format_args!("runtime {id} gets {call:?}"));
        self.audit.arriving(id, call, &self.agents)?;
        let reply = self.agents.serve(id, call, self.now, self.weather.temper, &mut self.dice);
        if let Err(error) = &reply {
            self.narrate(format_args!("  and replies {error:?}"));
        }
        Ok(reply)
    }
}

fn can_come_late(call: &Call) -> bool {
    matches!(call, Call::Prompt(_) | Call::Answer(_) | Call::Cancel(_) | Call::Stop | Call::Release)
}

fn unavailable() -> Error {
    ErrorCode::StoreUnavailable.because("the store did not reply")
}
