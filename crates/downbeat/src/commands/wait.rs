//! `wait`.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use downbeat_api::{Client, WaitQuery, Waited};
use downbeat_domain::{GoalView, SessionName, TurnId, TurnView};
use futures_util::future::try_join_all;
use serde::Serialize;
use tokio::time::Instant;

use super::Context;
use crate::display::{self, question, units};
use crate::exit::{Exit, Refusal};
use crate::terminal::{self, Stream, clean, paint};
use crate::text;

const EXAMPLES: &str = "\
Examples:
  downbeat wait api
  downbeat wait api --timeout 10m --json | jq -r .text
  downbeat wait api web docs

It exits as the session's goal or last turn ended. With several sessions it waits for all, and exits
as the first of them that did not succeed.";

/// How long one request waits. Between two, open questions are looked for.
const ROUND: Duration = Duration::from_secs(2);
/// How long past the deadline the daemon's own reply is waited for.
const REPLY_GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The sessions
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<SessionName>,
    /// Wait for this turn only
    #[arg(long, value_name = "TURN")]
    turn: Option<TurnId>,
    /// Stop waiting after this long, and exit with 3; the turn goes on
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    timeout: Option<Duration>,
    /// Print one JSON object for each session, with the answer, the changes and the cost
    #[arg(long)]
    result: bool,
}

pub async fn wait(context: &Context, args: Args) -> Result<Exit> {
    let has_several = args.sessions.len() > 1;
    if has_several && args.turn.is_some() {
        return Err(Refusal::invalid("--turn needs a single session").into());
    }
    let client = context.client().await?;
    let timeout = args.timeout.unwrap_or(Duration::MAX);
    let waits = args.sessions.iter().map(async |session| {
        let waiting = wait_for_end(&client, session, args.turn.as_ref(), timeout);
        let ended = tokio::time::timeout(timeout.saturating_add(REPLY_GRACE), waiting).await;
        ended.unwrap_or_else(|_| Err(timed_out(session, timeout)))
    });
    let ends = try_join_all(waits).await?;
    let exit = ends.iter().map(exit_of).find(|&exit| exit != Exit::Done).unwrap_or(Exit::Done);
    if args.result {
        let results = args.sessions.iter().zip(&ends).map(|(session, end)| {
            let goal = end.goal.as_ref().map(|goal| &goal.id);
            client.result(session.as_str(), goal.or(end.turn.as_ref().map(|turn| &turn.id)))
        });
        return print_one_or_all(&try_join_all(results).await?).map(|()| exit);
    }

    let is_for_a_script = context.json || !Stream::Out.is_terminal();
    if is_for_a_script {
        print_one_or_all(&Vec::from_iter(ends.iter().map(TurnAndGoal::of)))?;
    }
    for (session, end) in args.sessions.iter().zip(&ends) {
        if has_several && !is_for_a_script {
            terminal::print(paint::bold(clean::line(session.as_str())))?;
        }
        if end.turn.is_none() {
            terminal::print_stderr(paint::dim("the session has had no turn"));
        }
        if !is_for_a_script {
            context.print_turn(end.turn.as_ref())?;
        }
        if let Some(goal) = end.goal.as_ref().filter(|_| !context.json) {
            terminal::print_stderr(display::goal::account(context, session, goal));
        }
    }
    Ok(exit)
}

/// Prints the value of a single session as it is, and those of several as an array.
fn print_one_or_all(values: &[impl Serialize]) -> Result<()> {
    match values {
        [only] => terminal::print_json(only),
        all => terminal::print_json(&all),
    }
}

/// A session's last turn, with the goal that it ended or paused.
#[derive(Serialize)]
struct TurnAndGoal<'a> {
    #[serde(flatten)]
    turn: &'a TurnView,
    #[serde(skip_serializing_if = "Option::is_none")]
    goal: Option<&'a GoalView>,
}

impl<'a> TurnAndGoal<'a> {
    fn of(end: &'a Waited) -> Option<Self> {
        Some(Self { turn: end.turn.as_ref()?, goal: end.goal.as_ref() })
    }
}

fn exit_of(end: &Waited) -> Exit {
    end.goal.as_ref().map(Exit::from).or(end.turn.as_ref().map(Exit::from)).unwrap_or(Exit::Done)
}

async fn wait_for_end(
    client: &Client,
    name: &SessionName,
    turn: Option<&TurnId>,
    timeout: Duration,
) -> Result<Waited> {
    let session = name.as_str();
    let started = Instant::now();
    let mut query = WaitQuery::default();
    if let Some(turn) = turn {
        // A number or `last` could come to mean another turn between two requests.
        query.turn = Some(client.turn(session, turn).await?.id);
    }
    let mut mentioned = HashSet::new();
    loop {
        let round = timeout.saturating_sub(started.elapsed()).min(ROUND);
        query.timeout_ms = Some(round.as_millis().try_into()?);
        let waited = client.wait(session, &query).await?;
        if waited.done {
            return Ok(waited);
        }
        if round < ROUND {
            return Err(timed_out(name, timeout));
        }
        for open in client.pending(Some(session)).await? {
            if mentioned.insert(open.id.clone()) {
                let subject = question::subject(&open.asked);
                let how = question::how_to_answer(&open);
                terminal::print_stderr(format!("{} {subject}\n{how}", paint::yellow("?")));
            }
        }
    }
}

fn timed_out(session: &SessionName, timeout: Duration) -> anyhow::Error {
    let after = units::duration(timeout);
    let message = format!("timed out after {after}; {session} goes on, so wait again or cancel it");
    Refusal::new(Refusal::TIMED_OUT, message).into()
}
