//! `top`: every session on one live screen, with what waits for you first.
//!
//! It reads the list again when an event says that it has changed, and at no other time.

mod board;
mod view;

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use downbeat_api::{Client, EventsQuery};
use downbeat_domain::{Interaction, SessionView};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use self::board::{Action, Board};
use crate::chat::{self, Opening};
use crate::commands::Context;
use crate::exit::explain;
use crate::follow::redraw_due;
use crate::terminal::{Hangup, Tui};

/// How many of the newest sessions are listed, beside older ones that are at work.
const LISTED: u32 = 200;
/// The least time between two readings of the list.
const READING_INTERVAL: Duration = Duration::from_millis(200);
const CLOCK_INTERVAL: Duration = Duration::from_secs(1);

type Listing = (Vec<SessionView>, Vec<Interaction>);

enum Done {
    Listed(downbeat_api::Result<Listing>),
    Answered(Result<(), String>),
    Stopped(Result<String, String>),
}

/// Shows the board, and the chats that are opened from it, until the person leaves.
pub async fn watch(context: &Context, client: &Client, tui: &mut Tui) -> Result<()> {
    let mut board = Board::default();
    loop {
        tui.set_full_screen(true)?;
        let Some(opening) = show(context, client, tui, &mut board).await? else { return Ok(()) };
        tui.set_full_screen(false)?;
        match chat::converse(context, client, tui, opening).await {
            Err(error) if !error.is::<Hangup>() => board.notice = Some(format!("{error:#}")),
            ended => ended?,
        }
    }
}

/// Returns the chat to open, if any.
async fn show(
    context: &Context,
    client: &Client,
    tui: &mut Tui,
    board: &mut Board,
) -> Result<Option<Opening>> {
    board.reset(list(client).await?);
    let mut query = EventsQuery::default();
    query.after = Some(board.sessions.iter().map(|session| session.cursor.0).min().unwrap_or(0));
    let mut events = client.events(query).boxed_local();
    let mut jobs = FuturesUnordered::new();
    let (mut is_stale, mut is_reading, mut read_at) = (false, false, Instant::now());
    let opening = 'shown: loop {
        let (now, size, is_reconnecting) = (Instant::now(), tui.size(), client.is_reconnecting());
        if is_stale && !is_reading {
            read_at = now.max(read_at + READING_INTERVAL);
            (is_stale, is_reading) = (false, true);
            let due = tokio::time::sleep_until(read_at.into());
            jobs.push(due.then(|()| list(client)).map(Done::Listed).boxed_local());
        }
        board.prepare(now);
        tui.draw(&[], &view::rows(board, size, is_reconnecting, now), size).await?;
        board.drawn(Instant::now());

        let ticks_at = board.has_running_clock().then(|| now + CLOCK_INTERVAL);
        let redraw_at = ticks_at.into_iter().chain(board.wakes_at(now)).min();
        let mut actions = Vec::new();
        tokio::select! {
            biased;
            keys = tui.keys() => actions.extend(keys?.iter().filter_map(|it| board.press(it))),
            Some(done) = jobs.next() => match done {
                Done::Listed(listing) => {
                    is_reading = false;
                    board.update(listing?);
                }
                Done::Answered(reply) => board.notice = board.panel.sent(reply),
                Done::Stopped(stopped) => board.notice = stopped.err(),
            },
            batch = events.next() => {
                for entry in batch.context("the event stream ended")?? {
                    is_stale |= board.handle(&entry.event);
                }
            }
            () = redraw_due(redraw_at, client, is_reconnecting) => {}
        }
        for action in actions {
            match action {
                Action::Leave => break 'shown None,
                Action::Open(name) => break 'shown Some(Opening::of(context, name)?),
                Action::Suspend => tui.suspend().await?,
                Action::Answer(id, answer) => {
                    let reply = async move { client.answer(&id, &answer).await.map(drop) };
                    jobs.push(reply.map(|it| Done::Answered(it.map_err(explain))).boxed_local());
                }
                Action::Stop { session, force } => {
                    let words =
                        ["cancel", session.as_str()].into_iter().chain(force.then_some("--force"));
                    let stopped = context.embed(words.map(String::from).collect());
                    jobs.push(stopped.map(Done::Stopped).boxed_local());
                }
            }
        }
    };
    // An answer or a stop may still be on its way.
    drop(tokio::time::timeout(chat::LEAVING_GRACE, jobs.count()).await);
    Ok(opening)
}

async fn list(client: &Client) -> downbeat_api::Result<Listing> {
    // In this order, so that the questions are no older than the cursor of the sessions.
    let (sessions, _) = client.recent_sessions(LISTED).await?;
    Ok((sessions, client.pending(None).await?))
}
