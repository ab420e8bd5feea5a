//! `wait`.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use downbeat_api::{Client, WaitQuery};
use downbeat_domain::{SessionName, TurnId, TurnView};
use tokio::time::Instant;

use super::Context;
use crate::display::{question, units};
use crate::exit::{Exit, Refusal};
use crate::terminal::{self, paint};
use crate::text;

const EXAMPLES: &str = "\
Examples:
  downbeat wait api
  downbeat wait api --timeout 10m --json | jq -r .text";

/// How long one request waits. Between two, open questions are looked for.
const ROUND: Duration = Duration::from_secs(2);
/// How long past the deadline the daemon's own reply is waited for.
const REPLY_GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session
    session: SessionName,
    /// Wait for this turn only
    #[arg(long, value_name = "TURN")]
    turn: Option<TurnId>,
    /// Stop waiting after this long, and exit with 3; the turn goes on
    #[arg(long, value_name = "DURATION", value_parser = text::parse_duration)]
    timeout: Option<Duration>,
}

pub async fn wait(context: &Context, args: Args) -> Result<Exit> {
    let client = context.client().await?;
    let timeout = args.timeout.unwrap_or(Duration::MAX);
    let waiting = wait_for_end(&client, &args, timeout);
    let Ok(ended) = tokio::time::timeout(timeout.saturating_add(REPLY_GRACE), waiting).await else {
        return Err(timed_out(&args.session, timeout));
    };
    let turn = ended?;
    if turn.is_none() {
        terminal::print_stderr(paint::dim("the session has had no turn"));
    }
    context.print_turn(turn.as_ref())?;
    Ok(turn.as_ref().map_or(Exit::Done, Exit::from))
}

async fn wait_for_end(client: &Client, args: &Args, timeout: Duration) -> Result<Option<TurnView>> {
    let session = args.session.as_str();
    let started = Instant::now();
    let mut query = WaitQuery::default();
    if let Some(turn) = &args.turn {
        // A number or `last` could come to mean another turn between two requests.
        query.turn = Some(client.turn(session, turn).await?.id);
    }
    let mut mentioned = HashSet::new();
    loop {
        let round = timeout.saturating_sub(started.elapsed()).min(ROUND);
        query.timeout_ms = Some(round.as_millis().try_into()?);
        let waited = client.wait(session, &query).await?;
        if waited.done {
            return Ok(waited.turn);
        }
        if round < ROUND {
            return Err(timed_out(&args.session, timeout));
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
