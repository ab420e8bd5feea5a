//! `chat`: a conversation in the terminal's own scrollback.
//!
//! [`Chat`] is the state. [`keys`] and [`slash`] change it and return an [`Action`], [`jobs`] turn
//! those into requests, and [`view`] draws it. Only this file waits for anything.

mod complete;
mod composer;
mod diff;
mod drafts;
mod files;
mod jobs;
mod keys;
mod outbox;
mod output;
mod slash;
mod state;
mod transcript;
mod view;

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use downbeat_api::{Client, EventsQuery, LogEntry, TurnRequest};
use downbeat_domain::{ClientRequestId, ErrorCode, QuestionPolicy, SessionName};
use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};

pub use self::drafts::Drafts;
use self::jobs::Jobs;
use self::state::{Action, Chat};
use crate::commands::Context;
use crate::follow::redraw_due;
use crate::terminal::{Tui, paint};

const SPINNER_INTERVAL: Duration = Duration::from_millis(100);
/// How long leaving waits for prompts, answers and stops that are on their way.
pub const LEAVING_GRACE: Duration = Duration::from_secs(3);

/// What a chat begins with.
pub struct Opening {
    pub name: Option<SessionName>,
    /// The settings of the first prompt, and its text if that is to be sent at once.
    pub request: TurnRequest,
    pub key: ClientRequestId,
}

impl Opening {
    /// The session `name`, or a new one in this folder, with no setting changed.
    pub fn of(context: &Context, name: Option<SessionName>) -> Result<Self> {
        let mut request = TurnRequest::default();
        request.caller = context.caller();
        request.questions = Some(QuestionPolicy::Ask);
        if context.url.is_none() {
            request.caller.cwd = Some(crate::input::absolute(".".as_ref())?);
        }
        Ok(Self { name, request, key: downbeat_api::new_request_id() })
    }
}

/// Talks in one session after another, until the person leaves.
pub async fn converse(
    context: &Context,
    client: &Client,
    tui: &mut Tui,
    opening: Opening,
) -> Result<()> {
    let mut next = Some(opening);
    while let Some(opening) = next {
        let mut screen = ChatScreen::open(context, client, tui, opening).await?;
        let ended = screen.run().await;
        let closed = screen.close().await;
        next = ended?;
        closed?;
    }
    Ok(())
}

struct ChatScreen<'a> {
    context: &'a Context,
    client: &'a Client,
    tui: &'a mut Tui,
    chat: Chat,
    jobs: Jobs<'a>,
    /// None until there is a session. Then its past, and after that its present.
    events: Option<LocalBoxStream<'static, downbeat_api::Result<Vec<LogEntry>>>>,
}

impl<'a> ChatScreen<'a> {
    async fn open(
        context: &'a Context,
        client: &'a Client,
        tui: &'a mut Tui,
        opening: Opening,
    ) -> Result<Self> {
        let session = match &opening.name {
            Some(name) => match client.summary(name.as_str()).await {
                Err(error) if error.is(ErrorCode::NotFound) => None,
                session => Some(session?),
            },
            None => None,
        };
        let turns = match session.as_ref().and_then(|it| Some((&it.id, it.last_turn.as_ref()?))) {
            Some((session, last)) => client.turn(session.as_str(), last).await?.number,
            None => None,
        };
        let mut chat = Chat::new(opening, session, turns.unwrap_or(0), tui.size().width);
        let mut drafts = drafts_of(context, &chat).take().await?;
        if drafts.is_empty() {
            // The last chat may have ended before it heard that its session was made.
            drafts = Drafts::of_new_session(context, chat.name.as_ref()).take().await?;
        }
        chat.outbox.restore(drafts);
        Ok(Self { context, client, tui, chat, jobs: Jobs::new(context, client), events: None })
    }

