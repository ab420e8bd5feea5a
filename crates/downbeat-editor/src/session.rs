//! One session as one editor has it open: its history, then its live events and the commands.

use std::collections::{BTreeMap, HashSet};
use std::pin::pin;

use downbeat_api::{
    AnswerRequest, CallerFields, Client, EventsQuery, LogEntry, TurnRequest, new_request_id,
};
use downbeat_domain::{
    Cursor, Event, EventBody, FailureCode, Interaction, InteractionId, InteractionStatus, Outcome,
    PromptContent, PromptState, QuestionPolicy, SessionId, SessionView, Steering, TurnId,
    TurnResult,
};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::acp::{self, RequestId, SessionUpdate, StopReason};
use crate::options::{self, Options};
use crate::rpc::{self, Connection, Result};
use crate::updates::{self, Updates};
use crate::{forms, permission};

/// How the editor opens a session.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    New,
    /// With its history.
    Load,
    /// The editor has the history already.
    Resume,
}

/// What the editor asks, with the id of its request.
pub enum Command {
    Prompt(RequestId, PromptContent),
    SetMode(RequestId, String),
    SetOption { id: RequestId, option: String, value: String },
    Cancel,
}

pub struct OpenSession {
    client: Client,
    connection: Connection,
    /// The id that the editor uses, which may be the session's name.
    known_as: acp::SessionId,
    view: SessionView,
    caller: CallerFields,
    cursor: Cursor,
    updates: Updates,
    /// The session and those below it. The questions of them all are asked here.
    subtree: HashSet<SessionId>,
    /// Open questions that the editor has not been asked yet, oldest first.
    unasked: Vec<Interaction>,
    asked: BTreeMap<InteractionId, RequestId>,
    shows_forms: bool,
    /// The forms that the editor has been asked. Each yields why its answer does not fit, if so.
    forms: JoinSet<(Interaction, Result<Option<String>>)>,
    /// The forms that have been asked a second time, after an answer that did not fit.
    asked_again: HashSet<InteractionId>,
    /// The editor's own prompts that have no reply yet.
    prompts: Vec<(TurnId, RequestId)>,
    options: Options,
    /// Answers and cancels on their way to the daemon.
    in_flight: JoinSet<Result<()>>,
}

impl OpenSession {
    pub fn new(
        client: Client,
        connection: Connection,
        known_as: acp::SessionId,
        view: SessionView,
        caller: CallerFields,
        updates: Updates,
    ) -> Self {
        Self {
            client,
            connection,
            known_as,
            subtree: HashSet::from([view.id.clone()]),
            view,
            caller,
            cursor: Cursor::default(),
            updates,
            unasked: Vec::new(),
            asked: BTreeMap::new(),
            shows_forms: false,
            forms: JoinSet::new(),
            asked_again: HashSet::new(),
            prompts: Vec::new(),
            options: Options::default(),
            in_flight: JoinSet::new(),
        }
    }

    pub fn showing_forms(self, shows_forms: bool) -> Self {
        Self { shows_forms, ..self }
    }

    /// Replies to the request `id` that opened it, shows `notes`, and runs until `inbox` closes.
    pub async fn run(
        mut self,
        id: RequestId,
        opening: Opening,
        notes: Vec<String>,
        inbox: mpsc::Receiver<Command>,
    ) {
        if let Err(error) = self.open(id.clone(), opening).await {
            return self.connection.fail(id, error).await;
        }
        notes.iter().for_each(|note| self.updates.note(note));
        let why = match self.follow(inbox).await {
            Ok(()) => "the session was loaded again; its turn goes on".into(),
            Err(error) => error.message,
        };
        for (_, id) in self.prompts {
            self.connection.fail(id, rpc::internal(&why)).await;
        }
        for request in self.asked.into_values() {
            self.connection.withdraw(request).await;
        }
    }

    async fn open(&mut self, id: RequestId, opening: Opening) -> Result<()> {
        self.read_options().await?;
        if opening == Opening::New {
            let reply = acp::NewSessionResponse::new(self.known_as.clone()).modes(self.modes());
            self.connection.respond(id, Ok(reply.config_options(self.options.show()))).await;
            return Ok(());
        }
        let mut history = pin!(self.events(false));
        while let Some(batch) = history.try_next().await? {
            self.handle_events(batch).await?;
            match opening {
                Opening::Load => self.send_updates().await,
                _ => drop(self.updates.take()),
            }
        }
        // The reply to a resume has the same fields.
        let reply = acp::LoadSessionResponse::new().modes(self.modes());
        self.connection.respond(id, Ok(reply.config_options(self.options.show()))).await;
        if opening == Opening::Resume && self.view.title.is_some() {
            self.updates.push(options::title(self.view.title.clone()));
        }
        Ok(())
    }

    fn current_mode(&self) -> Option<String> {
        self.view.mode.clone().or(self.view.default_mode.clone())
    }

    fn modes(&self) -> Option<acp::SessionModeState> {
        let modes = self.view.modes.iter().map(|mode| acp::SessionMode::new(mode.clone(), mode));
        Some(acp::SessionModeState::new(self.current_mode()?, modes.collect()))
    }

