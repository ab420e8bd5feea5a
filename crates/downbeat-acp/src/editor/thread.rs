//! One session as one editor has it open: its history, then its live events and the commands.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use downbeat_domain::{
    Cursor, ErrorCode, Event, EventBody, FailureCode, Interaction, InteractionId,
    InteractionStatus, Outcome, PromptContent, PromptState, Result, SessionId, SessionView, TurnId,
    TurnResult,
};
use downbeat_ports::McpServer;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Sessions;
use super::link::Link;
use super::updates::{self, Updates};
use crate::rpc;

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    New,
    /// With its history.
    Load,
    /// The editor has the history already.
    Resume,
}

/// What the editor asks, with the id of its request.
pub enum Command {
    Prompt(Value, PromptContent),
    SetMode(Value, String),
    Cancel,
}

pub struct Thread {
    sessions: Arc<dyn Sessions>,
    link: Link,
    known_as: SessionId,
    session: SessionView,
    servers: Vec<McpServer>,
    cursor: Cursor,
    updates: Updates,
    /// The session and those below it. The questions of them all are asked here.
    family: HashSet<SessionId>,
    /// Open questions that the editor has not been asked yet, oldest first.
    unasked: Vec<Interaction>,
    asked: BTreeMap<InteractionId, u64>,
    /// The editor's own prompts that have no reply yet, with their request ids.
    prompts: Vec<(TurnId, Value)>,
    /// A mode that the editor chose, which goes with its next prompt.
    chosen_mode: Option<String>,
    /// Answers and cancels on their way.
    errands: JoinSet<Result<()>>,
}

impl Thread {
    pub fn new(
        sessions: Arc<dyn Sessions>,
        link: Link,
        known_as: SessionId,
        session: SessionView,
        servers: Vec<McpServer>,
    ) -> Self {
        let family = HashSet::from([session.id.clone()]);
        let (cursor, updates, unasked, asked, prompts, chosen_mode, errands) = Default::default();
        Self {
            sessions,
            link,
            known_as,
            session,
            servers,
            cursor,
            updates,
            family,
            unasked,
            asked,
            prompts,
            chosen_mode,
            errands,
        }
    }

    /// Replies to the request `id` that opened it, and runs until `inbox` closes.
    pub async fn run(mut self, id: Value, arrival: Arrival, inbox: mpsc::Receiver<Command>) {
        let history = if arrival == Arrival::New { Ok(()) } else { self.replay(arrival).await };
        let is_open = history.is_ok();
        self.link.respond(&id, history.map(|()| self.opening(arrival))).await;
        if !is_open {
            return;
        }
        let why = match self.follow(inbox).await {
            Ok(()) => "the session was loaded again; its turn goes on".into(),
            Err(error) => error.message,
        };
        for (_, id) in &self.prompts {
            self.link.fail(id, rpc::INTERNAL_ERROR, &why).await;
        }
        for &request in self.asked.values() {
            self.link.withdraw(request).await;
        }
    }

    async fn replay(&mut self, arrival: Arrival) -> Result<()> {
        let mut history = self.sessions.events(&self.session.id, self.cursor, false);
        while let Some(batch) = history.next().await {
            self.take_in(batch?).await?;
            match arrival {
                Arrival::Load => self.show().await,
                _ => drop(self.updates.take()),
            }
        }
        Ok(())
    }

    fn opening(&self, arrival: Arrival) -> Value {
        let mut reply = json!({});
        if arrival == Arrival::New {
            reply["sessionId"] = json!(self.session.id);
        }
        if let Some(current) = self.session.mode.as_ref().or(self.session.default_mode.as_ref()) {
            let modes = self.session.modes.iter().map(|mode| json!({ "id": mode, "name": mode }));
            let modes: Vec<_> = modes.collect();
            reply["modes"] = json!({ "currentModeId": current, "availableModes": modes });
        }
        reply
    }

    async fn follow(&mut self, mut inbox: mpsc::Receiver<Command>) -> Result<()> {
        let mut events = self.sessions.events(&self.session.id, self.cursor, true).fuse();
        loop {
            self.show().await;
            self.ask().await;
            tokio::select! {
                command = inbox.recv() => match command {
                    Some(command) => self.obey(command).await,
                    None => return Ok(()),
                },
                Some(batch) = events.next() => self.take_in(batch?).await?,
                Some(Ok(Err(error))) = self.errands.join_next() => self.updates.note(&error.message),
            }
        }
    }

