//! The requests that are under way. None of them holds up the keys or the screen.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use downbeat_api::{
    Accepted, AgainRequest, ChangesQuery, Client, EditPromptRequest, ImplementRequest,
    OptionsRequest, SteerRequest,
};
use downbeat_domain::{
    Changes, Changeset, OptionsView, SessionId, SessionName, SessionView, SteerDelivery, TurnView,
};
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::task::spawn_blocking;

use super::files;
use super::outbox::{Message, Outgoing};
use super::state::{Chat, Job};
use crate::commands::Context;
use crate::display::sessions;
use crate::exit::explain;

pub enum Done {
    Sent(Result<Sent>),
    Answered(Result<(), String>),
    Refreshed(downbeat_api::Result<Box<Snapshot>>),
    Offered(downbeat_api::Result<OptionsView>),
    Diff(downbeat_api::Result<Changeset>),
    Files(Vec<String>),
    /// The command with that label has printed this.
    Ran(String, Result<String, String>),
}

pub enum Sent {
    Prompt(Box<Accepted>),
    Steered(SteerDelivery),
    /// A handoff or a fork has made this session.
    Root(SessionName),
    Other,
}

pub struct Snapshot {
    pub session: SessionView,
    pub options: OptionsView,
    pub queue: Vec<TurnView>,
    /// If they were asked for: the session's changes, if they can be known.
    pub changes: Option<Option<Changes>>,
}

pub struct Jobs<'a> {
    context: &'a Context,
    client: &'a Client,
    running: FuturesUnordered<LocalBoxFuture<'a, Done>>,
    is_refreshing: bool,
    /// How many answers and commands are among them.
    commands: usize,
}

impl<'a> Jobs<'a> {
    pub fn new(context: &'a Context, client: &'a Client) -> Self {
        Self {
            context,
            client,
            running: FuturesUnordered::new(),
            is_refreshing: false,
            commands: 0,
        }
    }

    /// The next result, or at once none if nothing is under way.
    pub async fn next(&mut self) -> Option<Done> {
        let done = self.running.next().await?;
        self.is_refreshing &= !matches!(done, Done::Refreshed(_));
        self.commands -= usize::from(matches!(done, Done::Answered(_) | Done::Ran(..)));
        Some(done)
    }

    pub fn has_commands(&self) -> bool {
        self.commands > 0
    }

    /// Sends the next message, and reads again what has gone stale.
    pub fn start_due(&mut self, chat: &mut Chat) {
        let session = chat.transcript.as_ref().map(|transcript| transcript.session.clone());
        if let Some(outgoing) = chat.outbox.dispatch() {
            let name = chat.name.as_ref().map(SessionName::to_string);
            let target = session.as_ref().map(SessionId::to_string).or(name);
            self.push(send(self.client, target, self.folder(chat), outgoing).map(Done::Sent));
        }
        let is_due = chat.is_stale && chat.is_caught_up && !self.is_refreshing;
        if let Some(session) = session.filter(|_| is_due) {
            (chat.is_stale, self.is_refreshing) = (false, true);
            let with_changes = std::mem::take(&mut chat.are_changes_stale);
            self.push(refresh(self.client, session, with_changes).map(Done::Refreshed));
        }
    }

