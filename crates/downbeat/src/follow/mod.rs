//! Following one turn as it happens: its answer, its work, its children and their questions.

mod cancel;
mod changes;
mod form;
mod goal;
mod progress;
mod questions;
mod race;
mod redraw;
mod tree;

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, anyhow};
use downbeat_api::{Accepted, Client, EventsQuery, LogEntry};
use downbeat_domain::{
    CancelReason, Cursor, Event, EventBody, GoalStatus, PromptState, SessionName, Timestamp,
    TurnId, TurnPhase, TurnRef, TurnResult,
};
use futures_util::StreamExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use self::cancel::Canceler;
pub use self::changes::ChangeSummary;
pub use self::form::value_of;
pub use self::goal::follow_goal;
pub use self::progress::{Notes, Progress};
use self::questions::Questions;
pub use self::race::follow_race;
pub use self::redraw::{RECONNECTING, changes_a_session, redraw_due};
pub use self::tree::TurnTree;
use crate::commands::Context;
use crate::display::{self, units};
use crate::exit::{Exit, Refusal};
use crate::terminal::{OutputClosed, Screen, Stream, paint};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// The turn to follow.
pub struct FollowedTurn {
    pub turn: TurnRef,
    pub session_name: SessionName,
    /// A cursor that all of its events come after.
    pub after: Cursor,
    pub is_queued: bool,
    /// Whether Ctrl-C cancels it.
    pub cancels_on_interrupt: bool,
}

impl FollowedTurn {
    /// The turn, if no cursor is known that leaves out its session's history.
    fn rejoined_turn(&self) -> Option<TurnId> {
        (self.after == Cursor::default()).then(|| self.turn.turn.clone())
    }
}

impl From<Accepted> for FollowedTurn {
    fn from(Accepted { turn, session_name, after, .. }: Accepted) -> Self {
        let is_queued = turn.phase == TurnPhase::Queued && turn.hold.is_none();
        Self {
            turn: TurnRef { session: turn.session, turn: turn.id },
            session_name,
            after,
            is_queued,
            cancels_on_interrupt: true,
        }
    }
}

/// Shows the turn until it ends, or until `leave` does. Leaving does nothing to the turn.
pub async fn follow(
    context: &Context,
    client: &Client,
    followed: &FollowedTurn,
    quiet: bool,
    leave: impl Future<Output = Result<Exit>>,
) -> Result<Exit> {
    let mut view = View {
        context,
        client,
        followed,
        screen: Screen::new(),
        tree: TurnTree::new(followed),
        progress: (!quiet && !context.json).then(Progress::default),
        questions: Questions::new(followed.after == Cursor::default()),
        paused: Vec::new(),
        changes: ChangeSummary::default(),
        settled: None,
        is_over_budget: false,
    };
    // Without a handler, SIGTERM would leave the terminal in single-key mode.
    let mut terminate = terminations()?;
    let ended = tokio::select! {
        ended = view.show() => ended,
        left = leave => left,
        _ = terminate.recv() => Ok(Exit::Terminated),
    };
    if Stream::Out.is_terminal() {
        view.screen.end_answer();
    }
    view.screen.status(&[]);
    match view.screen.flush().await.and(ended) {
        Err(error) if error.is::<OutputClosed>() => Ok(Exit::BrokenPipe),
        ended => ended,
    }
}

fn terminations() -> std::io::Result<Signal> {
    signal(SignalKind::terminate())
}

struct View<'a> {
    context: &'a Context,
    client: &'a Client,
    followed: &'a FollowedTurn,
    screen: Screen,
    tree: TurnTree,
    progress: Option<Progress>,
    questions: Questions,
    /// The session's other prompts that were paused meanwhile.
    paused: Vec<TurnId>,
    changes: ChangeSummary,
    /// Whether its budget has asked the turn to stop.
    is_over_budget: bool,
    /// How and when the turn settled. Its closing snapshot may still be to come.
    settled: Option<(TurnResult, Timestamp)>,
}

