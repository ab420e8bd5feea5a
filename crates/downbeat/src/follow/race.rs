//! Following a race: each entrant's rounds and questions, until none is at work.

use std::collections::{HashMap, HashSet};
use std::future::pending;
use std::pin::pin;

use anyhow::{Result, anyhow, bail};
use downbeat_api::{Client, EventsQuery};
use downbeat_domain::{ErrorCode, EventBody, InteractionId, RaceStatus, RaceView};
use futures_util::StreamExt;
use tokio::signal::unix::Signal;

use crate::display::{self, question};
use crate::terminal::{self, clean, paint};

/// Returns `race` once it is no longer active. Each of `interrupts` cancels it, the second by force.
pub async fn follow_race(
    client: &Client,
    mut race: RaceView,
    quiet: bool,
    mut interrupts: Option<Signal>,
) -> Result<RaceView> {
    let mut query = EventsQuery::default();
    query.after = Some(race.cursor.0);
    let mut events = pin!(client.events(query));
    let mut shown = HashMap::new();
    let mut mentioned = HashSet::new();
    let mut cancels = 0;
    mention_questions(client, &race, &mut mentioned).await?;
    while race.status == RaceStatus::Active {
        for entrant in race.entrants.iter().filter(|_| !quiet) {
            let state = display::race::state(entrant);
            if shown.insert(entrant.session.clone(), state.clone()).as_ref() != Some(&state) {
                let name = paint::bold(clean::line(entrant.name.as_str()));
                terminal::print_stderr(format!("{name} {state}"));
            }
        }
        let interrupt = async {
            match &mut interrupts {
                Some(interrupts) => interrupts.recv().await,
                None => pending().await,
            }
        };
        let batch = tokio::select! {
            batch = events.next() => batch.ok_or_else(|| anyhow!("the event stream ended"))??,
            _ = interrupt => {
                cancels += 1;
                if cancels > 2 {
                    bail!("left before the race was seen to stop; `downbeat ls` shows if it has");
                }
                race = ask_any(&race, async |id| client.cancel_race(id, cancels == 2).await).await?;
                continue;
            }
        };

        let events = batch.iter().map(|entry| &entry.event);
        let own = events.filter(|event| race.entrants.iter().any(|it| it.session == event.root));
        let (mut has_asked, mut has_moved) = (false, false);
        for event in own {
            match event.body {
                EventBody::InteractionOpened { .. } => has_asked = true,
                EventBody::GoalChanged { .. }
                | EventBody::RaceWon { .. }
                | EventBody::SessionRemoved => has_moved = true,
                _ => {}
            }
        }
        if has_moved {
            race = ask_any(&race, async |id| client.race(id).await).await?;
        }
        if has_asked {
            mention_questions(client, &race, &mut mentioned).await?;
        }
    }
    Ok(race)
}

/// Makes `request` of the first entrant that has not been removed.
async fn ask_any(
    race: &RaceView,
    request: impl AsyncFn(&str) -> downbeat_api::Result<RaceView>,
) -> Result<RaceView> {
    for entrant in &race.entrants {
        match request(entrant.session.as_str()).await {
            Err(error) if error.is(ErrorCode::NotFound) => {}
            reply => return Ok(reply?),
        }
    }
    Err(ErrorCode::NotFound.because("every entrant of the race has been removed").into())
}

async fn mention_questions(
    client: &Client,
    race: &RaceView,
    mentioned: &mut HashSet<InteractionId>,
) -> Result<()> {
    for entrant in &race.entrants {
        for open in client.pending(Some(entrant.session.as_str())).await? {
            if mentioned.insert(open.id.clone()) {
                let name = clean::line(entrant.name.as_str());
                let subject = question::subject(&open.asked);
                let how = question::how_to_answer(&open);
                terminal::print_stderr(format!("{} {name}: {subject}\n{how}", paint::yellow("?")));
            }
        }
    }
    Ok(())
}