    pub fn start(&mut self, job: Job, chat: &mut Chat) {
        let Self { context, client, .. } = *self;
        let session = chat.transcript.as_ref().map(|it| it.session.to_string()).unwrap_or_default();
        match job {
            Job::Answer(id, answer) => self.push_command(async move {
                Done::Answered(client.answer(&id, &answer).await.map(drop).map_err(explain))
            }),
            Job::Command(words) => {
                let label = format!("/{}", words.first().map_or("", String::as_str));
                chat.running.push(label.clone());
                self.push_command(context.embed(words).map(|printed| Done::Ran(label, printed)));
            }
            Job::Stop { force } => {
                let words = ["cancel", &session].into_iter().chain(force.then_some("--force"));
                // The conversation itself shows how it ends.
                let stopped = context.embed(words.map(String::from).collect());
                self.print(stopped.map(|stopped| stopped.map(|_| String::new())));
            }
            Job::Drop(turn) => {
                let words = ["queue", "drop", &session, "--turn", turn.as_str()];
                self.print(context.embed(words.map(String::from).into()));
            }
            Job::Children => self.print(async move {
                Ok(sessions::tree(&client.tree(&session).await.map_err(explain)?).to_string())
            }),
            Job::Diff { turn, paths } => self.push(async move {
                let mut query = ChangesQuery::default();
                (query.turn, query.hunks) = (turn, Some(true));
                Done::Diff(client.changes(&session, &query, &paths).await)
            }),
            Job::AskAgent => {
                let (next, mut request) = (chat.outbox.next.clone(), OptionsRequest::default());
                (request.agent, request.agent_command) = (next.agent, next.agent_command);
                (request.cwd, request.model) = (next.cwd.or(next.caller.cwd.clone()), next.model);
                request.caller = next.caller;
                self.push(async move { Done::Offered(client.options_of_agent(&request).await) });
            }
            Job::ListFiles => {
                let folder = self.folder(chat);
                let listed = spawn_blocking(move || files::list(&folder));
                self.push(listed.map(|files| Done::Files(files.unwrap_or_default())));
            }
        }
    }

    /// The folder on this machine that `@` looks in.
    fn folder(&self, chat: &Chat) -> PathBuf {
        if self.context.url.is_some() { ".".into() } else { chat.folder() }
    }

    fn print(&mut self, printed: impl Future<Output = Result<String, String>> + 'a) {
        self.push_command(printed.map(|printed| Done::Ran(String::new(), printed)));
    }

    fn push_command(&mut self, command: impl Future<Output = Done> + 'a) {
        self.commands += 1;
        self.push(command);
    }

    fn push(&mut self, job: impl Future<Output = Done> + 'a) {
        self.running.push(job.boxed_local());
    }
}

async fn send(
    client: &Client,
    session: Option<String>,
    folder: PathBuf,
    Outgoing { message, key, mut request, .. }: Outgoing,
) -> Result<Sent> {
    let existing = || session.as_deref().context("there is no session yet");
    Ok(match message {
        Message::Prompt { text, mentions } => {
            request.prompt = text;
            request
                .attachments
                .extend(spawn_blocking(move || files::attach(&folder, &mentions)).await??);
            Sent::Prompt(client.submit(session.as_deref(), &key, &request).await?.into())
        }
        Message::Steer(text) => {
            let mut steer = SteerRequest::new(text);
            steer.caller = request.caller;
            Sent::Steered(client.steer(existing()?, &key, &steer).await?.delivery)
        }
        Message::Edit(turn, text) => {
            client.edit_queued(existing()?, &turn, &key, &EditPromptRequest::new(text)).await?;
            Sent::Other
        }
        Message::Implement(turn) => {
            let mut implement = ImplementRequest::default();
            (implement.turn, implement.caller) = (turn, request.caller);
            client.implement(existing()?, &key, &implement).await?;
            Sent::Other
        }
        Message::Retry { turn, allow_restart } => {
            let mut again = AgainRequest::default();
            again.allow_restart = allow_restart || request.allow_restart;
            again.caller = request.caller;
            Sent::Prompt(client.send_again(existing()?, turn.as_str(), &key, &again).await?.into())
        }
        Message::Collaborate(mut collaboration) => {
            collaboration.caller = request.caller;
            let made = client.collaborate(existing()?, &key, &collaboration).await?;
            if made.kind.makes_a_child() { Sent::Other } else { Sent::Root(made.session.name) }
        }
    })
}

async fn refresh(
    client: &Client,
    id: SessionId,
    with_changes: bool,
) -> downbeat_api::Result<Box<Snapshot>> {
    let id = id.as_str();
    let (session, options, queue) =
        tokio::try_join!(client.summary(id), client.options(id), client.queue(id))?;
    let mut changes = None;
    if with_changes {
        // The status line leaves out what cannot be known, and `/diff` says why.
        let changeset = client.changes(id, &ChangesQuery::default(), &[]).await.ok();
        changes = Some(changeset.map(|changeset| Changes::of(&changeset.files)));
    }
    Ok(Box::new(Snapshot { session, options, queue, changes }))
}
