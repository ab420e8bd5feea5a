//! The course of one history.

mod calm;
mod errands;
mod storm;

use std::fmt::Display;

use downbeat_domain::{Event, EventBody, Timestamp};
use downbeat_host::Config;
use downbeat_memory::MemoryStore;

use crate::Tally;
use crate::agents::Agents;
use crate::audit::{Audit, Checked};
use crate::clients::Command;
use crate::dice::Dice;
use crate::process::{News, Process};
use crate::weather::{self, Weather};
use crate::wire::{Errand, Request};

/// Far enough from the epoch for the clock to go back.
const START: i64 = 1_000_000;

pub struct World<'a> {
    dice: Dice,
    weather: Weather,
    config: Config,
    now: Timestamp,
    /// The latest time that the clock has shown.
    latest: Timestamp,
    store: MemoryStore,
    agents: Agents,
    /// None while the host is down.
    process: Option<Process>,
    /// The host's calls that have yet to be served, and its timers.
    errands: Vec<Errand>,
    /// Commands that wait for their reply.
    in_flight: Vec<Command>,
    /// Commands whose client never learned what came of them.
    to_retry: Vec<Command>,
    /// How many keepers there were when this life of the host began.
    older_keepers: usize,
    audit: Audit,
    tally: &'a mut Tally,
    narrator: Option<&'a mut dyn FnMut(String)>,
}

impl<'a> World<'a> {
    pub fn new(
        mut dice: Dice,
        tally: &'a mut Tally,
        narrator: Option<&'a mut dyn FnMut(String)>,
    ) -> Self {
        Self {
            weather: Weather::new(&mut dice),
            config: weather::config(&mut dice),
            dice,
            now: Timestamp::from_millis(START),
            latest: Timestamp::from_millis(START),
            store: MemoryStore::new(),
            agents: Agents::default(),
            process: None,
            errands: Vec::new(),
            in_flight: Vec::new(),
            to_retry: Vec::new(),
            older_keepers: 0,
            audit: Audit::default(),
            tally,
            narrator,
        }
    }

    pub fn play(mut self) -> Checked {
        let (weather, timing) = (self.weather, self.config.timing);
        self.narrate(format_args!("{weather:?} {timing:?}"));
        self.storm()?;
        self.weather = Weather::default();
        self.calm()?;
        self.audit.at_rest(&self.agents, weather != Weather::default())
    }

    fn is_up(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.host.is_some())
    }

    fn boot(&mut self) {
        self.narrate("the host starts");
        self.older_keepers = self.agents.keepers.len();
        self.process = Some(Process::start(self.config.clone(), self.now, self.audit.log.head()));
    }

    /// What the host had asked for either happens now or never does.
    fn crash(&mut self) -> Checked {
        self.process = None;
        self.to_retry.append(&mut self.in_flight);
        for Errand { request, .. } in std::mem::take(&mut self.errands) {
            match request {
                _ if self.dice.chance(500) => {}
                Request::Write(job) => drop(self.commit(&job, u32::MAX)?),
                Request::Runtime(id, call) if self.agents.can_serve(&id, &call) => {
                    drop(self.reach_agent(&id, &call)?);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn send(&mut self, command: Command) {
        self.narrate(format_args!("a client sends {command:?}"));
        self.audit.sending(&command);
        self.in_flight.push(command.clone());
        self.process.as_ref().expect("the host is up").send(command);
    }

    fn set_time(&mut self, now: Timestamp) {
        (self.now, self.latest) = (now, self.latest.max(now));
        self.process.iter().for_each(|process| process.wire.set_time(now));
    }

    /// Lets the host run as far as it can, and takes in what it did.
    fn run_host(&mut self) -> Checked {
        while let Some(process) = &self.process {
            let news = process.run();
            for errand in process.wire.take_errands() {
                self.accept(errand)?;
            }
            if news.is_empty() {
                break;
            }
            news.into_iter().try_for_each(|news| self.hear(news))?;
        }
        Ok(())
    }

    fn hear(&mut self, news: News) -> Checked {
        match news {
            News::Started(Ok(host)) => {
                self.narrate("the host is up");
                let process = self.process.as_mut().expect("it has started");
                process.host = Some(host);
                for (reader, (scope, after)) in self.audit.log.readers.iter().enumerate() {
                    process.follow(reader, scope.clone(), *after);
                }
            }
            News::Started(Err(_)) => {
                self.note("fault: start-up fails");
                self.crash()?;
            }
            News::Replied(command, reply) => {
                self.narrate(format_args!("{command:?} is told {reply:?}"));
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
            News::Read(reader, events) => self.audit.log.read(reader, &events)?,
        }
        Ok(())
    }

    fn count_endings(&mut self, events: &[Event]) {
        for event in events {
            let (session, turn) = (&event.session, &event.turn);
            self.narrate(format_args!("  {}/{session} {turn:?} {:?}", event.workspace, event.body));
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
                EventBody::OperationFailed { error, .. } => {
                    self.count(format_args!("operation: failed, {}", error.code));
                }
                EventBody::ReportRejected { .. } => self.count("report: rejected"),
                _ => {}
            }
        }
    }

    fn count(&mut self, what: impl Display) {
        *self.tally.entry(what.to_string()).or_default() += 1;
    }

    fn narrate(&mut self, line: impl Display) {
        if let Some(narrator) = &mut self.narrator {
            narrator(format!("{:>9} {line}", self.now.millis() - START));
        }
    }

    fn note(&mut self, what: &str) {
        self.narrate(what);
        self.count(what);
    }
}