    /// Returns the chat to go on with, if any.
    async fn run(&mut self) -> Result<Option<Opening>> {
        loop {
            let (now, size) = (Instant::now(), self.tui.size());
            let is_reconnecting = self.client.is_reconnecting();
            self.chat.prepare(size.width, now);
            self.jobs.start_due(&mut self.chat);
            if self.events.is_none() {
                self.subscribe();
            }
            let live = view::rows(&mut self.chat, size, is_reconnecting, now);
            // A tall question would push what follows its answer off the screen.
            let waits = self.chat.panel.is_about_to_go();
            let kept = if waits { Vec::new() } else { self.chat.output.take() };
            self.tui.draw(&kept, &live, size).await?;
            self.chat.panel.drawn(Instant::now());

            let spins_at = self.chat.is_spinning().then(|| now + SPINNER_INTERVAL);
            let redraw_at = spins_at.into_iter().chain(self.chat.panel.wakes_at(now)).min();
            let mut no_events = stream::pending().boxed_local();
            let mut actions = Vec::new();
            tokio::select! {
                biased;
                keys = self.tui.keys() => {
                    actions.extend(keys?.iter().filter_map(|press| self.chat.press(press)));
                }
                Some(done) = self.jobs.next() => actions.extend(self.chat.finish(done)),
                batch = self.events.as_mut().unwrap_or(&mut no_events).next() => match batch {
                    Some(batch) => batch?.iter().try_for_each(|it| self.chat.handle(&it.event))?,
                    None => {
                        self.chat.catch_up();
                        self.events = None;
                    }
                },
                () = redraw_due(redraw_at, self.client, is_reconnecting) => {}
            }
            for action in actions {
                match action {
                    Action::Leave => return Ok(None),
                    Action::Open(name) => return self.opening(name).map(Some),
                    Action::Suspend => self.tui.suspend().await?,
                    Action::Clear => self.tui.clear()?,
                    Action::EditOutside => self.edit_outside().await?,
                    Action::Start(job) => self.jobs.start(job, &mut self.chat),
                }
            }
        }
    }

    fn subscribe(&mut self) {
        let Some(transcript) = &self.chat.transcript else { return };
        let mut query = EventsQuery::default();
        query.session = Some(transcript.session.to_string());
        query.tree = Some(true);
        query.after = Some(transcript.cursor.0);
        query.follow = Some(self.chat.is_caught_up);
        self.events = Some(self.client.events(query).boxed_local());
    }

    /// What `/open` and `/new` begin with. A session that is new is made as this one was.
    fn opening(&self, name: Option<SessionName>) -> Result<Opening> {
        let mut opening = Opening::of(self.context, name.clone())?;
        if name.is_none() {
            opening.request = self.chat.new_session_request();
        }
        Ok(opening)
    }

    async fn edit_outside(&mut self) -> Result<()> {
        let drafts = drafts_of(self.context, &self.chat);
        match self.tui.lend(drafts.edit(self.chat.composer.editor.text())).await? {
            Ok(text) => self.chat.composer.editor.set(&text),
            Err(error) => self.chat.output.error(&format!("{error:#}")),
        }
        Ok(())
    }

    /// Lets prompts that are on their way arrive, keeps what is unsent, and says how to come back.
    async fn close(mut self) -> Result<()> {
        let sending = async {
            while self.chat.outbox.is_busy() || self.jobs.has_commands() {
                self.jobs.start_due(&mut self.chat);
                let Some(done) = self.jobs.next().await else { break };
                self.chat.finish(done);
            }
        };
        drop(tokio::time::timeout(LEAVING_GRACE, sending).await);

        let unsent = self.chat.unsent();
        let kept = drafts_of(self.context, &self.chat).keep(&unsent).await;
        match &kept {
            Ok(()) if unsent.is_empty() => {}
            Ok(()) => {
                self.chat.output.note(&paint::dim("what is not sent yet is kept for next time"))
            }
            Err(_) => unsent.iter().for_each(|draft| self.chat.output.prompt(&draft.text)),
        }
        if let Some(name) = self.chat.name.as_ref().filter(|_| self.chat.transcript.is_some()) {
            let goes_on = if self.chat.is_working() { "it works on; " } else { "" };
            let label = paint::dim(format!("{goes_on}to come back:"));
            self.chat.output.paragraph(&format!("{label} {}", self.context.command("chat", name)));
        }
        self.tui.draw(&self.chat.output.take(), &[], self.tui.size()).await?;
        kept.context("cannot keep the text above, which was not sent")
    }
}

fn drafts_of(context: &Context, chat: &Chat) -> Drafts {
    match &chat.transcript {
        Some(transcript) => Drafts::of_session(context, &transcript.session),
        None => Drafts::of_new_session(context, chat.name.as_ref()),
    }
}