    /// The events of the session's tree after the cursor: up to the present, or for ever.
    fn events(&self, follow: bool) -> impl Stream<Item = Result<Vec<LogEntry>>> + use<> {
        let mut query = EventsQuery::default();
        query.session = Some(self.view.id.to_string());
        query.tree = Some(true);
        query.after = Some(self.cursor.0);
        query.follow = Some(follow);
        self.client.events(query).map_err(rpc::from_daemon)
    }

    async fn follow(&mut self, mut inbox: mpsc::Receiver<Command>) -> Result<()> {
        let mut events = pin!(self.events(true).fuse());
        // An editor drops the commands that come before the reply which opens the session.
        self.options.is_stale = true;
        loop {
            if self.options.is_stale {
                self.refresh_options().await?;
            }
            self.send_updates().await;
            self.ask_questions().await;
            tokio::select! {
                command = inbox.recv() => match command {
                    Some(command) => self.handle_command(command).await,
                    None => return Ok(()),
                },
                Some(batch) = events.next() => self.handle_events(batch?).await?,
                Some(Ok((form, misfit))) = self.forms.join_next() => self.after_form(form, misfit),
                Some(done) = self.in_flight.join_next() => {
                    if let Ok(Err(error)) = done {
                        self.updates.note(&error.message);
                    }
                }
            }
        }
    }

    async fn handle_command(&mut self, command: Command) {
        match command {
            // No event is read meanwhile, so the turn is known as the editor's own before its first.
            Command::Prompt(id, content) => match self.submit(content).await {
                Ok(turn) => self.prompts.push((turn, id)),
                Err(error) => self.connection.fail(id, error).await,
            },
            Command::SetMode(id, mode) => {
                let chosen = self.options.choose(options::MODE.to_owned(), mode);
                let reply = chosen.map(|()| acp::SetSessionModeResponse::new());
                self.connection.respond(id, reply).await;
                self.options.is_stale = true;
            }
            Command::SetOption { id, option, value } => {
                let chosen = self.options.choose(option, value).map(|()| self.options.show());
                let reply = chosen.map(acp::SetSessionConfigOptionResponse::new);
                self.connection.respond(id, reply).await;
            }
            Command::Cancel => self.cancel(),
        }
    }

    async fn submit(&mut self, content: PromptContent) -> Result<TurnId> {
        let mut request = TurnRequest::new(content.text);
        request.attachments = content.attachments;
        self.options.add_to(&mut request);
        request.caller = self.caller.clone();
        request.questions = self.shows_forms.then_some(QuestionPolicy::Ask);
        let key = new_request_id();
        let accepted = self.client.submit(Some(self.view.id.as_str()), &key, &request).await;
        let turn = accepted.map_err(rpc::from_daemon)?.turn.id;
        self.options.sent_with(&turn);
        Ok(turn)
    }

    /// Reads what the agent offers now, and tells the editor what has changed.
    async fn refresh_options(&mut self) -> Result<()> {
        self.read_options().await?;
        self.options.updates().into_iter().for_each(|update| self.updates.push(update));
        Ok(())
    }

    async fn read_options(&mut self) -> Result<()> {
        let offered = self.client.options(self.view.id.as_str()).await;
        self.options.adopt(offered.map_err(rpc::from_daemon)?);
        Ok(())
    }

    /// Cancels the editor's own prompts and the running turn.
    fn cancel(&mut self) {
        // The last first, so that none starts when the one before it stops.
        let own = self.prompts.iter().rev().map(|(turn, _)| turn.clone());
        let turns: Vec<_> = own.chain(self.view.active_turn.clone()).collect();
        let client = self.client.clone();
        let session = self.view.id.clone();
        self.in_flight.spawn(async move {
            for turn in turns {
                let reply = client.cancel(session.as_str(), &turn, false).await;
                if let Some(why) = reply.map_err(rpc::from_daemon)?.error {
                    return Err(rpc::internal(format!("the turn goes on: {why}")));
                }
            }
            Ok(())
        });
    }

    async fn handle_events(&mut self, batch: Vec<LogEntry>) -> Result<()> {
        for LogEntry { event, .. } in batch {
            self.cursor = event.cursor;
            if let EventBody::SessionCreated { parent: Some(parent), .. } = &event.body
                && self.subtree.contains(&parent.session)
            {
                self.subtree.insert(event.session.clone());
            }
            match event.body {
                _ if !self.subtree.contains(&event.session) => {}
                EventBody::InteractionOpened { interaction, .. } => {
                    let is_open = interaction.status == InteractionStatus::Pending;
                    self.unasked.extend(is_open.then_some(*interaction));
                }
                EventBody::InteractionClosed { interaction, .. } => {
                    self.unasked.retain(|open| open.id != interaction.id);
                    self.asked_again.remove(&interaction.id);
                    if let Some(request) = self.asked.remove(&interaction.id) {
                        self.connection.withdraw(request).await;
                    }
                }
                _ if event.session == self.view.id => self.handle_own_event(event).await?,
                _ => {}
            }
        }
        Ok(())
    }