    async fn obey(&mut self, command: Command) {
        match command {
            // No event is read meanwhile, so the turn is known as the editor's own before its first.
            Command::Prompt(id, content) => {
                let mode = self.chosen_mode.clone();
                match self.sessions.submit(&self.session.id, content, mode, &self.servers).await {
                    Ok(turn) => {
                        self.chosen_mode = None;
                        self.prompts.push((turn, id));
                    }
                    Err(error) => self.link.respond(&id, Err(error)).await,
                }
            }
            Command::SetMode(id, mode) if self.session.modes.contains(&mode) => {
                self.chosen_mode = Some(mode);
                self.link.respond(&id, Ok(json!({}))).await;
            }
            Command::SetMode(id, mode) => {
                let error =
                    ErrorCode::InvalidArgument.because(format!("there is no mode {mode:?}"));
                self.link.respond(&id, Err(error)).await;
            }
            Command::Cancel => {
                // The last first, so that none starts when the one before it stops.
                let own = self.prompts.iter().rev().map(|(turn, _)| turn.clone());
                let turns: Vec<_> = own.chain(self.session.active_turn.clone()).collect();
                let (sessions, session) = (self.sessions.clone(), self.session.id.clone());
                self.errands.spawn(async move {
                    for turn in turns {
                        sessions.cancel(&session, &turn).await?;
                    }
                    Ok(())
                });
            }
        }
    }

    async fn take_in(&mut self, events: Vec<Event>) -> Result<()> {
        for event in events {
            self.cursor = event.cursor;
            if let EventBody::SessionCreated { parent: Some(parent), .. } = &event.body
                && self.family.contains(&parent.session)
            {
                self.family.insert(event.session.clone());
            }
            match event.body {
                _ if !self.family.contains(&event.session) => {}
                EventBody::InteractionOpened { interaction, .. } => {
                    let is_open = interaction.status == InteractionStatus::Pending;
                    self.unasked.extend(is_open.then_some(*interaction));
                }
                EventBody::InteractionClosed { interaction, .. } => {
                    self.unasked.retain(|open| open.id != interaction.id);
                    if let Some(request) = self.asked.remove(&interaction.id) {
                        self.link.withdraw(request).await;
                    }
                }
                _ if event.session == self.session.id => self.take_in_own(event).await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn take_in_own(&mut self, Event { turn, body, .. }: Event) -> Result<()> {
        let own = self.prompts.iter().position(|(prompt, _)| Some(prompt) == turn.as_ref());
        match (body, own) {
            (EventBody::SessionRemoved, _) => {
                return Err(ErrorCode::NotFound.because("the session was deleted"));
            }
            (EventBody::TurnStarted, _) => self.session.active_turn = turn,
            (EventBody::TurnSettled(result), own) => {
                self.session.active_turn = None;
                self.updates.end_turn(Some(&result).filter(|_| own.is_none()));
                self.reply(own, &result).await;
            }
            (EventBody::QueueChanged { state: PromptState::Removed, .. }, own) => {
                self.reply(own, &Outcome::Canceled.into()).await;
            }
            (EventBody::SessionChanged { mode, .. }, _) if mode != self.session.mode => {
                self.session.mode = mode;
                let current = self.session.mode.as_ref().or(self.session.default_mode.as_ref());
                current.into_iter().for_each(|mode| self.updates.mode(mode));
            }
            // The editor has shown what its user typed.
            (EventBody::Prompt(_), Some(_)) => {}
            (body, _) => self.updates.add(turn.as_ref(), body),
        }
        Ok(())
    }

    /// Ends the editor's prompt at `index`, after all of its output.
    async fn reply(&mut self, index: Option<usize>, result: &TurnResult) {
        let Some((_, id)) = index.map(|index| self.prompts.remove(index)) else { return };
        self.show().await;
        let code = result.error.as_ref().map(|error| error.code);
        let reason = match (result.outcome, result.stop_reason.as_deref()) {
            (Outcome::Completed, _) => "end_turn",
            (Outcome::Canceled, _) => "cancelled",
            _ if code == Some(FailureCode::PermissionDenied) => "cancelled",
            (_, Some(reason @ ("max_tokens" | "max_turn_requests" | "refusal"))) => reason,
            _ => return self.link.fail(&id, rpc::INTERNAL_ERROR, &updates::ending(result)).await,
        };
        self.link.respond(&id, Ok(json!({ "stopReason": reason }))).await;
    }

    async fn show(&mut self) {
        for update in self.updates.take() {
            self.link.update(&self.known_as, update).await;
        }
    }

    async fn ask(&mut self) {
        for question in std::mem::take(&mut self.unasked) {
            let mut params = updates::permission(&question, question.session != self.session.id);
            params["sessionId"] = json!(self.known_as);
            let (request, reply) = self.link.ask("session/request_permission", params).await;
            self.asked.insert(question.id.clone(), request);
            let sessions = self.sessions.clone();
            self.errands.spawn(async move {
                // An editor that closes replies `cancelled`. That is no answer, so it stays open.
                let reply = reply.await.unwrap_or_default();
                let Some(option) = reply["outcome"]["optionId"].as_str() else { return Ok(()) };
                sessions.answer(&question.id, option.into()).await
            });
        }
    }
}