impl View<'_> {
    async fn show(&mut self) -> Result<Exit> {
        let mut query = EventsQuery::default();
        query.session = Some(self.followed.turn.session.to_string());
        query.tree = Some(true);
        query.after = Some(self.followed.after.0);
        query.from_turn = self.followed.rejoined_turn();
        let mut events = pin!(self.client.events(query));
        if self.screen.is_live() {
            let session = self.client.summary(self.followed.turn.session.as_str()).await?;
            self.screen.expect_answers_of(&session.agent);
        }
        if self.followed.is_queued {
            self.note_with_command("queued behind the active turn, which this shows:", "attach");
        }
        loop {
            self.draw_status();
            self.screen.flush().await?;
            tokio::select! {
                batch = events.next() => {
                    for entry in batch.ok_or_else(|| anyhow!("the event stream ended"))?? {
                        if let Some(exit) = self.handle(&entry).await? {
                            return Ok(exit);
                        }
                    }
                    self.questions.present(self.client, &self.tree, &mut self.screen).await?;
                }
                typed = self.questions.typed() => {
                    self.questions.answer(typed, self.client, &mut self.screen).await;
                    self.questions.present(self.client, &self.tree, &mut self.screen).await?;
                }
                () = tokio::time::sleep(REDRAW_INTERVAL), if self.screen.is_live() => {}
            }
        }
    }

    /// Shows one event. Returns the exit code if it ends the turn.
    async fn handle(&mut self, LogEntry { event, json, .. }: &LogEntry) -> Result<Option<Exit>> {
        let is_own = self.tree.is_own(event);
        if is_own {
            self.changes.handle(&event.body);
        }
        // Nothing is printed after `turn_settled`, so that scripts find it on the last line.
        if is_own && self.settled.is_some() {
            return Ok(self.finish());
        }
        if event.session == self.followed.turn.session && !is_own {
            return self.handle_other_turn(event).await.map(|()| None);
        }
        if !is_own && !self.tree.track(event) {
            return Ok(None);
        }
        match (&event.body, is_own) {
            (_, true) if self.context.json => self.screen.json_line(json),
            (EventBody::Text(chunk), true) if !self.context.result => {
                self.screen.answer(&chunk.text)
            }
            (EventBody::MessageOpened { .. } | EventBody::TurnSettled(_), true) => {
                self.screen.end_answer();
            }
            _ => {}
        }
        self.questions.handle(event, &mut self.screen, self.progress.is_some());
        if let Some(progress) = &mut self.progress {
            progress.handle(event, &self.tree, &mut self.screen);
        }
        if is_own { self.handle_own(event).await } else { Ok(None) }
    }

    async fn handle_own(&mut self, event: &Event) -> Result<Option<Exit>> {
        match &event.body {
            EventBody::QueueChanged { state: PromptState::Paused, .. } => {
                self.leave_if_goal_is_paused().await?;
                self.note_with_command("the queue is paused; this resumes it:", "queue resume");
            }
            EventBody::QueueChanged { state: PromptState::Removed, .. } => {
                let message = "the prompt was removed from the queue, and never ran";
                return Err(Refusal::new(Refusal::CANCELED, message).into());
            }
            EventBody::CancelRequested { reason, .. } => {
                self.is_over_budget = *reason == CancelReason::BudgetSpent;
            }
            EventBody::TurnSettled(result) => self.settled = Some((result.clone(), event.at)),
            _ => {}
        }
        Ok(self.finish())
    }

    /// A prompt that a paused goal holds back may wait for days, so nobody waits with it.
    async fn leave_if_goal_is_paused(&self) -> Result<()> {
        let TurnRef { session, turn } = &self.followed.turn;
        let goal = self.client.summary(session.as_str()).await?.goal;
        let Some(goal) = goal.filter(|goal| goal.status == GoalStatus::Paused) else {
            return Ok(());
        };
        if !self.client.turn(session.as_str(), turn).await?.paused {
            return Ok(());
        }
        let command = |command| self.context.command(command, &self.followed.session_name);
        let message = format!(
            "the prompt is kept, and waits behind paused work ({}); go on with `{} --resume` and \
             a larger limit, or end that work with `{}` and then `{}`",
            goal.message.unwrap_or_default(),
            command("goal"),
            command("cancel"),
            command("queue resume"),
        );
        Err(Refusal::new(Refusal::PAUSED, message).into())
    }

    /// Shows the turn's last line and returns the exit code, once it has settled and has its closing
    /// snapshot. What the caller edits after that is not taken for the agent's.
    fn finish(&mut self) -> Option<Exit> {
        let (result, at) = self.settled.take_if(|_| !self.changes.is_awaited())?;
        let is_notable = Exit::from(result.outcome) != Exit::Done || result.error.is_some();
        let is_watched = self.progress.is_some() && Stream::Err.is_terminal();
        if !self.context.json && (is_notable || is_watched) {
            let totals = self.progress.as_ref().map(|progress| progress.totals(at));
            let details =
                display::join_with_dots([totals.unwrap_or_default(), self.changes.text()]);
            self.screen.note(&display::ending(result.outcome, result.error.as_ref(), &details));
        }
        if !self.paused.is_empty() && !self.is_over_budget {
            let paused = units::count(self.paused.len(), "queued prompt");
            self.note_with_command(&format!("{paused} paused; to resume:"), "queue resume");
        }
        Some(match result.outcome.into() {
            Exit::Canceled if self.is_over_budget => Exit::Paused,
            exit => exit,
        })
    }

    /// Handles an event of the same session that is not about this turn.
    async fn handle_other_turn(&mut self, event: &Event) -> Result<()> {
        match (&event.body, &event.turn) {
            (EventBody::QueueChanged { state, .. }, Some(turn)) => {
                self.paused.retain(|paused| paused != turn);
                self.paused.extend((*state == PromptState::Paused).then(|| turn.clone()));
            }
            // This fails, unless the event is old and the same request has made the session again.
            (EventBody::SessionRemoved, _) => {
                drop(self.client.summary(event.session.as_str()).await?)
            }
            _ => {}
        }
        Ok(())
    }

    fn draw_status(&mut self) {
        if !self.screen.is_live() {
            return;
        }
        // A status would be drawn over the line that is being typed.
        if self.questions.is_typing_a_line() {
            return self.screen.status(&[]);
        }
        let prompt = match self.client.is_reconnecting() {
            true => Some(paint::yellow(RECONNECTING)),
            false => self.questions.prompt(),
        };
        let lines = match &self.progress {
            Some(progress) => {
                progress.status(&self.tree, prompt, self.followed.cancels_on_interrupt)
            }
            None => prompt.into_iter().collect(),
        };
        self.screen.status(&lines);
    }

    fn note_with_command(&mut self, text: &str, command: &str) {
        let command = self.context.command(command, &self.followed.session_name);
        self.screen.note(&format!("{} {command}", paint::dim(text)));
    }
}