    async fn handle_own_event(&mut self, Event { turn, body, .. }: Event) -> Result<()> {
        let own = self.prompts.iter().position(|(prompt, _)| Some(prompt) == turn.as_ref());
        self.options.is_stale |=
            matches!(body, EventBody::OptionsChanged | EventBody::SessionChanged { .. });
        match (body, own) {
            (EventBody::SessionRemoved, _) => {
                return Err(rpc::not_found("the session was deleted"));
            }
            (EventBody::TurnStarted, _) => self.view.active_turn = turn,
            (EventBody::TurnSettled(result), own) => {
                self.view.active_turn = None;
                self.updates.end_turn(Some(&result).filter(|_| own.is_none()));
                self.end_prompt(own, &result).await;
            }
            (EventBody::QueueChanged { state: PromptState::Removed, .. }, own) => {
                self.end_prompt(own, &Outcome::Canceled.into()).await;
            }
            (EventBody::SessionChanged { mode, .. }, _) if mode != self.view.mode => {
                self.view.mode = mode;
                if let Some(mode) = self.current_mode() {
                    let update = acp::CurrentModeUpdate::new(mode);
                    self.updates.push(SessionUpdate::CurrentModeUpdate(update));
                }
            }
            (EventBody::SessionTitled { title, .. }, _) => {
                self.view.title.clone_from(&title);
                self.updates.push(options::title(title));
            }
            // The editor has shown what its user typed.
            (EventBody::Prompt(chunk), Some(_)) if !Steering::is_message(&chunk.message) => {}
            (body, _) => self.updates.add(turn.as_ref(), body),
        }
        Ok(())
    }

    /// Replies to the editor's prompt at `index`, after all of its output.
    async fn end_prompt(&mut self, index: Option<usize>, result: &TurnResult) {
        let Some((turn, id)) = index.map(|index| self.prompts.remove(index)) else { return };
        self.options.end_turn(&turn);
        self.send_updates().await;
        self.connection.respond(id, stop_reason(result).map(acp::PromptResponse::new)).await;
    }

    async fn send_updates(&mut self) {
        for update in self.updates.take() {
            let params = acp::SessionNotification::new(self.known_as.clone(), update);
            self.connection.notify("session/update", params).await;
        }
    }

    async fn ask_form(&mut self, form: Interaction) {
        let asker = if form.session == self.view.id { "" } else { "A child asks: " };
        let title = format!("{asker}{}", form.asked.title);
        let (request, reply) = if self.shows_forms {
            forms::ask(&self.connection, &self.known_as, &form, &title).await
        } else {
            self.updates.note(&forms::elsewhere(&form));
            self.send_updates().await;
            forms::ask_for_a_choice(&self.connection, &self.known_as, &form, &title).await
        };
        self.asked.insert(form.id.clone(), request);
        let client = self.client.clone();
        self.forms.spawn(async move {
            let misfit = forms::pass_on(client, &form, reply).await;
            (form, misfit)
        });
    }

    /// Asks a form once more if its answer did not fit. After that it is left to other clients.
    fn after_form(&mut self, form: Interaction, misfit: Result<Option<String>>) {
        match misfit {
            Ok(None) => {}
            Ok(Some(why)) => {
                self.updates.note(&why);
                let is_open = self.asked.contains_key(&form.id);
                if is_open && self.asked_again.insert(form.id.clone()) {
                    self.unasked.push(form);
                } else if is_open {
                    self.updates.note(&forms::elsewhere(&form));
                }
            }
            Err(error) => self.updates.note(&error.message),
        }
    }

    async fn ask_questions(&mut self) {
        for question in std::mem::take(&mut self.unasked) {
            if question.asked.schema.is_some() {
                self.ask_form(question).await;
                continue;
            }
            let is_of_child = question.session != self.view.id;
            let params = permission::request(self.known_as.clone(), &question, is_of_child);
            let (request, reply) =
                self.connection.request("session/request_permission", params).await;
            self.asked.insert(question.id.clone(), request);
            let client = self.client.clone();
            self.in_flight.spawn(async move {
                let Some(choice) = reply.await.and_then(permission::choice) else { return Ok(()) };
                let mut answer = AnswerRequest::default();
                answer.choice = choice;
                client.answer(&question.id, &answer).await.map(drop).map_err(rpc::from_daemon)
            });
        }
    }
}

/// How a prompt ends. A failure that ACP has no stop reason for is an error.
fn stop_reason(result: &TurnResult) -> Result<StopReason> {
    let code = result.error.as_ref().map(|error| error.code);
    match (result.outcome, result.stop_reason.as_deref()) {
        (Outcome::Completed, _) => Ok(StopReason::EndTurn),
        (Outcome::Canceled, _) => Ok(StopReason::Cancelled),
        _ if code == Some(FailureCode::PermissionDenied) => Ok(StopReason::Cancelled),
        (_, Some("max_tokens")) => Ok(StopReason::MaxTokens),
        (_, Some("max_turn_requests")) => Ok(StopReason::MaxTurnRequests),
        (_, Some("refusal")) => Ok(StopReason::Refusal),
        _ => Err(rpc::internal(updates::describe_end(result))),
    }
}
